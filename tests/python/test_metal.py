"""Real kernels, on the `ttnn` wheel. TILECHECK_METAL_PYTHON names an interpreter that has it."""

import json
import os
import shutil
import subprocess
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

from conftest import COMMAND, ROOT

PYTHON = os.environ.get("TILECHECK_METAL_PYTHON")
pytestmark = pytest.mark.skipif(not PYTHON, reason="no TT-NN: TILECHECK_METAL_PYTHON is not set")

BACKEND = ("--backend", "metal", "--python", PYTHON)
ONE_SHAPE = (PYTHON, "-m", "pytest", "-q", "test_copy_pages.py::test_one_shape")
OPEN = """
import torch, ttnn
device = ttnn.open_device(device_id=0)
x = torch.arange(64 * 96).reshape(1, 1, 64, 96).to(torch.bfloat16)
rows = ttnn.from_torch(x, device=device)
tiles = ttnn.from_torch(x, layout=ttnn.TILE_LAYOUT, device=device)
"""
MOVES = """
assert torch.equal(ttnn.to_torch(ttnn.concat([rows, rows], 3)), torch.cat([x, x], 3))
assert torch.equal(ttnn.to_torch(ttnn.to_layout(rows, ttnn.TILE_LAYOUT)), x)
assert torch.equal(ttnn.to_torch(ttnn.to_layout(tiles, ttnn.ROW_MAJOR_LAYOUT)), x)
assert torch.equal(ttnn.to_torch(ttnn.transpose(tiles, 2, 3)), x.transpose(2, 3))
ttnn.matmul(tiles, ttnn.transpose(tiles, 2, 3), core_grid=ttnn.CoreGrid(y=2, x=2))
"""


@pytest.fixture
def example(tilecheck, monkeypatch):
    """Copies the example of docs/metal.md, with a piece of its kernel replaced."""
    monkeypatch.setenv("TILECHECK", str(COMMAND))

    def copy(right="", wrong=""):
        shutil.copy(ROOT / "docs/examples/test_copy_pages.py", tilecheck.folder)
        kernel = (ROOT / "docs/examples/copy_pages.cpp").read_text()
        assert right in kernel
        return tilecheck.write("copy_pages.cpp", kernel.replace(right, wrong))

    return copy


def metal(tilecheck, *words):
    done = tilecheck("metal", "--json", "--seed=1", *words)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


@pytest.mark.parametrize("arch", ["wormhole_b0", "blackhole"])
def test_real_ops_move_real_data_with_no_alarm(tilecheck, arch):
    status, report = metal(tilecheck, "--arch", arch, "--", PYTHON, "-c", OPEN + MOVES)
    assert (status, report["command_status"]) == (0, 0)
    assert (report["findings"], report["unchecked"]) == ([], [])
    assert report["launches"] == 6
    assert any("/matmul/" in kernel for kernel in report["kernels"])


def test_the_example_passes_and_its_installation_is_left_alone(tilecheck, example):
    code = "import importlib.util; print(importlib.util.find_spec('ttnn').origin)"
    package = Path(subprocess.check_output([PYTHON, "-c", code], text=True)).parent

    def files():
        paths = (path for path in package.rglob("*") if "__pycache__" not in path.parts)
        return {path: path.stat().st_mtime for path in paths if path.is_file()}

    before, kernel = files(), example()
    status, report = metal(tilecheck, "--", PYTHON, "-m", "pytest", "test_copy_pages.py")
    assert (status, report["command_status"], report["findings"]) == (0, 0, [])
    assert str(kernel) in report["kernels"]
    assert files() == before


