"""The `nki` command and `check_nki`, as their users meet them."""

import sys
import textwrap

import numpy as np
import pytest

from conftest import COMMAND, ROOT
from nki_checking import CURRENT, KERNELS, LEGACY, check, line_of, run, source, words

sys.path.insert(0, str(ROOT / "src/python"))
from tilecheck import check_nki

STAGING = KERNELS / "staging.py"
WEIGHTS = "256x128x2x2:float32"
DOUBLE = source("nl.store(out, nl.load(x) * 2)  # here")


@pytest.mark.parametrize(
    ("form", "warnings"),
    [
        ("hoisted", [("hoisted_buffer", "hoisted")]),
        ("inside", [("could_be_affine", "could be affine")]),
        ("direct", []),
    ],
)
def test_the_reported_kernel_passes_in_each_form(tilecheck, form, warnings):
    options = ["--reference", f"{STAGING}:reference"]
    status, report = tilecheck.json(*words(f"{STAGING}:{form}", WEIGHTS, options=options))
    assert (status, report["reference_error"], report["tolerance"]) == (0, 0, 0)
    assert [(warning["kind"], warning["line"]) for warning in report["warnings"]] == [
        (kind, line_of(STAGING.read_text(), mark)) for kind, mark in warnings
    ]


def test_the_hoisted_form_gets_its_fix_and_the_memory_table(tilecheck):
    text = tilecheck(*words(f"{STAGING}:hoisted", WEIGHTS)).stdout
    assert f"staging.py:{line_of(STAGING.read_text(), 'hoisted')}: warning" in text
    assert "declare staging inside the loop, which can then be an affine_range" in text
    assert any(line.split()[:2] == ["staging", "sbuf"] for line in text.splitlines())


def test_the_memory_table_has_one_row_for_an_unrolled_line(tilecheck):
    body = "for i in range(30): nisa.dma_copy(out[:, i], loaded(x[:, i]))"
    tilecheck.write("k.py", source(body, CURRENT))
    text = tilecheck(*words("k.py:kernel", "8x30:float32")).stdout
    assert (text.count("[8, 1]"), "tile and 29 like it" in text) == (1, True)


def test_a_saved_case_replays_and_shrinks(tilecheck):
    fault = ["--fault", "lost-loop-war"]
    options = [*fault, "--save", "case.json"]
    status, report = tilecheck.json(*words(f"{STAGING}:hoisted", WEIGHTS, options=options))
    assert status == 1
    assert tilecheck.json("replay", "case.json", *fault)[1]["findings"] == report["findings"]
    assert tilecheck("replay", "case.json").returncode == 0

    check(tilecheck, source("nl.store(out, nl.load(x[1:9]))"), "8x8:int8", options=["--save", "a"])
    assert tilecheck("shrink", "a", "-o", "b").returncode == 1
    assert tilecheck.json("replay", "b")[1]["findings"][0]["kind"] == "out_of_bounds"


def test_a_convolution_with_pooling_matches_numpy(tilecheck):
    file = KERNELS / "conv2d.py"
    given = words(f"{file}:fused_conv", "2x128x8x6:float32", "128x128x3x3:float32", "128:float32")
    status, report = tilecheck.json(*given, "--reference", f"{file}:reference")
    assert (status, report["warnings"]) == (0, [])
    assert 0 < report["reference_error"] < report["tolerance"]


@pytest.mark.parametrize(
    ("returned", "dtype", "options", "kind"),
    [
        ("2 * x", "float32", [], None),
        ("2.001 * x", "float32", [], "wrong_value"),
        ("2.001 * x", "float32", ["--tolerance", "1e-3"], None),
        ("2.001 * x", "bfloat16", [], None),
        ("2 * x + (x == x.max())", "bfloat16", [], "wrong_value"),
        ("2 * x + (x == x.max())", "int32", ["--tolerance", "1"], "wrong_value"),
        ("x * float('nan')", "float32", [], "wrong_value"),
        ("2 * x.T", "float32", [], "wrong_shape"),
        ("2 * x, x", "float32", [], "wrong_shape"),
    ],
)
def test_the_reference_decides(tilecheck, returned, dtype, options, kind):
    tilecheck.write("ref.py", f"def f(x):\n    return {returned}\n")
    options = [*options, "--reference", "ref.py:f"]
    status, report = check(tilecheck, DOUBLE, f"4x6:{dtype}", options=options)
    expected = [(kind, line_of(DOUBLE))] if kind else []
    assert [(finding["kind"], finding["line"]) for finding in report["findings"]] == expected
    assert status == len(expected)


