"""Case files as Python writes them."""

import math

import numpy as np
import pytest

from scripting import NEG, X


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
def test_a_bare_special_value_gets_a_hint(tilecheck, value):
    done = tilecheck("replay", tilecheck.case(X | {"shape": [1], "data": {"values": [value]}}))
    assert done.returncode == 2
    assert 'write "nan", "inf" or "-inf"' in done.stderr


def test_a_bfloat16_array_is_read(tilecheck):
    # NumPy saves the bfloat16 of ml_dtypes as it does these raw pairs of bytes.
    np.save(tilecheck.folder / "x.npy", np.array([0x3FC0, 0xC000], "<u2").view("V2"))
    case = tilecheck.case(X | {"shape": [2], "dtype": "bfloat16", "data": {"npy": "x.npy"}})
    assert tilecheck("replay", case, "--dump", "dump").returncode == 0
    assert np.load(tilecheck.folder / "dump/x.npy").tolist() == [1.5, -2]


@pytest.mark.parametrize("step", [NEG | {"op": "linear"}, NEG | {"transpose_b": True}])
def test_no_spelling_is_suggested_when_none_is_near(tilecheck, step):
    done = tilecheck("replay", tilecheck.case(X, step))
    assert done.returncode == 2
    assert "unknown" in done.stderr and "did you mean" not in done.stderr


def test_a_case_has_the_firmware_of_the_release_that_it_names(tilecheck):
    memory = {"buffer_type": "l1", "memory_layout": "height_sharded", "grid": [[0, 0, 0, 0]]}
    full = X | {"shape": [1, 350_000], "memory": memory | {"shard_shape": [1, 350_000]}}
    for device, verdict in ({}, "pass"), ({"release": "0.81"}, "refused"):
        case = tilecheck.write("case.json", {"device": device, "steps": [full]})
        assert tilecheck.json("replay", case)[1]["verdict"] == verdict


def test_a_mistake_in_the_history_names_its_place(tilecheck):
    case = tilecheck.write("case.json", {"history": [{"steps": [NEG]}], "steps": [X]})
    assert "history[0]: steps[0] (neg)" in tilecheck("replay", case).stderr


def test_the_sparse_fill_is_as_documented(tilecheck):
    sparse = X | {"shape": [3, 5], "data": {"fill": "sparse", "period": 3, "seed": 1}}
    tilecheck("replay", tilecheck.case(sparse), "--dump", "dump")
    values = np.load(tilecheck.folder / "dump/x.npy")
    rows, columns = np.indices(values.shape)
    assert ((values != 0) == ((2 - rows + 4 - columns) % 3 == 0)).all()
    assert values[-1, -1] == 2 and set(np.abs(values).flat) == {0, 1, 2}
