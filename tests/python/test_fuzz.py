"""The guided search of `fuzz`, on each kind of backend."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from conftest import COMMAND
from scripting import NEG, X, scripted

FAULT = "--fault", "reshard-dram-stride"


def corpus(tilecheck, name="cases"):
    return sorted((tilecheck.folder / "out/.corpus" / name).iterdir())


def fuzz(tilecheck, *words, cases=1000):
    return tilecheck.json("fuzz", "--seed=1", f"--cases={cases}", "--out=out", *words)


def test_the_corpus_is_case_files_that_the_next_run_starts_from(tilecheck):
    # A long chain of concats can be too large for a seed.
    status, first = fuzz(tilecheck, "--op=concat", "--max-steps=2")
    kept = corpus(tilecheck)
    assert (status, first["cases"]) == (0, 1000)
    assert len(kept) > 50
    assert tilecheck("replay", *kept).returncode == 0
    _, second = fuzz(tilecheck, "--op=concat", "--max-steps=2")
    seeds = [report["coverage"]["properties"]["seeds"] for report in (first, second)]
    assert seeds[1] == seeds[0] + len(kept)


def test_the_simulators_edges_steer_it(tilecheck):
    fuzz(tilecheck, "--target=loops", cases=500)
    with_edges = len(corpus(tilecheck, "loops"))
    # A copy of the command has no instrumented one beside it.
    (tilecheck.folder / "share/tilecheck").mkdir(parents=True)
    (tilecheck.folder / "share/tilecheck/corpus").symlink_to(tilecheck.root / "corpus")
    shutil.rmtree(tilecheck.folder / "out")
    command = shutil.copy(COMMAND, tilecheck.folder)
    words = [command, "fuzz", "--seed=1", "--cases=500", "--out=out", "--target=loops"]
    subprocess.run(words, cwd=tilecheck.folder, check=True)
    assert with_edges > 1.3 * len(corpus(tilecheck, "loops"))


def test_a_finding_is_shrunk_recorded_known_and_merged(tilecheck):
    status, report = fuzz(tilecheck, *FAULT, "--op=reshard", "--junit=results.xml")
    assert (status, report["findings"][0]["shrunk"]) == (1, True)
    assert "<failure" in (tilecheck.folder / "results.xml").read_text()
    _, merged = tilecheck.json("merge", "out", "--out", "all")
    assert merged["findings"][0]["case"] == report["findings"][0]["case"]
    assert tilecheck("report", "out").returncode == 0
    known = tilecheck.write("known.json", report)
    assert fuzz(tilecheck, *FAULT, "--op=reshard", "--known", known)[0] == 0


def test_merging_removes_only_its_own_files_that_add_nothing(tilecheck):
    fuzz(tilecheck, "--op=neg", cases=300)
    first = corpus(tilecheck)[0]
    copies = [first.with_name(name) for name in ("0" * 40, "1" * 16 + ".json", "mine.json")]
    for copy in copies:
        copy.write_text(first.read_text() + " ")
    first.with_name("2" * 16 + ".json").write_text("")
    _, report = tilecheck.json("fuzz", "--merge", "--out=out")
    assert 10 < report["merged"][0]["after"] < report["merged"][0]["before"]
    assert [copy.exists() for copy in copies] == [False, False, True]
    assert fuzz(tilecheck, "--op=neg", cases=300)[0] == 0


def test_a_users_seeds(tilecheck):
    (tilecheck.folder / "seeds").mkdir()
    tilecheck.case(X, NEG, name="seeds/good.json")
    tilecheck.write("seeds/broken.json", "{")
    done = tilecheck("fuzz", "--cases=50", "seeds")
    assert (done.returncode, done.stderr.count("not a seed: seeds/broken.json")) == (0, 1)
    assert tilecheck("fuzz", "nowhere").returncode == 2


def test_another_backend_is_steered_and_its_coverage_counted(tilecheck):
    tilecheck.write("claims", {"coverage": [7, 8, 2**40]})
    status, report = fuzz(tilecheck, *scripted(), cases=300)
    assert (status, report["coverage"]["edges"]) == (0, 3)
    assert report["coverage"]["properties"]["mutations"] > 50
    assert corpus(tilecheck, "cases-exec")
    assert tilecheck.json("merge", "out", "--out=all")[1]["coverage"]["edges"] == 3
    status, report = fuzz(tilecheck, *scripted("wrong_in_l1_rows"), cases=300)
    assert (status, report["findings"][0]["signature"]) == (1, "wrong_value:neg")


def test_previews_choose_what_is_compiled_and_are_no_cases(tilecheck):
    def kernels_compiled(command, seed):
        words = *scripted("previews"), "--max-steps=1", "--op=neg,abs", "--cases=20"
        status, report = tilecheck.json(command, *words, f"--seed={seed}", f"--out=out{seed}")
        notes = [line.split() for line in (tilecheck.folder / "log").read_text().splitlines()]
        (tilecheck.folder / "log").unlink()
        compiled = [kernel for word, kernel in notes if word == "compiled"]
        assert (status, report["cases"]) == (0, 20)
        assert command == "check" or (len(compiled) == 20 and len(notes) > 40)
        return len(set(compiled))

    guided, by_chance = (
        sum(kernels_compiled(command, seed) for seed in range(1, 6))
        for command in ("fuzz", "check")
    )
    assert guided > 1.3 * by_chance


def test_a_crash_in_a_preview_is_run_and_reported(tilecheck):
    status, report = fuzz(tilecheck, *scripted("previews", "dies_in_abs"), "--op=abs", cases=1)
    assert (status, report["findings"][0]["kind"]) == (1, "crash")


def test_a_refusal_in_a_preview_counts(tilecheck):
    status, report = fuzz(tilecheck, *scripted("previews", "refuses_previews"), "--op=abs", cases=5)
    assert (status, report["refused"], report["coverage"].get("edges", 0)) == (3, 5, 0)


def test_a_declared_op(tilecheck):
    pytest.importorskip("torch")
    words = "--ops", Path(__file__).with_name("declared_ops.py"), "--python", sys.executable
    status, report = fuzz(tilecheck, *words, "--op=top", cases=80)
    assert (status, report["coverage"]["properties"]["mutations"] > 10) == (0, True), json.dumps(
        report
    )
    assert fuzz(tilecheck, *words, "--op=top_wrong", cases=80)[0] == 1


@pytest.mark.parametrize("words", [["--op=neg"], ["--backend=torch"], ["--cases=5"]])
def test_what_the_sanitized_targets_cannot_do_is_refused(tilecheck, words):
    done = tilecheck("fuzz", "--sanitize", *words)
    assert (done.returncode, "ASan" in done.stderr) == (2, True)