@pytest.mark.parametrize("head", ["import torch\ndef f(x):", "def f(x):\n    import torch"])
def test_the_reference_may_be_pytorch(tilecheck, head):
    pytest.importorskip("torch")
    tilecheck.write("ref.py", head + "\n    return torch.add(x, x)\n")
    status, report = check(tilecheck, DOUBLE, "4x6:float32", options=["--reference", "ref.py:f"])
    assert (status, report["reference_error"]) == (0, 0)


def test_a_reference_that_means_two_things_is_not_guessed_at(tilecheck, monkeypatch):
    torch = pytest.importorskip("torch")
    copy = source("nl.store(out, nl.load(x))")
    for body, expected in ("x", 2), ("torch.as_tensor(x)", 1), ("numpy.asarray(x)", 0):
        tilecheck.write("r.py", f"import numpy, torch\nf = lambda x: {body}.transpose(0, 1)\n")
        assert check(tilecheck, copy, "4x4:float32", options=["--reference=r.py:f"])[0] == expected

    monkeypatch.setenv("TILECHECK", str(COMMAND))
    kernel, x = f"{tilecheck.folder}/k.py:kernel", torch.arange(16.0).reshape(4, 4)
    check_nki(kernel, x.numpy(), reference=lambda x: x.transpose(0, 1))
    with pytest.raises(AssertionError, match="in 12 of 16"):
        check_nki(kernel, x, reference=lambda x: x.transpose(0, 1))


def test_a_users_file_does_not_hide_a_module_of_pythons(tilecheck):
    for name in "copy", "random", "select", "json", "pickle":
        tilecheck.write(f"{name}.py", "raise SystemExit('hidden')\n")
    tilecheck.write("ref.py", "def f(x):\n    return x + x\n")
    assert check(tilecheck, DOUBLE, "4x6:float32", options=["--reference", "ref.py:f"])[0] == 0


def test_arguments_of_each_kind_and_an_update_in_place(tilecheck):
    given = np.arange(6.0).reshape(2, 3) + 1 / 3
    np.save(tilecheck.folder / "my data.npy", given)
    text = LEGACY + textwrap.dedent("""
        def kernel(x, y, scales, skipped=None, dtype=None):
            print("chatter")
            nl.store(y, nl.load(x, dtype=dtype) * scales[1] + nl.load(y))
        """)
    arguments = ["my data.npy:float16", "2x3:float32", "[-1, 4]", "dtype=float32"]
    (x, y), (out,) = run(tilecheck, text, *arguments)
    assert np.array_equal(x, given.astype(np.float16))
    assert np.array_equal(out, 4 * x + y)


def test_helpers_in_other_files_keep_their_own_lines(tilecheck):
    helper = "import neuronxcc.nki.language as nl\n\ndef get(x):\n    return nl.load(x[1:9])\n"
    tilecheck.write("helper.py", helper)
    header = LEGACY + "import torch_xla.core.xla_model as xm\nfrom helper import get\n"
    _, report = check(tilecheck, source("nl.store(out, get(x))", header), "8x8:float32")
    assert report["findings"][0]["source"] == "helper.py:4"
    assert sorted(path.name for path in tilecheck.folder.iterdir()) == ["helper.py", "k.py"]


def test_a_counter_that_cannot_advance_gets_a_note(tilecheck):
    text = source("""
        start, total = 0, nl.zeros((8, 4), nl.float32)
        for i in nl.sequential_range(2):  # here
            tile = nl.load(x[:, nl.ds(start, 4)])
            tile = tile * 2
            total += tile
            nl.store(out[:, nl.ds(start, 4)], total)
            start += 4
        """)
    _, report = check(tilecheck, text, "8x8:float32")
    assert report["findings"][0]["kind"] == "unwritten_output"
    (note,) = report["notes"]
    assert note.startswith("start is the same")
    assert f"line {line_of(text)}" in note


