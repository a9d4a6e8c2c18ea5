"""Searching a kernel's shapes and values, and comparing it with a reference."""

import importlib
import json
import shlex
import sys
import textwrap

import numpy as np
import pytest

from conftest import COMMAND, ROOT
from nki_checking import CURRENT, check, line_of, source, words

sys.path.insert(0, str(ROOT / "src/python"))
import tilecheck as package

PYTHON = "--python", sys.executable
REFERENCE = "--reference", "k.py:reference"

ROWS = """
    step = min(x.shape[0], 128)
    for start in range(0, x.shape[0] {}, step):
        rows = slice(start, min(start + step, x.shape[0]))
        nisa.dma_copy(out[rows], loaded(x[rows]))
    """
LOSES_THE_TAIL, COPIES = (source(ROWS.format(end), CURRENT) for end in ("- step + 1", ""))

SOFTMAX = """
    tile = loaded(x)
    {}
    tile = nl.exp(tile)  # exponential
    nl.store(out, nl.multiply(tile, nl.reciprocal(nl.sum(tile, 1))))
    """
SOFTMAX_REFERENCE = """
def reference(x):
    import numpy
    powers = numpy.exp(x - x.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)
"""
SUMS = """
    tile, sums = nl.load(x), nl.ndarray(x.shape, x.dtype)
    unused = nl.exp(tile)  # unused
    ones, carry, half = nl.ones(x.shape, nl.float32), nl.zeros((4, 1), nl.float32), x.shape[1] // 2
    for part in slice(0, half), slice(half, None):
        terms = tile[:, part]
        nisa.tensor_tensor_scan(sums[:, part], ones[:, part], terms, carry, nl.multiply, nl.add)
        nisa.tensor_copy(carry, sums[:, half - {}])  # carry
    nl.store(out, sums)
    """


def search(tilecheck, text, *arguments, options=()):
    return check(tilecheck, text, *arguments, options=[*options, "--no-save"])


def test_a_lost_tail_is_found_shrunk_saved_and_mended(tilecheck):
    status, report = check(tilecheck, LOSES_THE_TAIL, "MxN:float32,bfloat16")
    assert (status, report["arguments"]) == (1, ["129x1:float32"])
    assert report["findings"][0]["kind"] == "unwritten_output"
    assert tilecheck(*shlex.split(report["command"])[1:]).returncode == 1
    assert tilecheck.json("replay", report["saved"], *PYTHON)[1]["findings"] == report["findings"]
    tilecheck.write("k.py", COPIES)
    assert tilecheck("replay", report["saved"], *PYTHON, "--strict").returncode == 0
    assert search(tilecheck, COPIES, "MxN:float32", options=["--cases", 40])[1]["cases"] == 40


def test_shrinking_keeps_to_the_ranges(tilecheck):
    options = ["--dim", "M=100..1000:50", "--dim", "N=3..M"]
    _, report = search(tilecheck, LOSES_THE_TAIL, "Mx2*N:int8:1..3", options=options)
    assert report["arguments"] == ["150x6:int8:1..3"]


def test_shrink_makes_the_arguments_of_a_saved_call_smaller(tilecheck):
    check(tilecheck, LOSES_THE_TAIL, "300x40:float32", options=["--save", "a.json"])
    assert tilecheck.json("shrink", "a.json", *PYTHON)[1]["arguments"] == ["129x1:float32"]


CHOOSY = CURRENT + textwrap.dedent("""
    import enum

    class Mode(enum.Enum):
        PLAIN, DOUBLE = 0, 1

    class Gain(nl.NKIObject):
        factor: float = 1.0

    @nki.jit
    def kernel(x, count=1, mode=Mode.PLAIN, gain=Gain(), dtype=None, shape=None):
        assert x.shape[1] % 4 == 0, "whole words"  # asserts
        assert shape in (None, (x.shape[0], 2 * x.shape[1]))
        out = nl.ndarray(x.shape, dtype or x.dtype, buffer=nl.shared_hbm)
        factor = gain.factor * (2 if mode == Mode.DOUBLE and count < 3 else 1)
        nl.store(out, nl.multiply(nl.load(x), factor * [1, 1, 1, 1, 1, 1][count]))  # looks up
        return out

    def reference(x, count=1, mode=Mode.PLAIN, gain=Gain(), dtype=None, shape=None):
        return x * gain.factor * (1 + mode.value)

    @nki.jit
    def staged(x, buffer, engine, mode):
        assert buffer is nl.psum, "wants PSUM"
        out, t = nl.ndarray(x.shape, x.dtype, nl.shared_hbm), nl.load(x)
        between = nl.ndarray(x.shape, x.dtype, buffer)
        nisa.tensor_copy(between, t, engine=engine)
        nisa.tensor_copy(t, between, engine=engine)
        nisa.dma_copy(out, t, dge_mode=mode)
        return out
    """)


