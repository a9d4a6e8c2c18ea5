"""--jobs, --shard and `merge` change where cases run, and nothing else."""

import shutil
import signal
from contextlib import ExitStack

import pytest

from campaigning import ENDLESS, RUN, SMALL, outcome, records, saved_cases, started
from processes import wait_for
from scripting import scripted

CASES = "--cases", 200
# Every property, so that loop kernels and the allocator's model are dealt out too.
WIDE = (
    "--seed",
    3,
    "--max-elements",
    500,
    "--fault",
    "hidden-page-rounding,leftover-blocks-dropped,split-drops-tail",
)


def run_shards(tilecheck, count, *words):
    folders = [f"shard{number}" for number in range(1, count + 1)]
    for number, folder in enumerate(folders, 1):
        tilecheck("check", *words, "--shard", f"{number}/{count}", "--out", folder)
    return folders


def test_shards_split_the_cases_with_no_overlap_or_gap(tilecheck):
    def generated(out, *words):
        tilecheck("generate", "--seed", 5, "--cases", 50, "--out", out, *words)
        return saved_cases(tilecheck.folder / out)

    shards = [generated(f"shard{n}", "--shard", f"{n}/3") for n in (1, 2, 3)]
    assert sum(map(len, shards)) == 50 and all(shards)
    assert shards[0] | shards[1] | shards[2] == generated("whole")


@pytest.mark.parametrize("run", [RUN, WIDE])
def test_jobs_and_merged_shards_give_what_one_run_does(tilecheck, run):
    _, whole = tilecheck.json("check", *run, *CASES, "--out", "whole")
    assert len(whole["findings"]) >= 2
    _, parallel = tilecheck.json("check", *run, *CASES, "--jobs", 2, "--out", "parallel")
    shards = run_shards(tilecheck, 3, *run, *CASES)
    status, merged = tilecheck.json("merge", *reversed(shards), "--out", "all")
    assert (status, merged["warnings"]) == (1, [])
    assert outcome(parallel) == outcome(merged) == outcome(whole)
    assert saved_cases(tilecheck.folder / "all") == saved_cases(tilecheck.folder / "whole")


def test_jobs_take_turns_in_rapidcheck(tilecheck):
    status, report = tilecheck.json(
        "check", "--property", "allocator", "--jobs", 4, "--cases", 4000
    )
    assert (status, report["cases"]) == (0, 4000)


@pytest.mark.parametrize("turns", [[[1], [2], [3]], [[3], [2], [1]], [[1, 2, 3]]])
def test_shards_can_share_a_folder(tilecheck, turns):
    for numbers in turns:
        with ExitStack() as stack:
            words = "check", *RUN, *CASES, "--out", "out", "--shard"
            shards = [stack.enter_context(started(tilecheck, *words, f"{n}/3")) for n in numbers]
            for shard in shards:
                shard.communicate()
    _, merged = tilecheck.json("merge", "out", "--out", "out")
    assert outcome(merged) == outcome(tilecheck.json("check", *RUN, *CASES)[1])


def test_merging_in_stages_or_twice_changes_nothing(tilecheck):
    first, second, third = run_shards(tilecheck, 3, *RUN, *CASES)
    _, at_once = tilecheck.json("merge", first, second, third, "--out", "at_once")
    tilecheck("merge", third, second, "--out", "part")
    for folder in "part", first, first:
        _, in_stages = tilecheck.json("merge", folder, "--out", "all")
    assert outcome(in_stages) == outcome(at_once)
    assert in_stages["warnings"] == []


def test_a_real_backends_groups_are_joined_by_their_needs(tilecheck):
    backend = scripted("wrong_in_l1_rows", "wrong_in_dram_tiles")
    words = "--seed", 1, "--op", "neg", "--max-steps", 1, "--max-elements", 64, "--cases", 120
    _, merged = tilecheck.json("merge", *run_shards(tilecheck, 2, *words, *backend))
    assert sorted(f["needs"]["layout"] for f in merged["findings"]) == [["row_major"], ["tile"]]
    assert [len(records(tilecheck.folder / f"shard{n}")[0]["findings"]) for n in (1, 2)] == [2, 2]


