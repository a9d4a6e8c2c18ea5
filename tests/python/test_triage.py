"""Grouping, triggers, --known, and how a slow backend's time is spent."""

import json
import re

import pytest

from conftest import ROOT
from scripting import scripted

ONE_OP = "--seed", 1, "--op", "neg", "--max-steps", 1, "--max-elements", 64


def check(tilecheck, *flaws, cases=80, more=()):
    return tilecheck.json("check", *ONE_OP, "--cases", cases, *scripted(*flaws), *more)


def test_one_bug_is_one_group(tilecheck):
    status, report = check(tilecheck, "wrong")
    (finding,) = report["findings"]
    assert (status, finding["needs"]) == (1, {})
    assert "layout" in finding["trigger"].partition("whatever")[2]


def test_two_bugs_of_one_signature_are_two_groups(tilecheck):
    _, report = check(tilecheck, "wrong_in_l1_rows", "wrong_in_dram_tiles")
    assert sorted(
        (f["needs"]["layout"], f["needs"]["result_buffer"]) for f in report["findings"]
    ) == [
        (["row_major"], ["l1"]),
        (["tile"], ["dram"]),
    ]


def groups_of_two_ops(tilecheck, *flaws, more=()):
    words = "--seed", 1, "--op", "neg,typecast", "--max-steps", 1, "--max-elements", 64
    backend = scripted("offers_copies", *flaws)
    report = tilecheck.json("check", *words, "--cases", 60, *backend, *more)[1]
    return [found for found in report["findings"] if found["signature"] != "wrong_value:input"]


@pytest.mark.parametrize(
    ("flaws", "symptom"),
    [
        (["keeps_memory"], "input_memory"),
        (["padded_shape"], "padded_shape"),
        (["block_floats", "lost_block_float"], "lost_block_float"),
    ],
)
def test_one_mistake_in_two_ops_is_one_group(tilecheck, flaws, symptom):
    (finding,) = groups_of_two_ops(tilecheck, *flaws)
    assert (finding["needs"]["symptom"], len(finding["also_in"])) == ([symptom], 1)


def test_a_wrong_shape_with_no_symptom_is_a_group_for_each_op(tilecheck):
    assert len(groups_of_two_ops(tilecheck, "longer_shape")) == 2


def test_a_symptom_that_is_written_for_one_op_excuses_no_other(tilecheck):
    entry = {"signature": "wrong_shape:neg", "needs": {"symptom": "padded_shape"}}
    known = "--known", tilecheck.write("known.json", {"known": [entry]})
    (finding,) = groups_of_two_ops(tilecheck, "padded_shape", more=known)
    assert finding["signature"] == "wrong_shape:typecast"


@pytest.mark.parametrize("flaws", [["fills_padding"], []])
def test_elements_that_an_input_loses_to_its_padding_are_told_from_other_zeros(tilecheck, flaws):
    x = {"op": "input", "out": "x", "shape": [2, 24], "dtype": "bfloat8_b", "layout": "tile"}
    steps = [x, {"op": "reshape", "in": ["x"], "out": "y", "shape": [3, 16]}]
    case = tilecheck.write("case.json", {"version": 1, "steps": steps})
    done = tilecheck("replay", case, *scripted("block_floats", "offers_copies", *flaws))
    assert (done.returncode, "exponent with tile padding" in done.stdout) == (1, bool(flaws))


def test_a_known_symptom_hides_no_other_bug(tilecheck):
    entry = {"signature": "wrong_value:*", "needs": {"symptom": "padding_exponent"}}
    known = "--known", tilecheck.write("known.json", {"known": [entry]})

    def shrunk_widths(flaw):
        report = check(tilecheck, "block_floats", flaw, more=known)[1]
        assert report["known"][0]["seen"] > 0
        wrong = [found for found in report["findings"] if found["signature"] == "wrong_value:neg"]
        return [found["case"]["steps"][0]["shape"][-1] for found in wrong]

    assert shrunk_widths("zero_beside_padding") == []
    # A narrower case would have the symptom.
    assert shrunk_widths("zero") == [16]


def test_an_op_is_known_under_the_librarys_name_for_it(tilecheck):
    def status_with(signature):
        known = tilecheck.write("known.json", {"known": [{"signature": signature}]})
        return check(tilecheck, "wrong", cases=5, more=("--known", known))[0]

    assert [status_with(f"wrong_value:ttnn.{op}") for op in ("neg", "neg_bw")] == [0, 1]


@pytest.mark.parametrize(("family", "status"), [("unary", 0), ("binary", 1)])
def test_an_entry_may_hold_for_a_family_and_is_shown_by_its_defect(tilecheck, family, status):
    entries = [
        {"signature": "wrong_value:*", "needs": {"family": family}, "defect": "all_are_off"},
        {"signature": "hang:abs", "defect": "abs_hangs"},
    ]
    known = "--known", tilecheck.write("known.json", {"known": entries})
    done = tilecheck("check", *ONE_OP, "--cases", 5, *scripted("wrong"), *known)
    assert (done.returncode, "abs_hangs" in done.stdout) == (status, False)
    assert ("known all_are_off, seen in 5 cases" in done.stdout) == (status == 0)


def test_a_releases_own_list_is_offered_and_hides_no_other_bug(tilecheck):
    tilecheck.write("greeting", {"name": "ttnn", "version": "0.81.1"})
    words = "check", *ONE_OP, "--cases", 5, *scripted("wrong")
    assert "--known ttnn-0.81.1" in tilecheck(*words).stdout
    done = tilecheck(*words, "--known", "ttnn-0.81.1")
    assert (done.returncode, "--known" in done.stdout) == (1, False)


