"""The TT-NN adapter and its exported tests, on a fake of the library."""

import subprocess
import sys
from pathlib import Path

import pytest

from scripting import ABS, NEG, X

pytest.importorskip("torch")

FAKE = Path(__file__).with_name("fake_ttnn")
PYTHON = "--python", sys.executable
WIDE = {"op": "input", "out": "x", "shape": [32, 4096], "layout": "tile"}
TALL = WIDE | {"out": "w", "shape": [4096, 32]}
SPARSE = {"data": {"fill": "sparse", "period": 27}}
MATMUL = {"op": "matmul", "in": ["x", "w"], "out": "y"}
OF_X = {"in": ["x"], "out": "y"}
ROW = {"op": "input", "shape": [28], "layout": "tile"}
UNEVENLY_WEIGHTED = [
    ROW | {"out": "x", "shape": [2, 28], "data": {"fill": "iota"}},
    ROW | {"out": "w", "data": {"values": [1] * 14 + [1000] * 14}},
    ROW | {"out": "b", "data": {"values": [0] * 28}},
    {"op": "layer_norm", "in": ["x", "w", "b"], "out": "y"},
]
PLAIN_MISTAKES = ["zeros", "negated", "doubled"]
ALL_MISTAKES = [*PLAIN_MISTAKES, "plus_one", "one_element", "last_term"]


@pytest.fixture(autouse=True)
def fake_library(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(FAKE))


@pytest.mark.parametrize(
    ("mistake", "verdict", "signature", "words"),
    [
        ("build", "fail", "build_failure:neg", "reader.cpp:7:1: error: no member 'page'"),
        ("timeout", "fail", "hang:neg", "unrecoverable"),
        ("watcher", "fail", "device_error:neg", "NOC error"),
        ("segfault", "fail", "crash:neg:signal_11", "signal 11"),
        ("hang", "fail", "hang:neg", "no answer came in 1 s"),
        ("refusal", "refused", None, "op.cpp:3: rank <= 4 - Too many dims"),
        ("no_compiler", "error", None, "sfpi not found"),
        ("slow_compile", "pass", None, ""),
    ],
)
def test_what_the_library_does_is_told_apart(
    tilecheck, monkeypatch, mistake, verdict, signature, words
):
    monkeypatch.setenv("MISTAKE", mistake)
    files = tilecheck.case(X, NEG), tilecheck.case(X, ABS, name="next.json")
    _, line, after = tilecheck.json("replay", *files, "--backend", "ttnn", *PYTHON, "--timeout", 6)
    (finding,) = line["findings"] or [{}]
    assert (line["verdict"], finding.get("signature")) == (verdict, signature)
    assert words in finding.get("message", line.get("reason", ""))
    assert after["verdict"] == "pass"


@pytest.mark.parametrize(("queue", "verdict"), [(0, "pass"), (1, "refused")])
def test_a_trace_runs_only_on_the_queue_that_captured_it(tilecheck, queue, verdict):
    trace = {"trace": "t"}
    capture = trace | {"op": "begin_trace"}, NEG | {"out": "z"}, trace | {"op": "end_trace"}
    events = (
        {"op": "record_event", "event": "e"},
        {"op": "wait_for_event", "event": "e", "queue": 1},
    )
    file = tilecheck.case(
        X, NEG, *capture, *events, trace | {"op": "execute_trace", "queue": queue}
    )
    _, line = tilecheck.json("replay", file, "--backend", "ttnn", *PYTHON)
    assert line["verdict"] == verdict


def test_an_upload_on_the_second_queue_has_landed_before_the_next_step(tilecheck):
    steps = X | {"queue": 1}, NEG
    _, line = tilecheck.json("replay", tilecheck.case(*steps), "--backend", "ttnn", *PYTHON)
    assert line["verdict"] == "pass"
    assert mistakes_passed(tilecheck, exported(tilecheck, *steps), ["zeros"]) == [""]


