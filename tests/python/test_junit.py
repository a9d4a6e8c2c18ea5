"""--junit."""

from xml.etree import ElementTree

import pytest

from campaigning import FAULTS, RUN
from scripting import NEG, X, scripted


def outcomes(tilecheck):
    """The element that says how each test case went, or None for a pass."""
    root = ElementTree.parse(tilecheck.folder / "results.xml").getroot()
    cases = root.findall("testsuite/testcase")
    for tag, count in ("failure", "failures"), ("error", "errors"), ("skipped", "skipped"):
        assert int(root[0].get(count)) == len(root.findall(f".//{tag}"))
    assert int(root.get("tests")) == len(cases)
    return {
        case.get("name"): next((part for part in case if part.tag != "system-out"), None)
        for case in cases
    }


def tags(tilecheck):
    return {name: getattr(part, "tag", "pass") for name, part in outcomes(tilecheck).items()}


def test_check_and_merge_have_a_failure_for_each_finding(tilecheck):
    for words in ("check", *RUN, "--cases", 100, "--out", "out"), ("merge", "out"):
        assert tilecheck(*words, "--junit", "results.xml").returncode == 1
        failures = {name for name, tag in tags(tilecheck).items() if tag == "failure"}
        assert failures == {"wrong_value:reshard", "wrong_value:layer_norm"}
        assert "replay: " in outcomes(tilecheck)["wrong_value:layer_norm"].text


def test_a_clean_run_has_a_pass_for_each_property(tilecheck):
    words = "--seed", 1, "--cases", 20, "--property", "values,sizes"
    tilecheck("check", *words, "--junit", "results.xml")
    assert tags(tilecheck) == {"values": "pass", "sizes": "pass"}


def test_a_run_in_which_all_is_refused_has_no_pass(tilecheck):
    words = "--seed", 1, "--cases", 5, "--op", "neg", "--property", "values", *scripted("refuse")
    tilecheck("check", *words, "--junit", "results.xml")
    assert tags(tilecheck) == {"values": "skipped", "set-up": "error"}


def test_a_known_failure_is_skipped(tilecheck):
    known = tilecheck.write("known.json", tilecheck("check", *RUN, "--cases", 100, "--json").stdout)
    done = tilecheck("check", *RUN, "--cases", 100, "--known", known, "--junit", "results.xml")
    assert done.returncode == 0
    assert set(tags(tilecheck).values()) == {"pass", "skipped"}


def test_replay_has_a_test_for_each_file(tilecheck):
    failing = str(tilecheck.root / "corpus/faults/reshard-dram-stride.json")
    tilecheck.case(X, NEG, name="good.json")
    tilecheck.case(X | {"shape": [10**6], "memory": {"buffer_type": "l1"}}, name="big.json")
    tilecheck.write("bad.json", "{")
    expected = {"good.json": "pass", "big.json": "skipped", "bad.json": "error", failing: "failure"}
    tilecheck("replay", *expected, *FAULTS, "--junit", "results.xml")
    assert tags(tilecheck) == expected


@pytest.mark.parametrize(
    "last_words",
    [
        b'</failure> ]]> <b a="1"> &amp; \'',
        bytes(range(32)).replace(b"\n", b"") + b"\x1b[31m",
        b"\xff\xfe \xc0\x80 \xed\xa0\x80 \xef\xbf\xbe \xef\xbf\xbf \xf4\x90\x80\x80 \xe2\x82",
    ],
)
def test_it_is_valid_whatever_a_backend_says(tilecheck, last_words):
    (tilecheck.folder / "last_words").write_bytes("größe ".encode() + last_words)
    words = "--seed", 1, "--op", "neg", "--cases", 2, "--shrink-time", 0, "--out", "out"
    for command in ("check", *words, *scripted("given_last_words")), ("merge", "out"):
        assert tilecheck(*command, "--junit", "results.xml").returncode == 1
        (failure,) = (part for part in outcomes(tilecheck).values() if part is not None)
        assert len(failure) == 0
        assert "größe" in failure.text


def test_it_is_valid_whatever_a_file_is_called(tilecheck):
    path = tilecheck.case(X, name='<&"\x01\udcff\uffff.json')
    assert tilecheck("replay", path.name, "--junit", "results.xml").returncode == 0
    assert tags(tilecheck) == {r'<&"\x01\xff\xef\xbf\xbf.json': "pass"}


@pytest.mark.parametrize("path", ["mine.xml", "link.xml", "mine.xml/x.xml", ".", "new/"])
def test_a_path_that_will_not_do_is_refused_before_the_run(tilecheck, path):
    mine = tilecheck.write("mine.xml", "<testsuites/>")
    (tilecheck.folder / "link.xml").symlink_to(mine)
    done = tilecheck("check", "--cases", 1, "--junit", path)
    assert (done.returncode, done.stdout) == (2, "")
    assert "--junit" in done.stderr
    assert mine.read_text() == "<testsuites/>"
