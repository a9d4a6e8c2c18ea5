"""PyTorch as the outside check of the reference and its bounds."""

import sys
from itertools import product

import pytest

from scripting import NEG, X

torch = pytest.importorskip("torch")
PYTHON = "--python", sys.executable


def exported_test(tilecheck, case):
    done = tilecheck("export", case, "--to", "torch", *PYTHON)
    assert done.returncode == 0, done.stderr
    module = {}
    exec(done.stdout, module)
    return next(value for name, value in module.items() if name.startswith("test_"))


def test_pytorch_agrees_with_the_reference(tilecheck):
    status, report = tilecheck.json(
        "check", "--backend", "torch", *PYTHON, "--cases", 1000, "--seed", 1
    )
    assert (status, report["findings"], report["refused"], report["cases"]) == (0, [], 0, 1000)


def test_pytorch_passes_the_regressions(tilecheck):
    done = tilecheck("replay", tilecheck.root / "corpus/regressions", "--backend", "torch", *PYTHON)
    assert done.returncode == 0, done.stdout


def test_exported_tests_pass(tilecheck):
    dtypes = "bfloat16,float32,int32,uint32,uint16,uint8"
    options = "--seed", 1, "--cases", 25, "--max-elements", 300, "--dtype", dtypes
    tilecheck("generate", *options, "--out", "cases")
    cases = list((tilecheck.folder / "cases").iterdir())
    assert len(cases) == 25
    for case in cases:
        exported_test(tilecheck, case)()


LATER_OPS = "cumsum embedding gather argmax topk split rms_norm min le sum where matmul"


@pytest.mark.parametrize("op", LATER_OPS.split())
def test_exported_tests_of_each_form_pass(tilecheck, op):
    options = "--op", op, "--dtype", "bfloat16,int32", "--max-elements", 200, "--max-steps", 2
    tilecheck("generate", "--seed", 1, "--cases", 5, *options, "--out", "cases")
    cases = list((tilecheck.folder / "cases").iterdir())
    assert len(cases) == 5
    for case in cases:
        exported_test(tilecheck, case)()


def test_an_exported_test_fails_on_a_wrong_op(tilecheck, monkeypatch):
    test = exported_test(tilecheck, tilecheck.case(X, NEG))
    monkeypatch.setattr(torch, "neg", torch.abs)
    with pytest.raises(AssertionError):
        test()


@pytest.mark.parametrize(
    ("fill", "dtype"),
    [
        *product(["random", "edges", "mask"], ["float32", "bfloat16", "int32", "uint16"]),
        ("sparse", "bfloat16"),
    ],
)
def test_an_exported_test_makes_the_same_data(tilecheck, fill, dtype):
    data = {"fill": fill, "seed": 2**63 + 5} | ({"period": 3} if fill == "sparse" else {})
    x = X | {"shape": [2, 9, 20], "dtype": dtype, "data": data}
    exported_test(
        tilecheck, tilecheck.case(x, {"op": "reshape", "in": ["x"], "out": "y", "shape": [-1]})
    )()
