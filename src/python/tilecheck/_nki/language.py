"""The calls of `nki.language` that compute or move data, for both dialects."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tilecheck._nki import instruction, isa_select, operators
from tilecheck._nki.assignment import in_sbuf, produce, reduce_over_loops
from tilecheck._nki.assignment import store as store_view
from tilecheck._nki.dtypes import BOOL, FLOAT32, as_dtype
from tilecheck._nki.errors import Invalid, here, not_modelled
from tilecheck._nki.expression import Expression, as_int
from tilecheck._nki.index import Variable
from tilecheck._nki.instruction import common_dtype, elementwise, free_axes, mask_on, move
from tilecheck._nki.tensor import (
    Tensor,
    applied,
    float_like,
    in_hbm,
    operand,
    result,
    tile,
    view_of,
)
from tilecheck._nki.trace import call, current
from tilecheck._nki.view import View

Api = Callable[..., Any]


def load(src: object, dtype: object = None, *, mask: object = None) -> Tensor:
    return result(move(in_hbm(src), mask, "load"), "loaded", dtype)


def load_transpose2d(src: object, dtype: object = None, *, mask: object = None) -> Tensor:
    view = _two_dims(in_hbm(src))
    swapped = view.masked(mask_on(mask, view.shape)).permuted([1, 0])
    return result(move(swapped, None, "load"), "loaded", dtype)


def store(dst: object, value: object, *, mask: object = None) -> None:
    is_on_chip = isinstance(value, Tensor) and view_of(value).on_chip
    store_view(in_hbm(dst), operand(value, as_it_is=is_on_chip), mask)


def copy(
    src: object = None, dtype: object = None, *, mask: object = None, x: object = None
) -> Tensor:
    return result(move(tile(x if src is None else src), mask), "copied", dtype)


def broadcast_to(
    src: object = None, shape: Any = (), dtype: object = None, x: object = None
) -> Tensor:
    given = Tensor(tile(x if src is None else src))
    spread = given.broadcast_to(shape)
    return given if spread.shape == given.shape and dtype is None else copy(spread, dtype)


def expand_dims(data: object, axis: int) -> Tensor:
    return Tensor(view_of(data)).expand_dims(axis)


def ds(start: Any, size: Any) -> slice:
    return slice(start, start + size)


def _two_dims(view: View) -> View:
    if len(view.shape) != 2:
        raise Invalid(f"expected two dims, not the shape {view.shape}")
    return view


def _transposed(view: View, mask: object = None) -> View:
    """By the tensor engine, which writes to PSUM."""
    swap = instruction.transpose(in_sbuf(_two_dims(view)), mask, ("psum",), None)
    return produce(swap, "transposed").masked(swap.mask)


def transpose(x: object, dtype: object = None, *, mask: object = None) -> Tensor:
    swapped = _transposed(tile(x), mask)
    if current().dialect == "current" and dtype is None:
        return Tensor(swapped)
    return result(move(swapped), "transposed", dtype)


def matmul(x: object, y: object, transpose_x: bool = False, *, mask: object = None) -> Tensor:
    stationary = in_sbuf(tile(x) if transpose_x else _transposed(tile(x)))
    return result(instruction.matmul(stationary, in_sbuf(tile(y)), mask), "product")


def where(
    condition: object, x: object, y: object, dtype: object = None, *, mask: object = None
) -> Tensor:
    operands = [operand(each) for each in (condition, x, y)]
    has_tile = any(isinstance(each, View) for each in operands[1:])
    natural = common_dtype(operands[1:]) if has_tile else FLOAT32
    choice = elementwise(lambda *values: call("where", *values), operands, mask, natural)
    return result(choice, "chosen", dtype)


def _result_of(name: str, operands: tuple[object, ...], dtype: object, mask: object) -> Tensor:
    built = applied(name, operands, mask)
    if built.dtype == BOOL and current().dialect == "current":
        built = replace(built, dtype=common_dtype([operand(each) for each in operands]))
    return result(built, name, dtype)


def _of_one(name: str) -> Api:
    def function(x: object, dtype: object = None, *, mask: object = None) -> Tensor:
        return _result_of(name, (x,), dtype, mask)

    return function


def _of_two(name: str) -> Api:
    def function(x: object, y: object, dtype: object = None, *, mask: object = None) -> Tensor:
        return _result_of(name, (x, y), dtype, mask)

    return function


def _reduction(name: str, fold: str) -> Api:
    def function(
        x: object,
        axis: object,
        dtype: object = None,
        keepdims: bool = False,
        *,
        mask: object = None,
    ) -> Tensor:
        view = tile(x)
        axes = free_axes(axis, view.shape)
        conditions = mask_on(mask, view.shape)
        total = instruction.reduction(
            fold, view, view.shape, axes, view.dtype, conditions, keepdims
        )
        return result(total, name, dtype)

    return function


def mean(
    x: object, axis: object, dtype: object = None, keepdims: bool = False, *, mask: object = None
) -> Tensor:
    view = tile(x)
    axes = free_axes(axis, view.shape)
    conditions = mask_on(mask, view.shape)
    if any(condition.lanes().keys() & axes for condition in conditions + view.mask):
        raise not_modelled("a mean under a mask on the axes that it reduces", "sum, and divide")
    total = instruction.reduction("add", view, view.shape, axes, FLOAT32, conditions, keepdims)
    count = view.size // math.prod(total.shape)
    sums = produce(total, "sum").masked(total.mask)
    share = elementwise(operators.BINARY["divide"], [sums, float(count)])
    return result(replace(share, dtype=float_like(view.dtype)), "mean", dtype)


def var(
    x: object, axis: object, dtype: object = None, keepdims: bool = False, *, mask: object = None
) -> Tensor:
    centre = mean(x, axis, FLOAT32, True, mask=mask)
    squares = CALLS["square"](CALLS["subtract"](x, centre, FLOAT32, mask=mask), mask=mask)
    natural = float_like(tile(x).dtype)
    keepdims = keepdims or current().dialect == "current"
    return mean(squares, axis, natural if dtype is None else dtype, keepdims, mask=mask)


def rms_norm(
    x: object,
    w: object,
    axis: object,
    n: int,
    epsilon: float = 1e-6,
    dtype: object = None,
    compute_dtype: object = None,
    *,
    mask: object = None,
) -> Tensor:
    inner = compute_dtype or FLOAT32
    total = CALLS["sum"](CALLS["square"](x, inner, mask=mask), axis, keepdims=True, mask=mask)
    scaled = CALLS["multiply"](x, CALLS["rsqrt"](total / n + epsilon), inner, mask=mask)
    return _result_of("multiply", (scaled, w), dtype or tile(x).dtype, mask)


def gather_flattened(data: object, indices: object, axis: int = 0, dtype: object = None) -> Tensor:
    return result(move(isa_select.gathered(tile(data), tile(indices))), "gathered", dtype)


def softmax(x: object, axis: object = -1, dtype: object = None, *, mask: object = None) -> Tensor:
    peak = CALLS["max"](x, axis, keepdims=True, mask=mask)
    powers = CALLS["exp"](CALLS["subtract"](x, peak, FLOAT32, mask=mask), mask=mask)
    total = CALLS["sum"](powers, axis, keepdims=True, mask=mask)
    shares = replace(applied("divide", (powers, total), mask), dtype=tile(x).dtype)
    return result(shares, "softmax", dtype)


def _loop_of(given: object) -> list[Variable]:
    """None for a number, which a `static_range` gives."""
    if not isinstance(given, Expression):
        as_int(given, "a loop variable")
        return []
    loops = given.index.variables()
    if len(loops) != 1 or loops[0] not in current().nest:
        raise Invalid(f"{given} is not the variable of a loop around this line")
    return loops


def loop_reduce(
    x: object, op: object, loop_indices: object, *, dtype: object = None, mask: object = None
) -> Tensor:
    view = tile(x)
    given = loop_indices if isinstance(loop_indices, list | tuple) else [loop_indices]
    loops = [loop for index in given for loop in _loop_of(index)]
    if len(loops) < len(given):
        raise not_modelled("loop_reduce over an unrolled loop", "use affine_range, or `+=`")
    kind = view.dtype if dtype is None else as_dtype(dtype)
    return Tensor(
        reduce_over_loops(view, operators.fold(op), loops, kind, mask_on(mask, view.shape))
    )


def device_print(*_given: object, **_named: object) -> None:
    current().notes[f"device_print prints nothing here (line {here().line})"] = None


_FOLDS = {"sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum"}
_NAMED: list[Api] = [load, load_transpose2d, store, copy, broadcast_to, expand_dims, transpose]
_NAMED += [matmul, where, mean, var, softmax, rms_norm, gather_flattened, loop_reduce, device_print]

CALLS: dict[str, Api] = {
    **{name: _of_one(name) for name in operators.UNARY},
    **{name: _of_two(name) for name in operators.BINARY},
    **{name: _reduction(name, fold) for name, fold in _FOLDS.items()},
    **{function.__name__: function for function in _NAMED},
}
