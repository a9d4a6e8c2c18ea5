"""`check --from`, on the simulator and on a fake of TT-NN."""

import sys
from pathlib import Path

import pytest

from scripting import NEG, X, scripted
from trace_files import call, compute, master_file, placed, tensor

PYTHON = "--python", sys.executable
TILES = {"op": "input", "out": "x", "shape": [1, 1, 32, 64], "layout": "tile"}
SUM = {"op": "sum", "in": ["x"], "out": "y", "dim": 3}
FAULT = "--fault", "sum-includes-padding"


@pytest.fixture
def model(tilecheck):
    (tilecheck.folder / "calls").mkdir()
    tilecheck.case(TILES, SUM, name="calls/sum.json")
    tilecheck.case(X, NEG, name="calls/neg.json")
    return "check", "--from", "calls", "--seed", 1


def by_file(report):
    return {each["file"]: each for each in report["model"]}


def test_the_nearest_change_that_breaks_a_right_call_is_named(tilecheck, model):
    status, report = tilecheck.json(*model, *FAULT, "--out", "run")
    calls = by_file(report)
    assert (status, calls["sum.json"]["verdict"], calls["neg.json"]["verdict"]) == (
        1,
        "right",
        "right",
    )
    change = calls["sum.json"]["breaks"]["change"]
    assert change == "x [1, 1, 32, 64] to [1, 1, 32, 65]"
    assert "breaks" not in calls["neg.json"] and calls["neg.json"]["neighbours"] > 5
    assert f"BREAKS with {change}" in tilecheck(*model, *FAULT).stdout
    assert tilecheck("report", "run").returncode == 0
    assert change in (tilecheck.folder / "run/report.html").read_text()
    assert tilecheck(*model).returncode == 0


def test_a_call_that_is_wrong_as_it_stands_is_told_so(tilecheck, model):
    _, report = tilecheck.json(*model, *scripted("wrong"))
    calls = by_file(report)
    assert (calls["neg.json"]["verdict"], calls["neg.json"]["detail"]) == (
        "wrong",
        "wrong_value:neg",
    )
    assert calls["sum.json"]["verdict"] == "refused"


def test_shards_and_a_resumed_run_add_up_to_the_whole(tilecheck, model):
    words = *model, *FAULT, "--shrink-time", 0
    _, whole = tilecheck.json(*words, "--cases", 400, "--out", "whole")
    for shard in (1, 2):
        tilecheck(*words, "--cases", 400, "--shard", f"{shard}/2", "--out", shard)
    _, merged = tilecheck.json("merge", 1, 2, "--out", "both")
    tilecheck(*words, "--cases", 20, "--out", "twice")
    _, resumed = tilecheck.json(*words, "--cases", 400, "--out", "twice", "--resume")
    assert whole["model"] == resumed["model"]
    # Each shard makes up for the cases that it passes over, so the last few may be others.
    counts = [[call.pop("neighbours") for call in run["model"]] for run in (whole, merged)]
    assert (whole["model"], sum(counts[0])) == (merged["model"], sum(counts[1]))


def test_padding_and_idle_cores_are_pointed_out(tilecheck, model):
    tilecheck.case(TILES | {"shape": [64, 1, 64]}, NEG, name="calls/padded.json")
    memory = {"buffer_type": "l1", "memory_layout": "width_sharded", "shard_shape": [32, 32]}
    tilecheck.case(TILES | {"memory": memory | {"grid": [[0, 0, 7, 0]]}}, SUM, name="calls/i.json")
    calls = by_file(tilecheck.json(*model, "--cases", 4)[1])
    assert calls["padded.json"]["wasted_bytes"] == 2 * 64 * 31 * 64 * 2
    assert (calls["i.json"]["wasted_bytes"], calls["sum.json"]["wasted_bytes"]) == (6 * 2048, 0)
    assert "leaves 6 of 8 cores idle" in calls["i.json"]["waste"]


def test_a_slow_backend_gets_a_smaller_call_with_the_same_remainders(tilecheck, model):
    tilecheck.case(X | {"shape": [1027, 2053]}, NEG, name="calls/neg.json")
    _, report = tilecheck.json(*model, *scripted(), "--max-elements", 10000, "--cases", 2)
    sides = by_file(report)["neg.json"]["ran_as"].partition("[")[2].rstrip("]").split(",")
    height, width = map(int, sides)
    assert (height % 32, width % 32, height * width <= 10000) == (3, 5, True)


@pytest.mark.parametrize(("folder", "message"), [("none", "takes a folder"), (".", "no case")])
def test_a_folder_without_cases_is_refused(tilecheck, folder, message):
    done = tilecheck("check", "--from", folder)
    assert (done.returncode, message in done.stderr) == (2, True)


def import_calls(tilecheck, *calls):
    pytest.importorskip("torch")
    file = tilecheck.write("trace.json", master_file(*calls))
    status, report = tilecheck.json("import", file, "--out", "calls", *PYTHON)
    assert (status, report["skipped"]) == (0, [])


def test_the_simulator_runs_a_recorded_call_as_the_built_in_op(tilecheck):
    product = call("ttnn.matmul", tensor(32, 64), tensor(64, 32), compute_kernel_config=compute())
    import_calls(tilecheck, product)
    fault = "--fault", "matmul-includes-padding"
    _, report = tilecheck.json("check", "--from", "calls", *fault, *PYTHON)
    (entry,) = report["model"]
    assert (entry["verdict"], "built-in matmul" in entry["ran_as"]) == ("right", True)
    assert entry["breaks"]["change"] == "t0 [32, 64] to [32, 65], t1 [64, 32] to [65, 32]"


ROWS = tensor(32, 64)
LOFI = {"compute_kernel_config": compute("LoFi")}
COARSE_CALLS = [
    call("ttnn.matmul", ROWS, tensor(64, 32), **LOFI),
    call("ttnn.matmul", tensor(32, 2880), tensor(2880, 32), compute_kernel_config=compute()),
    call("ttnn.linear", ROWS, tensor(64, 32), activation="gelu"),
    call("ttnn.softmax", ROWS, -1, **LOFI),
    call("ttnn.sum", ROWS, -1, **LOFI),
    call("ttnn.tanh", ROWS, fast_and_approximate_mode=True, memory_config=placed()),
]


@pytest.mark.parametrize("mistake", ["", "zeros", "doubled", "one_element", "last_term"])
def test_a_wrong_answer_fails_however_coarse_the_configs(tilecheck, monkeypatch, mistake):
    import_calls(tilecheck, *COARSE_CALLS)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("fake_ttnn")))
    monkeypatch.setenv("MISTAKE", mistake)
    _, *lines = tilecheck.json("replay", "calls", "--backend", "ttnn", *PYTHON)
    outcomes = [(line["verdict"], line["warnings"]) for line in lines]
    assert outcomes == [("fail" if mistake else "pass", [])] * len(COARSE_CALLS)