def test_merge_can_be_strict(tilecheck):
    tilecheck("check", "--op", "neg", "--cases", 5, "--out", "out")
    (path,) = tilecheck.folder.glob("out/.campaign/*.json")
    path.write_text(path.read_text().replace('"refused": 0', '"refused": 1'))
    assert tilecheck("merge", "out").returncode == 0
    assert tilecheck("merge", "out", "--strict", "--junit", "all.xml").returncode == 1
    assert 'failures="1"' in (tilecheck.folder / "all.xml").read_text()


def test_merge_warns_of_what_may_be_a_mistake(tilecheck):
    def merged(*folders):
        shutil.rmtree(tilecheck.folder / "all", ignore_errors=True)
        done = tilecheck("merge", *folders, "--out", "all")
        assert done.returncode == 0
        cases = sum(record["totals"]["cases"] for record in records(tilecheck.folder / "all"))
        return cases, done.stderr

    def shard(out, *words):
        tilecheck("check", *SMALL, "--cases", 12, "--out", out, *words)
        return out

    a = shard("a", "--seed", 1, "--shard", "1/2")
    assert merged(a) == (6, "tilecheck: seed 1 is missing 1 shard: 2/2\n")
    cases, said = merged(a, shard("again", "--seed", 1, "--shard", "1/2"))
    assert cases == 6 and "seed 1, shard 1/2 is in a and again in again, and counts once" in said
    cases, said = merged(a, shard("b", "--seed", 2, "--shard", "2/2"))
    assert cases == 12 and "a has --seed 1 and b has --seed 2" in said
    _, said = merged(a, shard("c", "--seed", 1, "--shard", "2/2", "--arch", "blackhole"))
    assert "a has the default --arch and c has --arch blackhole" in said
    _, said = merged(a, shard("d", "--seed", 1, "--shard", "2/3"))
    assert "seed 1 was split in 2 different ways" in said

    with started(tilecheck, "check", "--seed", 9, *ENDLESS, "--out", "e") as process:
        wait_for(lambda: records(tilecheck.folder / "e"))
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert "seed 9 is unfinished" in merged("e")[1]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("check --seed 1 --shard 0/4", "from 1/4 to 4/4"),
        ("check --seed 1 --shard 5/4", "from 1/4 to 4/4"),
        ("check --seed 1 --shard 1/0", "expected I/N"),
        ("check --seed 1 --shard 2", "expected I/N"),
        ("check --seed 1 --shard 1/2x", "expected I/N"),
        ("check --shard 1/2", "--shard: needs --seed"),
        ("merge absent", "absent: cannot be read as a campaign folder"),
        ("merge .", ".: holds no record of a run"),
    ],
)
def test_bad_input(tilecheck, words, cause):
    done = tilecheck(*words.split())
    assert done.returncode == 2
    assert cause in done.stderr
    assert not list(tilecheck.folder.iterdir())


def test_merge_warns_of_shards_with_different_totals(tilecheck):
    for number, cases in (1, 20), (2, 40):
        tilecheck("check", "--seed", 1, "--cases", cases, "--shard", f"{number}/2", "--out", number)
    (warning,) = tilecheck.json("merge", 1, 2, "--out", "all")[1]["warnings"]
    assert "different --cases (20, 40)" in warning


def test_two_runs_in_one_folder_name_it_once(tilecheck):
    for seed in 1, 2:
        tilecheck("check", "--seed", seed, "--cases", 5, "--out", "both")
    (warning,) = tilecheck.json("merge", "both", "--out", "all")[1]["warnings"]
    assert warning.startswith("both has one run with --seed 1 and another with --seed 2")
