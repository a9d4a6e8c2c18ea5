"""`check` finds mistakes that only a model's sizes show, and says what it has not judged."""

import json
import math
import re
from pathlib import Path

import pytest

from scripting import NEG, X, script, scripted

NUMPY = Path(__file__).with_name("numpy_backend.py")
TRACED = [
    X,
    {"op": "begin_trace", "trace": "net"},
    {"op": "exp", "in": ["x"], "out": "e"},
    {"op": "neg", "in": ["e"], "out": "y"},
    {"op": "deallocate", "in": ["e"]},
    {"op": "end_trace", "trace": "net"},
    {"op": "execute_trace", "trace": "net"},
]


@pytest.mark.parametrize(
    ("op", "mistake"),
    [
        ("sum", "last_term"),
        ("matmul", "last_term"),
        ("matmul", "last_tile"),
        ("softmax", "zeros"),
        ("layer_norm", "negated"),
        ("group_norm", "zeros"),
    ],
)
def test_a_mistake_of_large_calls_is_found(tilecheck, op, mistake):
    words = "--op", op, "--cases", 80, "--seed", 1, "--shrink-time", 0, "--max-elements", 65536
    status, report = tilecheck.json("check", *words, *script(NUMPY, mistake))
    assert status == 1
    assert all(found["signature"].startswith(f"wrong_value:{op}") for found in report["findings"])


def test_the_same_backend_without_a_mistake_passes(tilecheck):
    status, report = tilecheck.json("check", "--cases", 300, "--seed", 1, *script(NUMPY))
    assert (status, report["refused"]) == (0, 0)
    assert report["judged_calls"] > 10 * report["unjudged_calls"] > 0
    assert 300 < report["distinct_calls"] < report["judged_calls"]


def test_an_unjudged_call_is_a_warning_and_fails_under_strict(tilecheck):
    infinite = X | {"shape": [2], "data": {"values": [1, "inf"]}}
    words = "replay", tilecheck.case(infinite, {"op": "sum", "in": ["x"], "out": "y", "dim": 0})
    status, line = tilecheck.json(*words, *script(NUMPY))
    assert (status, [(w["kind"], w["step"]) for w in line["warnings"]]) == (0, [("unjudged", 1)])
    strict = tilecheck(*words, *script(NUMPY), "--strict")
    assert strict.returncode == 1
    assert "y was not judged" in strict.stdout


def test_bounds_are_carried_through_a_trace_that_frees_its_intermediate(tilecheck):
    case = tilecheck.case(*TRACED)
    status, right = tilecheck.json("replay", case, *scripted("traces"))
    assert (status, right["warnings"]) == (0, [])
    _, wrong = tilecheck.json("replay", case, *scripted("traces", "wrong"))
    assert "the cause may also be step 2" in wrong["findings"][0]["message"]


def test_a_result_that_nothing_is_made_from_is_unjudged(tilecheck):
    case = tilecheck.case(*(NEG if step["op"] == "neg" else step for step in TRACED))
    _, line = tilecheck.json("replay", case, *scripted("traces"))
    assert [warning["step"] for warning in line["warnings"]] == [2]


def test_a_run_that_judges_nothing_says_why(tilecheck):
    words = "check", "--op", "neg", "--cases", 20, *scripted("refuse")
    status, report = tilecheck.json(*words)
    (refusal,) = report["refusals"]
    assert (status, refusal["reason"], refusal["count"]) == (3, "not today", 20)
    assert tilecheck("replay", tilecheck.write("case.json", refusal["case"])).returncode == 0
    assert "refused in 20 cases: not today" in tilecheck(*words).stdout


def generated(tilecheck, *words, cases=60):
    done = tilecheck("generate", "--seed", 1, "--cases", cases, "--out", "cases", *words)
    assert done.returncode == 0, done.stderr
    return [json.loads(path.read_text()) for path in (tilecheck.folder / "cases").iterdir()]


def inputs_of(cases):
    return [step for case in cases for step in case["steps"] if step["op"] == "input"]


def test_cases_reach_a_models_sizes(tilecheck):
    words = "--op", "matmul", "--max-steps", 1, "--max-elements", 1 << 21
    cases = generated(tilecheck, *words, cases=1000)
    pairs = [[s["shape"] for s in inputs_of([case])[-2:]] for case in cases]
    sizes = [
        (a[-2], a[-1], b[-1])
        for a, b in (p for p in pairs if len(p) == 2)
        if len(a) > 1 and len(b) > 1
    ]
    assert sum(all(n >= 64 and n % 32 == 0 for n in size) for size in sizes) > 100
    assert max(m for m, _, _ in sizes) >= 250_000
    assert sum(k >= 8192 for _, k, _ in sizes) > 25
    assert sum(n >= 1024 for _, _, n in sizes) > 25


def test_filters(tilecheck):
    words = "--layout", "TILE", "--buffer-type", "l1", "--memory-layout", "width_sharded"
    cases = generated(tilecheck, *words, "--tile-aligned", "--min-elements", 3000)
    for step in (step for case in cases for step in case["steps"]):
        assert step.get("layout", "tile") == "tile"
        if "memory" in step or step["op"] == "input":
            memory = step["memory"]
            assert (memory["buffer_type"], memory["memory_layout"]) == ("l1", "width_sharded")
    with_small_operands = "norm|matmul|embedding|gather"
    plain = [case for case in cases if not re.search(with_small_operands, json.dumps(case))]
    assert len(plain) > len(cases) / 2
    for step in inputs_of(plain):
        assert step["shape"][-1] % 32 == step["shape"][-2] % 32 == 0
        assert math.prod(step["shape"]) >= 3000


def test_a_resumed_run_keeps_its_filters(tilecheck):
    tilecheck("check", "--seed", 1, "--cases", 5, "--tile-aligned", "--out", "out")
    _, report = tilecheck.json("check", "--resume", "--cases", 50, "--out", "out")
    assert (report["seed"], report["cases"]) == (1, 50)
    assert "loops" not in report["coverage"]["properties"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--op matmul --dtype uint8", "matmul takes only floats"),
        ("--arch neuroncore_v2 --max-elements 1", "needs --max-elements"),
        ("--property queues --op add", "it needs write, read"),
        ("--op sharded_to_interleaved --memory-layout interleaved", "memory layout"),
        ("--min-elements 100 --max-elements 10", "at least 100"),
        ("--layout row_major --dtype bfloat8_b", "need --layout tile"),
    ],
)
def test_a_choice_that_leaves_nothing_names_the_cause(tilecheck, words, cause):
    done = tilecheck("check", *words.split())
    assert done.returncode == 2
    assert cause in done.stderr