def test_the_shipped_list_the_page_and_the_corpus_name_the_same_defects():
    entries = json.loads((ROOT / "known/ttnn-0.81.1.json").read_text())["known"]
    rows = re.findall(r"^\| (`\w+`.*?) \|", (ROOT / "docs/ttnn-findings.md").read_text(), re.M)
    cases = [re.findall(r"`(\w+)`", row) for row in rows]
    assert {entry["defect"] for entry in entries} == {row[0] for row in cases}
    assert all((ROOT / f"corpus/ttnn/{name}.json").exists() for row in cases for name in row)


def test_a_crash_is_told_without_the_compilers_warnings(tilecheck):
    warning = (
        "k.cpp: In function 'f':\nk.cpp:3:7: warning: unused 'x'\n    3 | int x;\n      |  ^\n"
    )
    (tilecheck.folder / "last_words").write_text("page size is 0\n" + warning * 5)
    (finding,) = check(tilecheck, "given_last_words", cases=1)[1]["findings"]
    assert finding["message"].endswith("error lines:\npage size is 0")


def test_a_crashs_frames_are_demangled(tilecheck):
    frames = "[n:7] [ 1] a.so(_ZN4ttnn6gatherEi+0x27f)[0x7f]\n[n:7] [ 2] a.so(_Zno+0x1)[0x7f]"
    (tilecheck.folder / "last_words").write_text("page size is 0\n" + frames)
    (finding,) = check(tilecheck, "given_last_words", cases=1)[1]["findings"]
    assert finding["signature"] == "crash:neg:page_size_is"
    assert finding["message"].endswith("a.so: ttnn::gather(int)\n[n:7] [ 2] a.so(_Zno+0x1)[0x7f]")


def test_a_campaign_outlives_crashes(tilecheck):
    status, report = check(tilecheck, "segfault", cases=5, more=("--shrink-time", 0))
    assert (status, report["cases"]) == (1, 5)
    assert [finding["signature"] for finding in report["findings"]] == ["crash:neg:signal_11"]


def test_a_crash_beneath_two_ops_is_one_group_and_is_then_avoided(tilecheck):
    options = "--seed", 1, "--op", "neg,abs", "--max-steps", 1, "--max-elements", 8
    _, report = tilecheck.json("check", *options, "--cases", 800, *scripted("exit_on_some_tiles"))
    (finding,) = report["findings"]
    assert finding["needs"] == {"layout": ["tile"], "input_buffer": ["l1"], "result_buffer": ["l1"]}
    # A quarter of the generated cases would crash, and making sure of the first takes some 25 runs.
    assert len((tilecheck.folder / "log").read_text().split()) < 85


def test_an_unwritten_output_stays_shrunk_though_fresh_memory_holds_zeros(tilecheck):
    (finding, *_) = check(tilecheck, "unwritten", cases=3)[1]["findings"]
    assert finding["case"]["steps"][0]["shape"] == []


def test_known_failures(tilecheck):
    known = "--known", tilecheck.write("known.json", check(tilecheck, "wrong_in_l1_rows")[1])

    status, same = check(tilecheck, "wrong_in_l1_rows", more=known)
    assert (status, same["findings"], same["known"][0]["fixed"]) == (0, [], False)
    assert same["known"][0]["seen"] > 0

    status, other = check(tilecheck, "wrong_in_l1_rows", "wrong_in_dram_tiles", more=known)
    assert (status, [f["needs"]["layout"] for f in other["findings"]]) == (1, [["tile"]])

    fixed = tilecheck("check", *ONE_OP, "--cases", 5, *scripted(), *known)
    assert fixed.returncode == 0
    assert "FIXED wrong_value:neg" in fixed.stdout


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({}, "findings"),
        ({"known": [{}]}, "signature"),
        ({"known": [{"signature": "hang", "needs": {"dtpe": []}}]}, 'did you mean "dtype"'),
        ({"known": [{"signature": "hang", "need": {}}]}, 'did you mean "needs"'),
        ({"known": [{"signature": "hnag:neg"}]}, 'did you mean "hang"'),
        ({"known": [{"signature": "hang", "needs": {"dtype": ["flaot32"]}}]}, '"float32"'),
    ],
)
def test_a_bad_file_of_known_failures(tilecheck, content, words):
    done = tilecheck("check", "--known", tilecheck.write("known.json", content))
    assert done.returncode == 2
    assert words in done.stderr


def test_known_needs_count_on_the_simulator_in_any_spelling(tilecheck):
    def check_with(dtype):
        entry = {"signature": "wrong_value:layer_norm", "needs": {"dtype": dtype}, "ticket": 7}
        known = "--known", tilecheck.write("known.json", {"known": [entry]})
        words = "--fault", "layer-norm-padded-count", "--op", "layer_norm", "--dtype", "float32"
        return tilecheck("check", *words, "--seed", 1, "--cases", 50, *known).returncode

    assert (check_with(["bfloat16"]), check_with(["Float32"])) == (1, 0)


def test_what_is_always_refused_is_drawn_less(tilecheck):
    options = "--seed", 1, "--op", "neg,abs", "--max-steps", 1, "--max-elements", 8
    _, report = tilecheck.json("check", *options, "--cases", 600, *scripted("refuse"))
    # Half of the generated cases have a neg.
    assert 0 < report["refused"] < 100


def test_a_set_up_that_runs_nothing_is_no_pass(tilecheck):
    status, report = check(tilecheck, "setup", cases=5)
    assert (status, report["setup_errors"]) == (3, {"no compiler": 5})
