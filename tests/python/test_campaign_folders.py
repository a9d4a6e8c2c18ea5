"""What a folder holds from earlier runs, other campaigns, older releases and its user."""

import json
import re
import shutil
from contextlib import ExitStack

import pytest

from campaigning import ENDLESS, FAULTS, RUN, SMALL, records, saved_cases, started
from processes import wait_for
from scripting import NEG, X, scripted

LABELS = {"wrong_value:reshard", "wrong_value:layer_norm"}


def labels(report):
    return {found["label"] for found in report["findings"]}


def stored(tilecheck, name):
    return shutil.copytree(tilecheck.root / "tests/campaigns" / name, tilecheck.folder / "out")


def test_the_record_holds_findings_coverage_and_progress(tilecheck):
    _, report = tilecheck.json("check", *RUN, "--cases", 100, "--out", "out")
    (record,) = records(tilecheck.folder / "out")
    assert (record["progress"]["next_position"], record["progress"]["finished"]) == (100, True)
    assert set(record["coverage"]["calls"]) == {"reshard", "layer_norm"}
    assert labels(record) == labels(report) == LABELS
    assert {found["file"] for found in record["findings"]} == set(
        saved_cases(tilecheck.folder / "out")
    )


def test_saved_failures_are_replayed_first(tilecheck):
    tilecheck("check", *RUN, "--cases", 100)
    before = saved_cases(tilecheck.folder / "tilecheck-out")
    status, report = tilecheck.json("check", *FAULTS, "--seed", 2, "--cases", 0)
    assert (status, report["cases"], labels(report)) == (1, 0, LABELS)

    status, report = tilecheck.json("check", "--fault", "layer-norm-padded-count", "--cases", 0)
    assert (status, labels(report)) == (1, {"wrong_value:layer_norm"})
    assert [fixed["signature"] for fixed in report["fixed"]] == ["wrong_value:reshard"]

    status, report = tilecheck.json("check", *FAULTS, "--op", "neg", "--cases", 0)
    assert (status, report["fixed"]) == (0, [])
    assert saved_cases(tilecheck.folder / "tilecheck-out") == before


def test_a_fixed_failure_is_no_finding_until_it_fails_again(tilecheck):
    def merged():
        return labels(tilecheck.json("merge", "out", "--out", "out")[1])

    for shard in "1/2", "2/2":
        tilecheck("check", *RUN, "--cases", 200, "--shard", shard, "--out", shard[0])
    tilecheck("merge", "1", "2", "--out", "out")
    mended = "check", "--fault", "reshard-dram-stride", "--seed", 2, "--cases", 0, "--out", "out"
    tilecheck(*mended)
    assert merged() == {"wrong_value:reshard"}
    tilecheck("check", *FAULTS, "--seed", 3, "--cases", 0, "--out", "out")
    assert merged() == LABELS
    tilecheck(*mended)
    (tilecheck.folder / "out/wrong_value-layer_norm.json").unlink()
    tilecheck(*mended)
    assert merged() == {"wrong_value:reshard"}
    assert list(saved_cases(tilecheck.folder / "out")) == ["wrong_value-reshard.json"]


def test_a_failure_of_an_unknown_backend_is_not_called_fixed(tilecheck):
    out = stored(tilecheck, "cases_only")
    done = tilecheck("check", "--cases", 0, "--out", out)
    assert done.stdout.count("no record says which backend it was found on") == 2
    assert "FIXED" not in done.stdout
    assert labels(tilecheck.json("merge", out, "--out", "all")[1]) == LABELS


def test_a_shorter_run_after_a_fix_outranks_its_earlier_record(tilecheck):
    words = "check", "--seed", 1, "--op", "neg", *scripted("wrong_until_mended"), "--out", "out"
    tilecheck(*words, "--cases", 10)
    assert tilecheck("merge", "out", "--out", "all").returncode == 1
    tilecheck.write("mended", "")
    tilecheck(*words, "--cases", 5)
    assert tilecheck("merge", "out", "--out", "all").returncode == 0


def test_a_users_case_is_no_finding_for_its_name(tilecheck):
    tilecheck("check", "--cases", 1, "--out", "out")
    tilecheck.case(X, NEG, name="out/race.json")
    assert tilecheck("merge", "out", "--out", "all").returncode == 0


def test_a_recorded_failure_is_replayed_whatever_its_note(tilecheck):
    tilecheck("check", *RUN, "--cases", 100, "--out", "out")
    for name, case in saved_cases(tilecheck.folder / "out").items():
        tilecheck.write(f"out/{name}", case | {"note": "reported upstream"})
    assert labels(tilecheck.json("check", *FAULTS, "--cases", 0, "--out", "out")[1]) == LABELS


