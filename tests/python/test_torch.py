"""PyTorch as the outside check of the reference and its bounds."""

import sys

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


def test_an_exported_test_fails_on_a_wrong_op(tilecheck, monkeypatch):
    test = exported_test(tilecheck, tilecheck.case(X, NEG))
    monkeypatch.setattr(torch, "neg", torch.abs)
    with pytest.raises(AssertionError):
        test()