@pytest.mark.parametrize(
    ("right", "wrong", "signature", "lines"),
    [
        ("noc_async_read_barrier();", "", "missing_barrier:copy_pages.cpp:read", [16, 18]),
        ("noc_async_write_barrier();", "", "missing_barrier:copy_pages.cpp:write_at_end", [18]),
        ("page = first", "page = first / 2", "race:copy_pages.cpp:writes", [18, 18]),
        ("page < end", "page < end + end / 16", "out_of_bounds:copy_pages.cpp:write", [18]),
        ("noc_async_write_barrier()", "cb_wait_front(0, 1)", "deadlock:copy_pages.cpp:wait", [21]),
    ],
)
def test_a_mistake_is_named_at_its_line(tilecheck, example, right, wrong, signature, lines):
    kernel = example(right, wrong)
    status, report = metal(tilecheck, "--", *ONE_SHAPE)
    finding = report["findings"][0]
    assert (status, finding["signature"]) == (1, signature)
    sources = [finding[key] for key in ("source", "other_source") if key in finding]
    assert sources == [f"{kernel}:{line}" for line in lines]
    assert finding["test"] == ONE_SHAPE[-1]


def test_an_edit_is_built_again_and_the_reports_say_what_the_docs_show(tilecheck, example):
    example()
    assert tilecheck("metal", "--", *ONE_SHAPE).returncode == 0
    example("noc_async_writes_flushed();")
    done = tilecheck("metal", "--seed=1", "--out=out", "--junit=report.xml", "--", *ONE_SHAPE)
    assert done.returncode == 1
    shown = (ROOT / "docs/metal.md").read_text().split("\nFAIL ")[1].splitlines()[:3]
    assert all(line.removesuffix("...") in done.stdout for line in shown), done.stdout
    assert len(ET.parse(tilecheck.folder / "report.xml").findall(".//failure")) == 2
    _, report = metal(tilecheck, "--known=out/metal.json", "--", *ONE_SHAPE)
    assert (len(report["findings"]), len(report["known"])) == (0, 1)
    for entry, excused in (
        ({"signature": "missing_barrier:*"}, 1),
        ({"signature": report["known"][0]["signature"], "needs": {"empty": "yes"}}, 0),
    ):
        known = tilecheck.write("known.json", {"known": [entry]})
        assert len(metal(tilecheck, "--known", known, "--", *ONE_SHAPE)[1]["known"]) == excused


def test_a_kernel_that_does_not_build_is_unchecked(tilecheck, example):
    kernel = example("noc_async_writes_flushed", "no_such_call")
    status, report = metal(tilecheck, "--", *ONE_SHAPE)
    assert (status, report["kernels"]) == (3, [])
    assert report["unchecked"][0]["source"] == str(kernel)
    assert "no_such_call" in report["unchecked"][0]["reason"]


def test_only_arithmetic_excuses_a_failed_assertion(tilecheck):
    script = OPEN + "assert torch.equal(ttnn.to_torch(ttnn.{}(tiles)), -x)"
    status, report = metal(tilecheck, "--", PYTHON, "-c", script.format("neg"))
    assert (status, report["command_status"]) == (0, 1)
    assert "cannot hold here" in report["warnings"][0]["message"]
    status, report = metal(tilecheck, "--", PYTHON, "-c", script.format("clone"))
    assert (status, report["command_status"], report["warnings"]) == (1, 1, [])


def test_a_declared_op_is_searched_shrunk_and_replayed(tilecheck, example):
    example("noc_async_writes_flushed();")
    words = ["--ops=test_copy_pages.py", *BACKEND]
    status, report = tilecheck.json("check", *words, "--seed=1", "--cases=5", "--shrink-time=10")
    [finding] = report["findings"]
    assert (status, finding["signature"]) == (1, "missing_barrier:copy_pages.cpp:flush")
    assert "tilecheck metal -- pytest" in finding["reproducer"]
    assert [Path(kernel["source"]).name for kernel in report["coverage"]["kernel_lines"]].count(
        "copy_pages.cpp"
    ) == 1
    assert tilecheck("replay", finding["file"], *words).returncode == 1
    example()
    assert tilecheck("replay", finding["file"], *words).returncode == 0


@pytest.mark.parametrize(
    ("right", "wrong", "kind"),
    [
        ("source.get_noc_addr(page)", "source.get_noc_addr(first)", "wrong_value"),
        ("page < end", "page + 1 < end", "uninitialised"),
        ("slot, page_bytes", "slot, page_bytes - 32", "uninitialised"),
    ],
)
def test_the_backend_judges_values_and_garbage(tilecheck, example, right, wrong, kind):
    example(right, wrong)
    case = tilecheck.case(
        {"op": "input", "out": "x", "shape": [8, 64]}, {"op": "my_copy", "in": ["x"], "out": "y"}
    )
    status, line = tilecheck.json("replay", case, "--ops=test_copy_pages.py", *BACKEND)
    assert (status, line["findings"][0]["kind"]) == (1, kind)


