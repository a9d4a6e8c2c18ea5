"""Failures that need earlier cases or luck, and backends that go away."""

import json
from xml.etree import ElementTree

import pytest

from scripting import ABS, NEG, X, scripted

SMALL = "--seed", 1, "--max-steps", 1, "--max-elements", 6, "--out", "out"


@pytest.mark.parametrize(
    ("flaw", "history"),
    [
        ("wrong_when_worn", [[]] * 4),
        ("crash_when_worn", [[]] * 4),
        ("wrong_after_abs", [["input", "abs"]]),
        ("wrong_in_a_stale_cache", [["input", "neg"]]),
    ],
)
def test_a_failure_is_saved_with_the_shortest_history(tilecheck, flaw, history):
    words = "--op", "neg,abs", "--cases", 16, *SMALL, *scripted(flaw)
    status, report = tilecheck.json("check", *words)
    (finding,) = report["findings"]
    assert (status, finding["trigger"], "intermittent" in finding) == (1, "", False)
    saved = json.loads((tilecheck.folder / finding["file"]).read_text())
    assert [[step["op"] for step in case["steps"]] for case in saved["history"]] == history
    assert tilecheck("replay", finding["file"], *scripted(flaw)).returncode == 1
    assert tilecheck("replay", finding["file"], *scripted()).returncode == 0


def test_replay_tells_of_a_failure_that_needs_the_files_before_it(tilecheck):
    case = tilecheck.case(X, NEG)
    status, first, second = tilecheck.json("replay", case, case, *scripted("wrong_after_the_first"))
    assert (status, first["verdict"], second["verdict"]) == (1, "pass", "fail")
    assert "passed alone" in second["findings"][0]["conditions"]


def test_a_failure_that_only_a_new_process_shows_is_not_called_intermittent(tilecheck):
    words = "--op", "neg", "--cases", 2, *SMALL, *scripted("wrong_at_first")
    (finding,) = tilecheck.json("check", *words)[1]["findings"]
    assert "intermittent" not in finding
    assert finding["case"]["steps"][0]["shape"] == []


def test_an_intermittent_failure_is_one_finding_until_it_is_really_fixed(tilecheck):
    def check(*flaws):
        return tilecheck.json("check", "--op", "neg", "--cases", 30, *SMALL, *scripted(*flaws))

    for _ in range(2):
        status, report = check("wrong_now_and_then")
        (finding,) = report["findings"]
        failures, runs = finding["intermittent"]
        assert (status, finding["trigger"], report["fixed"]) == (1, "", [])
        assert 0 < failures < runs / 2
    status, line = tilecheck.json("replay", finding["file"], *scripted("wrong_now_and_then"))
    assert (status, "intermittent" in line["findings"][0]) == (1, True)
    tilecheck("replay", finding["file"], *scripted("log"))
    assert (tilecheck.folder / "log").read_text().count('"neg"') == finding["case"]["repeat"] > 20


def junit_outcomes(tilecheck):
    root = ElementTree.parse(tilecheck.folder / "results.xml").getroot()
    return sorted(part.tag for case in root.iter("testcase") for part in case)


def test_a_card_that_needs_a_reset_loses_nothing_and_resuming_goes_past_it(tilecheck):
    words = "check", "--op", "neg,abs", "--cases", 40, *SMALL, *scripted("stuck_card"), "--resume"
    status, report = tilecheck.json(*words, "--junit", "results.xml")
    (finding,) = report["findings"]
    assert (status, finding["lost_device"], report["finished"]) == (3, True, False)
    assert {"error", "failure"} <= set(junit_outcomes(tilecheck))
    assert (tilecheck.folder / finding["file"]).exists()

    status, stuck = tilecheck.json(*words)
    assert (status, stuck["cases"], len(stuck["findings"])) == (3, report["cases"], 1)
    (tilecheck.folder / "card_is_stuck").unlink()
    assert tilecheck.json(*words)[1]["cases"] > report["cases"]


@pytest.mark.parametrize("cases", [12, 100])
def test_a_device_that_only_gives_errors_is_lost(tilecheck, cases):
    status, report = tilecheck.json("check", "--cases", cases, *SMALL, *scripted("lost_when_worn"))
    assert (status, report["judged_calls"] > 0) == (3, True)
    assert report["cases"] < 40


@pytest.mark.parametrize("command", ["check", "replay"])
def test_a_backend_that_cannot_start_leaves_a_junit_file(tilecheck, command):
    files = [tilecheck.case(X, ABS)] if command == "replay" else []
    done = tilecheck(command, *files, "--backend", "exec:exit 1", "--junit", "results.xml")
    assert (done.returncode, junit_outcomes(tilecheck)) == (3, ["error"])


def test_a_crash_shows_its_cause_and_not_the_tail_of_its_backtrace(tilecheck):
    _, line = tilecheck.json("replay", tilecheck.case(X, NEG), *scripted("noisy_death"))
    (finding,) = line["findings"]
    assert finding["signature"] == "crash:neg:page_size_must_not_be"
    assert "frame0" in finding["message"]
    assert "frame39" not in finding["message"] and "closing" not in finding["message"]


def test_a_tensor_that_stops_short_says_how_much_came(tilecheck):
    words = "replay", tilecheck.case(X), *scripted("stalled_tensor"), "--timeout", 1
    assert "only 23 of 24 bytes" in tilecheck.json(*words)[1]["findings"][0]["message"]