def test_an_assert_rejects_a_draw_and_is_counted(tilecheck):
    given = "MxN:float32", "shape=(M, 2*N)"
    status, report = search(tilecheck, CHOOSY, *given, options=["--dim=M=1..128", "--cases=30"])
    assert (status, report["cases"], report["unchecked"]) == (0, 30, 0)
    assert [
        (it["count"], f"k.py:{line_of(CHOOSY, 'asserts')}" in it["reason"])
        for it in report["refusals"]
    ] == [(report["rejected"], True)]
    done = tilecheck(*words("k.py:kernel", "8xN:float32", options=["--dim=N=1..99:2"]))
    assert (done.returncode, "whole words" in done.stderr) == (3, True)


def test_integers_names_and_grids_are_drawn(tilecheck):
    given = "8x8:float32", "0..5", "Mode.PLAIN|Mode.DOUBLE", "Gain(factor=0.5)"
    _, report = search(tilecheck, CHOOSY, *given, options=[*REFERENCE, "--grid=1..2"])
    assert report["arguments"] == ["8x8:float32", "3", "Mode.DOUBLE", "Gain(factor=0.5)"]
    assert "--grid 1 " in report["command"]


def test_an_exception_on_some_arguments_is_a_finding(tilecheck):
    _, report = search(tilecheck, CHOOSY, "8x8:float32", "0..50")
    finding = report["findings"][0]
    assert (finding["kind"], finding["line"]) == ("build_failure", line_of(CHOOSY, "looks up"))
    assert report["arguments"] == ["8x8:float32", "6"]


def test_a_draw_that_is_not_modelled_is_no_pass(tilecheck):
    text = source("if x.shape[1] > 8: nisa.rng(loaded(x))\nnl.store(out, loaded(x))", CURRENT)
    options = ["--dim=N=1..16", "--cases=20"]
    status, report = search(tilecheck, text, "4xN:float32", options=options)
    assert (status, report["unchecked"] > 0) == (0, True)
    assert search(tilecheck, text, "4xN:float32", options=[*options, "--strict"])[0] == 1


@pytest.mark.parametrize("options", [[], ["--cases", 60]])
def test_a_softmax_without_its_maximum_is_found_on_large_values(tilecheck, options):
    def result(shift, argument="16x32:float32"):
        text = source(SOFTMAX.format(shift), CURRENT) + SOFTMAX_REFERENCE
        return search(tilecheck, text, argument, options=[*REFERENCE, *options])

    status, report = result("pass")
    assert (status, report["arguments"]) == (1, ["16x32:float32:-100..100"])
    assert result("pass", "16x32:float32:-9..9")[0] == 0
    assert result("tile = nl.subtract(tile, nl.max(tile, 1))")[0] == 0


def test_a_lost_term_shows_in_bfloat16_with_the_lines_that_lost_it(tilecheck):
    def result(back, argument="4x3000:bfloat16"):
        text = source(SUMS.format(back), CURRENT) + "reference = lambda x: x.cumsum(1)\n"
        return text, *search(tilecheck, text, argument, options=REFERENCE)

    text, status, report = result(2)
    message = report["findings"][0]["message"]
    assert status == 1
    assert f"k.py:{line_of(text, 'carry')}: nisa.tensor_copy(carry" in message
    assert f"k.py:{line_of(text, 'unused')}:" not in message
    assert result(1)[1] == 0
    assert [result(back, "4x3000:bfloat16:exact")[1] for back in (1, 2)] == [0, 1]


DRIFTS = source(
    """
    total = nl.zeros(x.shape, nl.bfloat16)
    for _ in range(COUNT):
        nisa.tensor_tensor(total, total, loaded(x), nl.add)
    nl.store(out, total)
    """,
    CURRENT,
)