@pytest.mark.parametrize("dtype", ["bfloat16", "bfloat8_b", "bfloat4_b"])
def test_arithmetic_is_unjudged(tilecheck, dtype):
    case = tilecheck.case(
        {"op": "input", "out": "x", "shape": [20, 40], "layout": "tile", "dtype": dtype},
        {"op": "neg", "in": ["x"], "out": "y"},
    )
    status, line = tilecheck.json("replay", case, *BACKEND)
    assert (status, line["findings"]) == (0, [])
    assert [warning["kind"] for warning in line["warnings"]] == ["unjudged"]


def test_fuzzing_keeps_the_cases_that_take_new_branches(tilecheck, example):
    example()
    words = ["fuzz", "--ops=test_copy_pages.py", *BACKEND, "--seed=1", "--cases=6", "--out=out"]
    status, report = tilecheck.json(*words)
    assert (status, report["cases"]) == (0, 6)
    assert report["coverage"]["edges"] > 10
    assert list((tilecheck.folder / "out/.corpus/cases-metal").iterdir())
    example("noc_async_writes_flushed();")
    status, report = tilecheck.json(*words, "--shrink-time=0")
    [finding] = report["findings"]
    assert (status, finding["signature"]) == (1, "missing_barrier:copy_pages.cpp:flush")


MODEL = """
import tilecheck
rows_of = ttnn.ShardSpec(ttnn.num_cores_to_corerangeset(2, ttnn.CoreCoord(8, 8)), [32, 96],
    ttnn.ShardOrientation.ROW_MAJOR)
heights = ttnn.MemoryConfig(ttnn.TensorMemoryLayout.HEIGHT_SHARDED, ttnn.BufferType.L1, rows_of)
def model():
    ttnn.to_memory_config(tiles, heights)
    ttnn.matmul(tiles, ttnn.transpose(tiles, 2, 3), core_grid=ttnn.CoreGrid(y=2, x=2))
with tilecheck.record("recorded"):
    model()
ttnn.graph.begin_graph_capture(ttnn.graph.RunMode.NORMAL)
model()
ttnn.graph.end_graph_capture_to_file("capture.json")
"""


def test_a_recording_that_cannot_be_imported_is_kept(tilecheck, monkeypatch):
    monkeypatch.setenv("TILECHECK", shutil.which("false"))
    monkeypatch.setenv("TMPDIR", str(tilecheck.folder))
    done = tilecheck("metal", "--", PYTHON, "-c", OPEN + MODEL)
    kept = done.stderr.partition("is kept for `tilecheck import`: ")[2].splitlines()[0]
    assert "wrote 3 cases" in tilecheck("import", kept, "--out=calls", "--python", PYTHON).stdout


def test_a_model_that_is_recorded_or_captured_gives_the_same_calls(tilecheck, monkeypatch):
    monkeypatch.setenv("TILECHECK", str(COMMAND))
    status, report = metal(tilecheck, "--", PYTHON, "-c", OPEN + MODEL)
    assert (status, report["command_status"]) == (0, 0)
    assert tilecheck("import", "capture.json", "--out=captured", "--python", PYTHON).returncode == 0

    def last_steps(folder):
        files = sorted((tilecheck.folder / folder).iterdir())
        return [json.loads(file.read_text())["steps"][-1] for file in files]

    steps = last_steps("recorded")
    assert [step["op"] for step in steps] == [
        "to_memory_config",
        "transpose",
        "ttnn.matmul-recorded",
    ]
    assert steps == last_steps("captured")
    status, report = tilecheck.json("check", "--from", "recorded", "--cases", 6, *BACKEND)
    verdicts = [each["verdict"] for each in report["model"]]
    assert (status, verdicts) == (0, ["right", "right", "sanitized"])
