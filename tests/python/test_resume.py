"""A campaign outlives its process: Ctrl-C, kill -9, a full disk, and --resume."""

import json
import resource
import shlex
import signal

import pytest

from campaigning import ENDLESS, RUN, outcome, records, saved_cases, started
from processes import wait_for
from scripting import scripted

ONE_NEG = "--seed", 1, "--op", "neg", "--max-steps", 1, "--max-elements", 64


def wait_for_a_finding(folder):
    wait_for(lambda: any(record["findings"] for record in records(folder)))


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_ends_as_an_unbroken_one(tilecheck, stop, jobs):
    out = tilecheck.folder / "out"
    with started(tilecheck, "check", *RUN, *ENDLESS, "--jobs", jobs, "--out", out) as process:
        wait_for_a_finding(out)
        process.send_signal(stop)
        printed = process.communicate()[0]
    (record,) = records(out)
    assert not record["progress"]["finished"]
    assert saved_cases(out)
    if stop != signal.SIGKILL:
        assert process.returncode == 1
        assert "to go on: " in printed

    cases = "--cases", record["totals"]["cases"] + 300
    status, resumed = tilecheck.json("check", "--resume", *cases, "--jobs", jobs, "--out", out)
    _, whole = tilecheck.json("check", *RUN, *cases, "--out", "whole")
    assert (status, resumed["finished"]) == (1, True)
    assert outcome(resumed) == outcome(whole)
    assert saved_cases(out) == saved_cases(tilecheck.folder / "whole")


def test_resuming_runs_only_the_cases_that_are_left(tilecheck):
    def cases_run(*words):
        log = tilecheck.write("log", "")
        tilecheck("check", *ONE_NEG, "--property", "values", *scripted("log"), *words)
        return log.read_text().splitlines()

    first = cases_run("--cases", 10, "--out", "out")
    rest = cases_run("--cases", 25, "--out", "out", "--resume")
    assert first and rest
    assert first + rest == cases_run("--cases", 25)


def test_a_failure_is_saved_before_it_is_shrunk(tilecheck):
    out, stall = tilecheck.folder / "out", tilecheck.write("stall", "")
    words = "check", *ONE_NEG, *scripted("wrong", "stall_in_shrinking"), "--cases", 20, "--out", out
    with started(tilecheck, *words):
        wait_for((tilecheck.folder / "stalled").exists)
    stall.unlink()
    assert list(saved_cases(out)) == ["wrong_value-neg.unshrunk.json"]
    assert tilecheck("replay", out, *scripted("wrong")).returncode == 1

    _, report = tilecheck.json(*words, "--resume")
    assert [found["shrunk"] for found in report["findings"]] == [True]
    assert list(saved_cases(out)) == ["wrong_value-neg.json"]


def test_the_command_that_it_prints_goes_on(tilecheck):
    out = tilecheck.folder / "it's here"
    unrecorded = "--jobs", "2", "--strict", "--junit", "my results.xml"
    words = "check", *RUN, *ENDLESS, "--shard", "2/3", "--out", out, *unrecorded
    with started(tilecheck, *words) as process:
        wait_for_a_finding(out)
        process.send_signal(signal.SIGINT)
        command = process.communicate()[0].partition("to go on: ")[2]
    assert tuple(shlex.split(command)[-5:]) == unrecorded
    done = tilecheck(*shlex.split(command)[1:], "--cases", 0)
    assert "seed 3, shard 2/3 has ended after" in done.stderr
    assert done.returncode == 1


def test_with_nothing_to_resume_it_starts(tilecheck):
    done = tilecheck("check", "--resume", "--seed", 4, "--cases", 5, "--out", "out")
    assert done.returncode == 0
    assert "nothing to resume in out; starting seed 4" in done.stderr


def test_a_nightly_job_starts_a_new_run_each_night(tilecheck):
    for op in "neg", "neg", "abs":
        done = tilecheck("check", "--resume", "--op", op, "--cases", 5, "--out", "out")
        assert (done.returncode, "nothing to resume" in done.stderr) == (0, True)
    assert len(records(tilecheck.folder / "out")) == 3


