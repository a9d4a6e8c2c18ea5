"""`neuronxcc.nki.isa`, whose calls return their results."""

import inspect
from collections.abc import Callable
from functools import reduce
from typing import Any

from tilecheck._nki import instruction, isa, isa_dma, isa_select, operators
from tilecheck._nki.assignment import in_sbuf
from tilecheck._nki.dtypes import DTYPES, as_dtype
from tilecheck._nki.expression import Expression, as_index
from tilecheck._nki.instruction import Instruction, mask_on
from tilecheck._nki.tensor import Tensor, as_shape, number, result, tile
from tilecheck._nki.trace import Value, call, current

Api = Callable[..., Any]


def nc_matmul(
    stationary: object,
    moving: object,
    *,
    is_stationary_onezero: bool = False,
    is_moving_onezero: bool = False,
    is_transpose: bool = False,
    tile_position: object = (),
    tile_size: object = (),
    perf_mode: object = None,
    mask: object = None,
) -> Tensor:
    operands = in_sbuf(tile(stationary)), in_sbuf(tile(moving))
    return result(isa.product(*operands, is_transpose, perf_mode, mask), "product")


def dma_copy(
    *,
    dst: object,
    src: object,
    mask: object = None,
    dst_rmw_op: object = None,
    oob_mode: object = isa.OobMode.error,
    dge_mode: object = None,
) -> None:
    fold = None if dst_rmw_op is None else operators.fold(dst_rmw_op)
    isa_dma.transfer(dst, src, oob_mode, fold, mask)


def memset(
    shape: Any, value: object, dtype: object, *, mask: object = None, engine: object = None
) -> Tensor:
    return result(instruction.fill(as_shape(shape), number(value), as_dtype(dtype), mask), "filled")


def iota(expr: object, dtype: object, *, mask: object = None) -> Tensor:
    given = expr if isinstance(expr, Expression) else Expression(as_index(expr))
    shape = (*given.shape, 1, 1)[: max(len(given.shape), 2)]
    return result(instruction.fill(shape, given.index, as_dtype(dtype), mask), "iota")


def affine_select(
    pred: object,
    on_true_tile: object,
    on_false_value: object,
    *,
    mask: object = None,
    dtype: object = None,
) -> Tensor:
    view = tile(on_true_tile)
    tests = [call("greater_equal", condition, 0.0) for condition in mask_on(pred, view.shape)]
    holds: Value = reduce(lambda a, b: call("logical_and", a, b), tests) if tests else 1.0
    return result(isa.selection(view, holds, number(on_false_value), mask), "selected", dtype)


def _eight(src: object, dtype: object) -> Tensor:
    return Tensor(current().declare((tile(src).shape[0], 8), as_dtype(dtype), "sbuf", "eight"))


def max8(*, src: object, dtype: object = None) -> Tensor:
    isa_select.max8(dst := _eight(src, dtype or tile(src).dtype), src)
    return dst


def nc_find_index8(*, data: object, vals: object, dtype: object = DTYPES["uint32"]) -> Tensor:
    isa_select.nc_find_index8(dst := _eight(data, dtype), data, vals)
    return dst


def _returning(build: Callable[..., Instruction]) -> Api:
    def function(*given: object, dtype: object = None, **named: object) -> Tensor:
        return result(build(*given, **named), build.__name__, dtype)

    own = inspect.signature(build).parameters.values()
    dtype = inspect.Parameter("dtype", inspect.Parameter.KEYWORD_ONLY, default=None)
    function.__signature__ = inspect.Signature([*own, dtype])  # type: ignore[attr-defined]
    return function


_BUILT: list[Callable[..., Instruction]] = [
    *(isa.activation, isa.activation_reduce, isa.reciprocal, isa.tensor_copy, isa.tensor_tensor),
    *(isa.tensor_scalar, isa.scalar_tensor_tensor, isa.tensor_scalar_reduce, isa.tensor_reduce),
    *(isa.tensor_tensor_scan, isa.bn_stats, isa.bn_aggr, isa.nc_transpose, isa.dma_transpose),
]
_WRITTEN_OUT: list[Api] = [
    *(nc_matmul, dma_copy, memset, iota, affine_select, max8, nc_find_index8),
    *(isa_select.nc_stream_shuffle, isa_select.tensor_copy_predicated),
]

CALLS: dict[str, Api] = {build.__name__: _returning(build) for build in _BUILT} | {
    function.__name__: function for function in _WRITTEN_OUT
}