def test_the_arch_sets_the_capacity(tilecheck):
    text = source("nl.store(out, nl.sum(nl.ones((1, 50000), nl.float32), axis=1))")
    assert check(tilecheck, text, "1x1:float32")[1]["findings"][0]["kind"] == "capacity"
    assert check(tilecheck, text, "1x1:float32", options=["--arch", "trn2"])[0] == 0


def test_the_current_dialect_is_for_trn2_unless_the_environment_says_otherwise(
    tilecheck, monkeypatch
):
    def capacity(*options):
        report = check(
            tilecheck, source("nl.store(out, loaded(x))", CURRENT), "1x1:float32", options=options
        )[1]
        return report["memory"]["sbuf"]["capacity_bytes"] // 1024

    assert capacity() == 224
    monkeypatch.setenv("NEURON_PLATFORM_TARGET_OVERRIDE", "trn3")
    assert (capacity(), capacity("--arch", "trn1")) == (256, 192)


LOOP = "for i in nl.affine_range(2):\n    "
STOPS = [
    (2, "tile = = 3  # here", "syntax error"),
    (2, "assert x.shape[0] == 3, 'three rows'  # here", "AssertionError: three rows"),
    (2, "raise SystemExit(0)  # here", "SystemExit"),
    (2, "nl.load()  # here", "nl.load: missing a required argument"),
    (2, "nl.exp(x)  # here", "load it first"),
    (2, "nl.load(x) + nl.load(x[:, :3])  # here", "(8, 8) and (8, 3) do not broadcast"),
    (2, "nl.load(x[:, 0:1])[...] = nl.load(x[0:1]) + nl.load(x)  # here", "does not fit"),
    (2, "nl.zeros((1, 513), nl.int32, ncc.psum.mod_alloc(base_bank=0))  # here", "one bank"),
    (2, "nl.program_id(0)  # here", "--grid"),
    (2, LOOP + "tile = nl.load(x)\nnl.store(out, tile)  # here", "Declare it before the loop"),
    (2, LOOP + "if i: tile = nl.load(x)\n    nl.store(out, tile)  # here", "before the `if`"),
    (3, "nisa.dropout(nl.load(x), 0.5)  # here", "does not model neuronxcc.nki.isa.dropout"),
    (3, "try: nl.rand((8, 8))  # here\nexcept: pass", "language.rand"),
    (3, "nl.loadd(x)  # here", "did you mean `load`?"),
    (3, "nl.load(x, cache=True)  # here", "the option `cache` of nl.load"),
    (3, "nl.load(x).indirect(x)  # here", "`.indirect`"),
    (2, "nl.load(x[:, :3]).view(nl.int8)[:, 1:].view(nl.int32)  # here", "whole elements"),
    (2, "nl.load(x) << 1  # here", "takes integers"),
    (3, "if nl.load(x[0, 0]): pass  # here", "depend on a tensor's values"),
    (3, "nisa.activation(nl.prelu, nl.load(x))  # here", "prelu"),
    (3, LOOP + "nl.load(x[[1, 0][i]])  # here", "static_range"),
    (3, "for i in nl.affine_range(2):  # here\n    break", "leaving"),
    (3, "import no_such_module  # here", "needs the module no_such_module"),
]


@pytest.mark.parametrize(
    ("view", "status"),
    [("out.reshape((1, 64))", 0), ("out[:4]", 3), ("out[::-1]", 3), ("out.permute((1, 0))", 3)],
)
def test_an_output_is_a_whole_tensor_in_its_own_order(tilecheck, view, status):
    tilecheck.write("k.py", source(f"nisa.dma_copy(out, loaded(x))\nout = {view}", CURRENT))
    done = tilecheck(*words("k.py:kernel", "8x8:float32"))
    assert (done.returncode, "returning part" in done.stderr) == (status, status == 3)


