"""These need TT-NN and a device. TILECHECK_TTNN_PYTHON names an interpreter that has both."""

import os
import subprocess

import pytest

PYTHON = os.environ.get("TILECHECK_TTNN_PYTHON")
pytestmark = pytest.mark.skipif(not PYTHON, reason="no TT-NN: TILECHECK_TTNN_PYTHON is not set")

TILES = {"op": "input", "out": "x", "shape": [1, 1, 64, 64], "layout": "tile"}
STEPS = [
    {"op": "transpose", "in": ["x"], "out": "y", "dim0": 2, "dim1": 3},
    {"op": "matmul", "in": ["x", "y"], "out": "z"},
]


def test_plain_ops_pass(tilecheck):
    case = tilecheck.case(TILES, *STEPS)
    status, line = tilecheck.json("replay", case, "--backend", "ttnn", "--python", PYTHON)
    assert (status, line["verdict"]) == (0, "pass")


def test_a_reproducer_agrees_with_the_harness(tilecheck):
    """Both fail on 0.59, and both pass on a release that has fixed the reshard."""
    case = tilecheck.root / "corpus/problems/reshard_80_bytes_to_dram.json"
    status, line = tilecheck.json("replay", case, "--backend", "ttnn", "--python", PYTHON)
    test = tilecheck.write("test_bug.py", tilecheck("export", case, "--to", "ttnn").stdout)
    done = subprocess.run([PYTHON, "-m", "pytest", test], cwd=tilecheck.folder, check=False)
    assert line["verdict"] in ("pass", "fail")
    assert done.returncode == status