def test_a_resumed_run_sees_that_its_finding_is_fixed(tilecheck):
    words = "check", *ONE_NEG, *scripted("wrong_until_mended"), "--resume", "--out", "out"
    assert [tilecheck(*words, "--cases", n).returncode for n in (5, 10)] == [1, 1]
    tilecheck.write("mended", "")
    for cases in 15, 20:
        status, report = tilecheck.json(*words, "--cases", cases)
        assert status == 0
        assert [fixed["signature"] for fixed in report["fixed"]] == ["wrong_value:neg"]
    assert tilecheck("merge", "out", "--out", "out").returncode == 0


def test_a_signal_that_also_ends_the_backend_is_no_finding(tilecheck):
    backend = scripted("end_of_job")[1].replace("exec:", "exec:exec ")
    status, report = tilecheck.json("check", *ONE_NEG, "--backend", backend, "--out", "out")
    assert (status, report["finished"], report["findings"]) == (0, False, [])
    assert not saved_cases(tilecheck.folder / "out")


def test_other_options_are_not_resumed(tilecheck):
    tilecheck("check", *ONE_NEG, "--cases", 5, "--out", "out")
    done = tilecheck("check", "--resume", "--op", "abs", "--cases", 9, "--out", "out")
    assert done.returncode == 2
    assert "the run in out has --op neg, and this command has --op abs" in done.stderr


@pytest.mark.parametrize("key", ["backend", "python"])
def test_a_command_is_never_taken_from_a_folder(tilecheck, key):
    tilecheck("check", *RUN, "--cases", 60, "--out", "out")
    program = tilecheck.write("program", "#!/bin/sh\ntouch ran\n")
    program.chmod(0o755)
    (path,) = tilecheck.folder.glob("out/.campaign/*.json")
    record = json.loads(path.read_text())
    record["settings"] |= {"faults": [], "backend": "torch"}
    record["settings"][key] = f"exec:{program}" if key == "backend" else str(program)
    path.write_text(json.dumps(record))

    done = tilecheck("check", "--resume", "--out", "out", "--cases", 70, "--backend", "torch")
    assert done.returncode == 2
    assert f"--{key} " in done.stderr
    assert tilecheck("check", "--resume", "--out", "out", "--cases", 70).returncode == 2
    assert tilecheck("merge", "out", "--out", "all").returncode == 1
    assert not (tilecheck.folder / "ran").exists()


def test_a_run_that_is_under_way_is_not_resumed(tilecheck):
    with started(tilecheck, "check", *RUN, *ENDLESS, "--out", "out"):
        wait_for(lambda: records(tilecheck.folder / "out"))
        done = tilecheck("check", "--resume", "--out", "out", "--cases", 1)
    assert done.returncode == 3
    assert "another process is running seed 3 in out" in done.stderr


def on_a_full_disk(tilecheck, *words):
    """No file can grow past 100 bytes, so each write fails half way."""

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    with started(tilecheck, *words, preexec_fn=limit) as process:
        return *process.communicate(), process.returncode


def test_a_full_disk_breaks_no_file(tilecheck):
    out = tilecheck.folder / "out"
    tilecheck("check", *RUN, "--cases", 60, "--out", out)
    before = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    _, errors, status = on_a_full_disk(tilecheck, "check", "--resume", "--cases", 200, "--out", out)
    assert status == 3
    assert f"cannot write {out}/.campaign/" in errors
    assert {path: path.read_bytes() for path in out.rglob("*") if path.is_file()} == before

    _, resumed = tilecheck.json("check", "--resume", "--cases", 200, "--out", out)
    assert outcome(resumed) == outcome(tilecheck.json("check", *RUN, "--cases", 200)[1])


def test_a_failure_that_cannot_be_saved_is_printed(tilecheck):
    printed, _, status = on_a_full_disk(tilecheck, "check", *RUN, "--cases", 60, "--out", "out")
    assert status == 3
    assert not (tilecheck.folder / "out").exists()
    case = tilecheck.write("case.json", printed.partition("NOT SAVED")[2].splitlines()[1])
    assert tilecheck("replay", case, *RUN[-2:]).returncode == 1


def test_what_a_killed_writer_left_is_cleared_away(tilecheck):
    (tilecheck.folder / "out").mkdir()
    draft, mine = tilecheck.write("out/.tilecheck-1-2.tmp", "{"), tilecheck.write("out/a.tmp", "{")
    tilecheck("check", "--cases", 1, "--out", "out")
    assert (draft.exists(), mine.exists()) == (False, True)
