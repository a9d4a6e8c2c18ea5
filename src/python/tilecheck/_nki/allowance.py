"""How far a kernel's output may be from the user's reference. docs/nki.md gives the rule."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tilecheck._nki.dtypes import FLOATS, DType
from tilecheck._nki.trace import MOVES, Call, Statement, Value, views_in

#: For the reference's own float32 arithmetic, and where it has other formulas for functions.
_FLOAT32_FLOOR, _FUNCTION_FLOOR = 2.0**-17, 2.0**-14
_FUNCTIONS = frozenset(
    (
        "exp",
        "log",
        "sin",
        "cos",
        "tanh",
        "erf",
        "sigmoid",
        "silu",
        "softplus",
        "gelu",
        "gelu_tanh",
        "arctan",
        "power",
    )
)
#: A reference that rounds in its own way may differ by this many times the kernel's scatter.
_SCATTERS = 6
#: Fewer elements say little of the scatter.
_SHORTEST_ROW = 32
#: A mask's fill is at least this large, and this many times all other elements.
_LEAST_FILL, _FILL_GAP = 1000, 64


class Arithmetic(NamedTuple):
    """Both are relative errors, and 0 for a kernel that only moves data."""

    floor: float
    #: Eight roundings of its narrowest float. A kernel that errs by more is imprecise.
    usual: float


def _functions_in(value: Value) -> Iterator[str]:
    if isinstance(value, Call):
        yield value.function
        for argument in value.arguments:
            yield from _functions_in(argument)


def arithmetic_of(statements: Sequence[Statement]) -> Arithmetic:
    floor = usual = 0.0
    for it in statements:
        dtypes = {view.dtype.name for view in views_in(it.dst, *it.src[:1])}
        if it.dst.dtype.name in FLOATS and (
            it.op not in MOVES or len(dtypes) > 1 or "accumulate" in it.keys
        ):
            has_function = any(
                name in _FUNCTIONS for each in it.src for name in _functions_in(each)
            )
            floor = max(floor, _FUNCTION_FLOOR if has_function else _FLOAT32_FLOOR)
            usual = max(usual, _FUNCTION_FLOOR, 2.0 ** (2 - FLOATS[it.dst.dtype.name][0]))
    return Arithmetic(floor, usual)


def _is_mask_fill(sizes: Any) -> Any:
    """A fill such as -1e30 says nothing of how large the other elements' errors may be."""
    largest = sizes.max(initial=0)
    is_top = sizes > largest / 2
    stands_apart = 0 < sizes.max(where=~is_top, initial=0) < largest / _FILL_GAP
    return is_top & (largest >= _LEAST_FILL and stands_apart)


def _finite_sizes(want: Any) -> Any:
    import numpy

    return numpy.where(numpy.isfinite(want), numpy.abs(want), 0)


def scale_of(want: Any) -> Any:
    """An error counts against the element plus a typical one, as a sum may cancel to near 0."""
    import numpy

    sizes = _finite_sizes(want)
    is_typical = numpy.isfinite(want) & ~_is_mask_fill(sizes)
    return sizes + sizes.sum(dtype=numpy.float64, where=is_typical) / max(is_typical.sum(), 1)


def for_rounding(got: Any, unrounded: Any, want: Any, dtype: DType) -> Any:
    """For each element, from what its roundings and those of its row have done to the kernel."""
    import numpy

    error = numpy.nan_to_num(numpy.abs(got.astype(float) - unrounded), nan=0, posinf=0)
    if dtype.name not in FLOATS:
        return numpy.where(error > 0, numpy.inf, 0)
    axis = -1 if got.shape[-1] >= _SHORTEST_ROW else None
    is_fill = _is_mask_fill(_finite_sizes(want))
    scatter = numpy.sqrt(numpy.mean(numpy.where(is_fill, 0, error) ** 2, axis, keepdims=True))
    ulp = numpy.ldexp(1.0, numpy.frexp(want)[1] - 1 - FLOATS[dtype.name][0]) * (want != 0)
    return error + _SCATTERS * scatter + numpy.where(scatter > 0, ulp, ulp / 2)