def test_accepted_calls_are_varied(tilecheck):
    words = "--op", "neg", "--dtype", "float32", "--memory-layout", "interleaved", "--cases", 60
    status, report = tilecheck.json("check", "--backend", "ttnn", *PYTHON, *words, "--seed", 1)
    assert (status, report["coverage"]["properties"]["variations"] > 0) == (0, True)


def exported(tilecheck, *steps):
    return tilecheck("export", tilecheck.case(*steps), "--to", "ttnn", *PYTHON).stdout


def test_a_placement_is_passed_only_if_the_case_gives_one(tilecheck):
    assert "ttnn.neg(t0)" in exported(tilecheck, X, NEG)
    placed = exported(tilecheck, X, NEG | {"memory": {"buffer_type": "l1"}})
    assert "ttnn.neg(t0, memory_config=ttnn.L1_MEMORY_CONFIG)" in placed


RUN_WITH_EACH_MISTAKE = """
import sys, ttnn, test_it
for ttnn.MISTAKE in ["", *sys.argv[1:]]:
    try:
        test_it.test_case(None)
        print(ttnn.MISTAKE)
    except AssertionError:
        pass
"""


def mistakes_passed(tilecheck, source, mistakes):
    """Those with which the test passes. "" stands for none."""
    tilecheck.write("test_it.py", source)
    command = [sys.executable, "-c", RUN_WITH_EACH_MISTAKE, *mistakes]
    done = subprocess.run(command, cwd=tilecheck.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize(
    ("steps", "mistakes"),
    [
        ([WIDE, TALL, MATMUL], [*PLAIN_MISTAKES, "noisy"]),
        ([WIDE | SPARSE, TALL | {"data": {"fill": "sparse"}}, MATMUL], ALL_MISTAKES),
        ([WIDE | SPARSE, OF_X | {"op": "sum", "dim": 1}], ALL_MISTAKES),
        ([WIDE, OF_X | {"op": "softmax", "dim": 1}], ALL_MISTAKES),
        ([WIDE, OF_X | {"op": "layer_norm"}], ALL_MISTAKES),
        (UNEVENLY_WEIGHTED, ["first_column"]),
        ([WIDE | {"data": {"fill": "edges"}}, OF_X | {"op": "tanh"}], ALL_MISTAKES),
    ],
)
def test_an_exported_test_is_short_and_keeps_the_power(tilecheck, steps, mistakes):
    source = exported(tilecheck, *steps)
    assert len(source) < 6000
    assert mistakes_passed(tilecheck, source, mistakes) == [""]


def test_any_index_among_equal_values_is_right_but_none_twice(tilecheck, monkeypatch):
    x = ROW | {"out": "x", "shape": [1, 5], "data": {"values": [5, 7, 7, 1, 7]}}
    steps = x, {"op": "topk", "in": ["x"], "out": ["best", "at"], "dim": 1, "k": 2}
    mistakes = ["index_twice", "index_off"]
    assert mistakes_passed(tilecheck, exported(tilecheck, *steps), mistakes) == [""]
    for mistake in ["", *mistakes]:
        monkeypatch.setenv("MISTAKE", mistake)
        _, line = tilecheck.json("replay", tilecheck.case(*steps), "--backend", "ttnn", *PYTHON)
        assert line["verdict"] == ("fail" if mistake else "pass")


def test_a_call_that_means_something_else_in_ttnn_is_refused(tilecheck):
    def above(scalar):
        return exported(tilecheck, X | {"dtype": "uint16"}, OF_X | {"op": "gt", "scalar": scalar})

    def biased(shape):
        bias = X | {"out": "b", "shape": shape}
        product = {"op": "matmul", "in": ["x", "x", "b"], "out": "y", "transpose_b": True}
        return exported(tilecheck, X, bias, product)

    assert "ttnn.gt(t0, 65535)" in above(65535)
    assert "ttnn.linear(t0, t0, bias=t1, transpose_b=True)" in biased([1, 2])
    assert above(65536) == above(-1) == biased([1, 1, 2]) == ""