@pytest.mark.parametrize(
    ("count", "factor", "findings", "warnings"),
    [
        (8, 8, [], []),
        (8, 9, ["wrong_value"], []),
        (200, 200, [], ["imprecise"]),
        (1500, 1500, [], ["unjudged"]),
    ],
)
def test_the_allowance_follows_the_kernels_own_roundings(
    tilecheck, count, factor, findings, warnings
):
    text = DRIFTS.replace("COUNT", str(count)) + f"reference = lambda x: x * {factor}\n"
    _, report = search(tilecheck, text, "4x64:float32", options=[*REFERENCE, "--cases=1"])
    assert [[it["kind"] for it in report[key]] for key in ("findings", "warnings")] == [
        findings,
        warnings,
    ]


@pytest.mark.parametrize(("shift", "status"), [(0, 0), (0.01, 1)])
def test_a_reference_that_cancels_in_float32_gets_a_second_try(tilecheck, shift, status):
    text = source("nl.store(out, nl.add(loaded(x), 1))", CURRENT)
    text += f"reference = lambda x: x + 1e6 - 1e6 + 1 + {shift}\n"
    assert search(tilecheck, text, "4x64:float32", options=REFERENCE)[0] == status


@pytest.mark.parametrize(("masked", "status"), [(4, 0), (3, 1)])
def test_masked_elements_of_the_reference_are_left_open(tilecheck, masked, status):
    text = source("nl.store(out, loaded(x))", CURRENT) + textwrap.dedent(f"""
        def reference(x):
            import numpy
            x[:4] = 7
            return numpy.ma.array(x, mask=numpy.indices(x.shape)[0] < {masked})
        """)
    assert search(tilecheck, text, "8x8:float32", options=REFERENCE)[0] == status


ARGMAX = source(
    """
    tile = loaded(x)
    nl.store(out, nl.equal(tile, nl.max(tile, 1)))
    """,
    CURRENT,
)
OVERFLOWS = source("nl.store(out, nl.multiply(nl.multiply(nl.load(x), 1000), 0.001))", CURRENT)


@pytest.mark.parametrize(
    ("text", "dtype", "values"),
    [
        (
            ARGMAX + "import numpy\nreference = lambda x: numpy.eye(8)[x.argmax(1)]\n",
            "float32",
            "exact",
        ),
        (OVERFLOWS + "reference = lambda x: x\n", "float16", "-100..100"),
    ],
)
def test_values_that_are_unfair_to_a_kernel_count_only_if_the_user_gives_them(
    tilecheck, text, dtype, values
):
    status, report = search(tilecheck, text, f"8x8:{dtype}", options=[*REFERENCE, "--cases=40"])
    assert (status, 0 < report["unjudged"] < 20) == (0, True)
    assert search(tilecheck, text, f"8x8:{dtype}:{values}", options=REFERENCE)[0] == 1


@pytest.mark.parametrize(
    ("argument", "options", "cause"),
    [
        ("Mx8:float32", ["--dim=K=1..4"], "--dim K=1..4: no argument uses"),
        ("Mx8:float32", ["--dim=M=4..1"], "the range is empty"),
        ("Mx8:float32", ["--dim=m=1..4"], "expected a name in capitals"),
        ("Mx8:float32", ["--dim=M=1..4", "--dim=M=2"], "a dim is given once"),
        ("Mx*8:float32", [], "expected extents such as"),
        ("Mx8:float32,float", [], "expected a dtype"),
        ("8x8:float32:9..1", [], "the range of values is empty"),
        ("8x8:int8:0..200", [], "int8 does not hold"),
        ("8x8:float32:wide", [], "expected values such as"),
        ("Mode.TRIPLE", [], "Mode has no TRIPLE"),
        ("Mood.PLAIN", [], "have no Mood"),
        ("reference(1)", [], "only a dataclass"),
        ("Mode.__class__", [], "expected a tensor"),
    ],
)
def test_a_bad_pattern_names_its_cause(tilecheck, argument, options, cause):
    tilecheck.write("k.py", CHOOSY)
    done = tilecheck(*words("k.py:kernel", argument, options=options))
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