@pytest.mark.parametrize(("status", "body", "cause"), STOPS)
def test_a_kernel_that_cannot_be_traced_gets_a_plain_message(tilecheck, status, body, cause):
    text = source(body + "\nnl.store(out, nl.load(x))")
    tilecheck.write("k.py", text)
    done = tilecheck(*words("k.py:kernel", "8x8:float32"))
    assert (done.returncode, done.stdout) == (status, "")
    assert done.stderr.startswith(f"tilecheck: k.py:{line_of(text)}: ")
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("verdict", "call"),
    [
        ("invalid", "nl.load(x, mask=True)"),
        ("invalid", "nl.mgrid[0:8, 0:8]"),
        ("invalid", "nl.load(x[0:0])"),
        (
            "invalid",
            "nisa.nc_matmul(nl.zeros(x.shape, nl.bfloat16, nl.psum), loaded(x), loaded(x))",
        ),
    ],
)
def test_the_current_dialect_has_rules_of_its_own(tilecheck, verdict, call):
    text = source(f"{call}  # here", CURRENT)
    _, report = check(tilecheck, text, "8x8:float32")
    assert (report["verdict"], report["line"]) == (verdict, line_of(text))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (words("k.py:kernel"), "kernel(x) cannot be called with 0 --arg"),
        (words("k.py:kernel", "8:int8", "3"), "kernel(x) cannot be called with 2 --arg"),
        (words("k.py:kernal", "8:int8"), "k.py has no function kernal; did you mean kernel?"),
        (words("k.py", "8:int8"), "FILE.py:FUNCTION; it has kernel"),
        (words("none.py:kernel"), "none.py: there is no such file"),
        (words("k.py:kernel", "8x8"), "--arg 8x8: expected a tensor such as"),
        (words("k.py:kernel", "8x8:float"), "--arg 8x8:float: expected a dtype"),
        (words("k.py:kernel", "0x8:int8"), "--arg 0x8:int8: a tensor has 1 to"),
        (words("k.py:kernel", "none.npy"), "--arg none.npy: cannot read it"),
        (words("k.py:kernel", "8:int8", options=["--grid", "0"]), "--grid 0: expected positive"),
        (words("k.py:kernel", "8:int8", options=["--reference", "k.py:f"]), "no function f"),
        (words("k.py:kernel", "8:int8", options=["--save", "k.py"]), "k.py exists"),
    ],
)
def test_bad_usage_names_its_cause(tilecheck, given, cause):
    file = tilecheck.write("k.py", DOUBLE)
    done = tilecheck(*given)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert file.read_text() == DOUBLE


def test_only_the_reference_needs_numpy(tilecheck):
    python = tilecheck.write("bare", f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    python.chmod(0o755)
    tilecheck.write("k.py", DOUBLE + "def f(x):\n    return 2 * x\n")
    given = ["nki", "k.py:kernel", "--arg", "4x4:float32", "--python", python]
    assert tilecheck(*given).returncode == 0
    done = tilecheck(*given, "--reference", "k.py:f")
    assert (done.returncode, "needs the module numpy" in done.stderr) == (3, True)


def test_a_process_that_dies_is_no_pass(tilecheck):
    status, report = check(tilecheck, source("import os; os._exit(0)"), "8x8:float32")
    assert (status, report["verdict"]) == (3, "error")


def test_check_nki(tilecheck, monkeypatch):
    monkeypatch.setenv("TILECHECK", str(COMMAND))
    kernel = f"{tilecheck.write('k.py', DOUBLE)}:kernel"
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    report = check_nki(kernel, x, reference=lambda x: x + x)
    assert np.array_equal(report.outputs[0], 2 * x)
    assert report.memory["sbuf"]["peak_bytes"] > 0
    assert "neuronxcc" not in sys.modules
    with pytest.raises(AssertionError, match="differs from the reference in 11 of 12"):
        check_nki(kernel, x, reference=lambda x: x)
    with pytest.raises(AssertionError, match=rf"k\.py:{line_of(DOUBLE)}: tile_limit"):
        check_nki(kernel, "200x4:float32")
    with pytest.raises(AssertionError, match="broken_promise"):
        check_nki(kernel, x, grid=2)
    with pytest.raises(ValueError, match="cannot be called with 2"):
        check_nki(kernel, x, 3)
