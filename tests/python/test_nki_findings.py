"""What is found in the faulty kernels of nki_pairs.py, and how it is told."""

import re

import numpy as np
import pytest

from nki_checking import CURRENT, LEGACY, check, line_of, source
from nki_pairs import FINDINGS, WARNINGS


def check_both(tilecheck, pair):
    faulty, sound = (
        check(tilecheck, pair.text(side), pair.argument, options=pair.options) for side in (1, 2)
    )
    status, report = sound
    assert (status, report["verdict"], report["findings"], report["warnings"]) == (
        0,
        "pass",
        [],
        [],
    )
    return faulty


def assert_reports(entries, pair):
    assert entries[0]["signature"].startswith(pair.signature), entries
    assert entries[0]["source"] == f"k.py:{entries[0]['line']}"
    if "# here" in pair.body:
        assert entries[0]["line"] == line_of(pair.text(1))


@pytest.mark.parametrize("name", FINDINGS)
def test_a_fault_is_found_and_its_twin_passes(tilecheck, name):
    status, report = check_both(tilecheck, FINDINGS[name])
    assert (status, report["verdict"]) == (1, "fail")
    assert_reports(report["findings"], FINDINGS[name])


@pytest.mark.parametrize("name", WARNINGS)
def test_a_hazard_gets_a_warning_and_its_twin_none(tilecheck, name):
    status, report = check_both(tilecheck, WARNINGS[name])
    assert (status, report["verdict"]) == (0, "pass")
    assert_reports(report["warnings"], WARNINGS[name])


def test_operands_that_do_not_fit_together_only_warn_in_the_current_dialect(tilecheck):
    body = "a = nl.ones((1, 20000), nl.float32)\nnl.store(out, nl.add(a, nl.exp(a))[:, :1])"
    status, report = check(tilecheck, source(body, CURRENT), "1x1:float32")
    assert status == 0 and "capacity:operands" in [it["signature"] for it in report["warnings"]]


def test_a_broken_promise_names_the_tile_the_lines_the_iterations_and_a_value(tilecheck):
    text = source("""
        state = nl.zeros((128, 1), nl.float32)
        for step in nl.affine_range(4):
            updated = state + nl.load(x[:, step])  # reads
            state[...] = updated  # writes
            nl.store(out[:, step], updated)
        """)
    _, report = check(tilecheck, text, "128x4:float32")
    message = report["findings"][0]["message"]
    assert "dependence on state" in message
    assert re.search(rf"line {line_of(text, 'reads')}\b.*step ?= ?1", message)
    assert re.search(rf"line {line_of(text, 'writes')}\b.*step ?= ?0", message)
    assert re.search(r"out\[0, 0\] is \S+ in place of \S+", message)
    assert "sequential_range" in message


def test_a_shared_tile_shows_a_wrong_value_though_no_order_of_iterations_does(tilecheck):
    pair = FINDINGS["a tile shared by affine iterations"]
    _, report = check(tilecheck, pair.text(1), pair.argument, options=["--dump", "."])
    x = np.load(tilecheck.folder / "arg0.npy")
    message = report["findings"][0]["message"]
    values = re.search(r"side by side, out\[0, 0\] is (\S+) in place of (\S+)", message).groups()
    assert list(map(float, values)) == pytest.approx([x[0, 64], x[0, 0]], rel=1e-4)
    assert "declare tile inside" in message


@pytest.mark.parametrize(
    ("header", "decorator"), [(CURRENT, ""), (LEGACY, "@ncc.skip_middle_end_transformations\n")]
)
def test_affine_range_promises_nothing_where_nothing_reorders_it(tilecheck, header, decorator):
    text = source(
        """
        total = nl.zeros((128, 1), nl.float32)
        for i in nl.affine_range(4):
            total[...] = nl.add(total, nl.load(x[:, i : i + 1]))
            nl.store(out[:, i : i + 1], total)
        """,
        header,
    )
    status, report = check(tilecheck, text.replace("@nki", decorator + "@nki"), "128x4:float32")
    assert (status, report["findings"], report["warnings"]) == (0, [], [])