def test_a_case_file_cannot_name_a_function_of_a_library(tilecheck):
    call = {
        "kernel": f"{textwrap.__file__.replace('textwrap', 'os')}:makedirs",
        "arguments": ["'made'"],
    }
    tilecheck.write("a.json", json.dumps({"version": 1, "nki": call, "kernel": {"body": []}}))
    assert tilecheck("replay", "a.json", *PYTHON).returncode == 3
    assert not (tilecheck.folder / "made").exists()


@pytest.fixture
def kernels(tilecheck, monkeypatch):
    """The user's module, imported here with no SDK."""
    monkeypatch.setenv("TILECHECK", str(COMMAND))
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    monkeypatch.syspath_prepend(tilecheck.write("choosy.py", CHOOSY).parent)
    package.stand_in_for_nki()
    yield importlib.import_module("choosy")
    for name in [name for name in sys.modules if name.split(".")[0] in ("choosy", "nki")]:
        del sys.modules[name]


def test_check_nki_takes_python_values(kernels):
    x = np.arange(8.0).reshape(2, 4)
    options = {"mode": kernels.Mode.DOUBLE, "gain": kernels.Gain(3.0), "dtype": np.float16}
    report = package.check_nki(
        kernels.kernel, x, **options, shape=(2, 8), reference=kernels.reference
    )
    assert np.array_equal(report.outputs[0], 6 * x)


def test_check_nki_takes_nkis_own_constants(kernels):
    x = np.arange(8.0).reshape(2, 4)
    options = {"engine": kernels.nisa.engine.vector, "mode": kernels.nisa.dge_mode.none}
    report = package.check_nki(kernels.staged, x, kernels.nl.psum, **options)
    assert np.array_equal(report.outputs[0], x)
    with pytest.raises(ValueError, match="wants PSUM"):
        package.check_nki(kernels.staged, x, kernels.nl.sbuf, **options)


def test_check_nki_searches(kernels):
    options = {"dims": {"M": range(2, 100), "N": "4..64:4"}, "mode": kernels.Mode.DOUBLE}
    options |= {"reference": kernels.reference, "cases": 30}
    assert package.check_nki(kernels.kernel, "MxN:float32", range(3), **options).cases == 30
    with pytest.raises(
        AssertionError, match=r"it fails with '2x4:float32', '3', 'mode=Mode\.DOUBLE'"
    ):
        package.check_nki(kernels.kernel, "MxN:float32", range(6), **options)
    with pytest.raises(ZeroDivisionError):
        package.check_nki(kernels.kernel, "4x4:float32", reference=lambda x: 1 // 0)


@pytest.mark.parametrize(("dtype", "fill"), [("float32", -1e30), ("bfloat16", -30000)])
@pytest.mark.parametrize(("factor", "status"), [(0.3, 0), (0.33, 1)])
def test_a_masks_fill_hides_no_error_beside_it(tilecheck, dtype, fill, factor, status):
    body = f"t = nl.multiply(loaded(x), {factor})\nnisa.memset(t[:, 8:], {fill})\nnl.store(out, t)"
    text = source(body, CURRENT) + textwrap.dedent(f"""
        def reference(x):
            x = x * 0.3
            x[:, 8:] = {fill}
            return x
        """)
    assert search(tilecheck, text, f"4x64:{dtype}", options=REFERENCE)[0] == status


def test_a_saved_wrong_value_does_not_pass_without_its_reference(tilecheck):
    text = source("nl.store(out, loaded(x))", CURRENT) + "reference = lambda x: -x\n"
    _, report = check(tilecheck, text, "8x4:float32", options=[*REFERENCE, "--save=a.json"])
    (tilecheck.folder / "k.py").unlink()
    assert tilecheck("replay", report["saved"], *PYTHON).returncode == 3


def test_an_error_on_the_line_of_a_raise_is_no_refusal(tilecheck):
    body = "if 1 // (x.shape[0] // 8) > 9: raise ValueError('too small')\nnl.store(out, loaded(x))"
    assert (
        search(tilecheck, source(body, CURRENT), "Mx4:float32", options=["--dim=M=1..16"])[0] == 1
    )


def test_a_search_draws_the_scales_of_packed_floats(tilecheck):
    text = source("nisa.dma_copy(out, x)", CURRENT) + "reference = lambda x: x\n"
    options = [*REFERENCE, "--cases", 20]
    assert search(tilecheck, text, "Mx8:float8_e8m0fnu", options=options)[0] == 0