def test_campaigns_share_a_folder(tilecheck):
    out = tilecheck.folder / "out"

    def have_found_both():
        done = [sum(found["shrunk"] for found in record["findings"]) for record in records(out)]
        # In the long run the reshard fault has further signatures.
        return len(done) == 2 and min(done) >= 2

    with ExitStack() as stack:
        for seed in 1, 2:
            words = "check", "--seed", seed, *SMALL, *FAULTS, *ENDLESS, "--out", out
            stack.enter_context(started(tilecheck, *words))
        wait_for(have_found_both)
    for record in records(out):
        for found in record["findings"]:
            _, replayed = tilecheck.json("replay", out / found["file"], *FAULTS)
            assert replayed["findings"][0]["signature"] == found["signature"]


def test_a_second_copy_of_a_run_leaves_its_record_alone(tilecheck):
    out = tilecheck.folder / "out"
    with started(tilecheck, "check", *RUN, *ENDLESS, "--out", out):
        wait_for(lambda: records(out))
        done = tilecheck("check", *RUN, "--cases", 60, "--out", out)
        assert [record["options"]["cases"] for record in records(out)] == [ENDLESS[1]]
    assert done.returncode == 1
    assert "keeps no record" in done.stderr


def test_a_users_files_stay(tilecheck):
    for folder in "out", "all":
        (tilecheck.folder / folder).mkdir()
    names = "wrong_value-layer_norm.json", "wrong_value-layer_norm.unshrunk.json", "notes.json"
    mine = [tilecheck.write(f"{out}/{name}", "mine") for out in ("out", "all") for name in names]
    for words in ("check", *RUN, "--cases", 100, "--out", "out"), ("merge", "out", "--out", "all"):
        _, report = tilecheck.json(*words)
        assert f"{words[-1]}/wrong_value-layer_norm-2.json" in [
            f["file"] for f in report["findings"]
        ]
    assert {path.read_text() for path in mine} == {"mine"}


def test_records_that_nobody_asked_for_do_not_pile_up(tilecheck):
    tilecheck("check", *RUN, "--cases", 100, "--out", "tilecheck-out")
    for seed in range(2, 25):
        tilecheck("check", *FAULTS, "--op", "layer_norm", "--seed", seed, "--cases", 0)
    seeds = {record["settings"]["seed"] for record in records(tilecheck.folder / "tilecheck-out")}
    assert seeds == {3, *range(5, 25)}


def edit_record(tilecheck, edit):
    tilecheck("check", *RUN, "--cases", 100, "--out", "out")
    (path,) = tilecheck.folder.glob("out/.campaign/*.json")
    path.write_text(edit(path.read_text()))
    return path


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda text: text[:500], ".json:"),
        (lambda text: text.replace('"next_position": 100', '"next_position": -1'), "next_position"),
        (lambda text: text.replace('"file": "', '"file": "../'), "findings[0].file"),
    ],
)
def test_a_damaged_record(tilecheck, edit, cause):
    path = edit_record(tilecheck, edit)
    merged = tilecheck("merge", "out", "--out", "all")
    resumed = tilecheck("check", *RUN, "--resume", "--cases", 0, "--out", "out")
    assert (merged.returncode, resumed.returncode) == (2, 1)
    assert not (tilecheck.folder / "all").exists()
    for done in merged, resumed:
        assert path.name in done.stderr and cause in done.stderr
    assert resumed.stdout.count("it was saved earlier, and still fails") == 2


def test_a_newer_record_is_neither_read_nor_replaced(tilecheck):
    path = edit_record(tilecheck, lambda _: '{"record_version": 2}')
    for words in ("merge", "out"), ("check", "--resume"), ("check", *RUN, "--cases", 1):
        done = tilecheck(*words, "--out", "out")
        assert done.returncode == 2
        assert path.name in done.stderr and "use a newer tilecheck" in done.stderr
    assert json.loads(path.read_text()) == {"record_version": 2}


def test_unknown_keys_of_a_record_are_passed_over(tilecheck):
    edit_record(tilecheck, lambda text: re.sub('("(shard|totals|label)":)', r'"new": 1, \1', text))
    assert tilecheck.json("merge", "out")[1]["cases"] == 100


def test_a_record_of_version_1_is_merged_and_resumed(tilecheck):
    out = stored(tilecheck, "version1")
    status, merged = tilecheck.json("merge", out, "--out", "all")
    assert (status, merged["cases"], labels(merged)) == (1, 50, LABELS)
    assert merged["warnings"] == ["seed 1 is missing 1 shard: 1/2"]
    assert saved_cases(tilecheck.folder / "all") == saved_cases(out)

    done = tilecheck("check", "--resume", "--cases", 120, "--out", out)
    assert "resuming seed 1, shard 2/2 after 50 cases" in done.stderr
    assert [record["totals"]["cases"] for record in records(out)] == [60]


def test_a_folder_from_before_there_were_records_opens(tilecheck):
    out = stored(tilecheck, "cases_only")
    before = saved_cases(out)
    assert tilecheck("replay", out, *FAULTS).returncode == 1
    _, merged = tilecheck.json("merge", out, "--out", "all")
    _, checked = tilecheck.json("check", *FAULTS, "--cases", 0, "--resume", "--out", out)
    assert labels(merged) == labels(checked) == LABELS
    assert saved_cases(tilecheck.folder / "all") == saved_cases(out) == before
