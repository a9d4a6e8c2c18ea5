"""The instructions of `nki.isa`.

Those in SHARED differ between the dialects only in form: the legacy call returns the result, and
the current one takes `dst` first. The rest are written out for each.
"""

import inspect
import math
from collections.abc import Callable
from enum import Enum, IntEnum
from functools import reduce
from typing import Any

from tilecheck._nki import instruction, operators, statistics
from tilecheck._nki.assignment import masked_copy, write_to
from tilecheck._nki.dtypes import as_dtype
from tilecheck._nki.errors import Invalid, expected, not_modelled
from tilecheck._nki.expression import Expression, Shape, as_index, as_int
from tilecheck._nki.index import Index, lane
from tilecheck._nki.instruction import Instruction, Operand, as_tile, elementwise, mask_on
from tilecheck._nki.operators import binary
from tilecheck._nki.tensor import Tensor, as_shape, number, operand, result, tile, view_of
from tilecheck._nki.trace import Value, call, current
from tilecheck._nki.view import View

Api = Callable[..., Any]

Engine = Enum("Engine", "unknown tensor scalar gpsimd dma vector sync")
ReduceCommand = Enum("ReduceCommand", "idle reset reduce reset_reduce load_reduce")
DgeMode = Enum("DgeMode", "none swdge hwdge unknown")
OobMode = Enum("OobMode", "error skip")
PerfMode = Enum("PerfMode", "none double_row")

_VECTOR_TRANSPOSE_SIDE = 32
_STALE_PSUM = (
    "a first matmul has accumulate=True; the stale data that it meets in PSUM is shown as a memset"
)


class Version(IntEnum):
    gen2 = 2
    gen3 = 3
    gen4 = 4


def get_nc_version() -> Version:
    return Version.gen3 if current().arch == "neuroncore_v3" else Version.gen2


def _engine(given: object) -> str | None:
    if given is None or given is Engine.unknown:
        return None
    if not isinstance(given, Engine) or given is Engine.sync:
        raise expected("an engine that computes", given)
    return given.name


def _per_partition(given: object, data: View) -> Operand:
    value = operand(given)
    if not isinstance(value, View):
        return value
    column = value.reshaped((data.shape[0], 1))
    if column is None:
        raise Invalid(
            f"expected a number or a tile of shape {(data.shape[0], 1)}, not one of {value.shape}"
        )
    return column


def activation(
    op: object,
    data: object,
    bias: object = None,
    scale: object = 1.0,
    reduce_op: object = None,
    reduce_res: object = None,
    reduce_cmd: object = ReduceCommand.idle,
    *,
    mask: object = None,
) -> Instruction:
    function, view = operators.unary(op), tile(data)
    operands = [
        view,
        _per_partition(scale, view),
        _per_partition(0 if bias is None else bias, view),
    ]

    def formula(x: Value, factor: Value, shift: Value) -> Value:
        x = x if factor == 1 else call("multiply", x, factor)
        return function(x if bias is None else call("add", x, shift))

    each = elementwise(formula, operands, mask, view.buffer.dtype, "scalar")
    if reduce_cmd is ReduceCommand.idle and reduce_res is None:
        return each
    if reduce_cmd is not ReduceCommand.reset_reduce or reduce_res is None:
        raise not_modelled(
            "a sum that stays in the scalar engine's registers between calls",
            "only `reduce_cmd.reset_reduce` with `reduce_res` is",
        )
    fold = operators.fold(reduce_op)
    return instruction.with_reduction(formula, operands, each, fold, tile(reduce_res))


def activation_reduce(
    op: object,
    data: object,
    reduce_op: object,
    reduce_res: object,
    bias: object = None,
    scale: object = 1.0,
    *,
    mask: object = None,
) -> Instruction:
    command = ReduceCommand.reset_reduce
    return activation(op, data, bias, scale, reduce_op, reduce_res, command, mask=mask)


def reciprocal(data: object, *, mask: object = None) -> Instruction:
    return elementwise(operators.UNARY["reciprocal"], [tile(data)], mask, engine="vector")


def tensor_copy(src: object, engine: object = None, *, mask: object = None) -> Instruction:
    return instruction.move(tile(src), mask, engine=_engine(engine))


def tensor_tensor(
    data1: object, data2: object, op: object, engine: object = None, *, mask: object = None
) -> Instruction:
    operands = instruction.same_size(tile(data1), tile(data2))
    return elementwise(binary(op), operands, mask, engine=_engine(engine))


def _chain(first: operators.Formula, second: operators.Formula) -> operators.Formula:
    return lambda x, a, b: second(first(x, a), b)


def tensor_scalar(
    data: object,
    op0: object,
    operand0: object,
    reverse0: bool = False,
    op1: object = None,
    operand1: object = None,
    reverse1: bool = False,
    engine: object = None,
    *,
    mask: object = None,
) -> Instruction:
    view = tile(data)
    formula, operands = binary(op0, reverse0), [view, _per_partition(operand0, view)]
    if op1 is not None:
        formula = _chain(formula, binary(op1, reverse1))
        operands.append(_per_partition(operand1, view))
    return elementwise(formula, operands, mask, view.buffer.dtype, _engine(engine))


def scalar_tensor_tensor(
    data: object,
    op0: object,
    operand0: object,
    op1: object,
    operand1: object,
    reverse0: bool = False,
    reverse1: bool = False,
    *,
    mask: object = None,
) -> Instruction:
    view, other = instruction.same_size(tile(data), tile(operand1))
    formula = _chain(binary(op0, reverse0), binary(op1, reverse1))
    operands = [view, _per_partition(operand0, view), other]
    return elementwise(formula, operands, mask, instruction.common_dtype([view, other]))


def tensor_scalar_reduce(
    data: object,
    op0: object,
    operand0: object,
    reduce_op: object,
    reduce_res: object,
    reverse0: bool = False,
    reduce_cmd: object = ReduceCommand.reset_reduce,
    *,
    mask: object = None,
) -> Instruction:
    if reduce_cmd is not ReduceCommand.reset_reduce or reduce_res is None:
        raise not_modelled("a reduction that stays in the vector engine's registers between calls")
    view = tile(data)
    formula, operands = binary(op0, reverse0), [view, _per_partition(operand0, view)]
    each = elementwise(formula, operands, mask, view.buffer.dtype)
    fold = operators.fold(reduce_op)
    return instruction.with_reduction(formula, operands, each, fold, tile(reduce_res))


def tensor_reduce(
    op: object,
    data: object,
    axis: object,
    negate: bool = False,
    keepdims: bool = False,
    *,
    mask: object = None,
) -> Instruction:
    view, fold = tile(data), operators.fold(op)
    fold, value = instruction.negated(fold, view) if negate else (fold, view)
    axes, conditions = instruction.free_axes(axis, view.shape), mask_on(mask, view.shape)
    dtype = view.buffer.dtype
    return instruction.reduction(fold, value, view.shape, axes, dtype, conditions, keepdims)


def tensor_tensor_scan(
    data0: object,
    data1: object,
    initial: object,
    op0: object,
    op1: object,
    reverse0: bool = False,
    reverse1: bool = False,
    *,
    mask: object = None,
) -> Instruction:
    combine = [operators.binary_name(op0), operators.binary_name(op1)]
    for name, reverse in zip(combine, (reverse0, reverse1), strict=True):
        if reverse and name not in operators.FOLDS:
            raise not_modelled(f"a scan with the operands of `{name}` reversed")
    view = tile(data0)
    return instruction.scan(view, tile(data1), _per_partition(initial, view), combine, mask)


def bn_stats(data: object, *, mask: object = None) -> Instruction:
    return statistics.gather(tile(data), mask)


def bn_aggr(data: object, *, mask: object = None) -> Instruction:
    return statistics.aggregate(tile(data), mask)


def nc_transpose(data: object, engine: object = None, *, mask: object = None) -> Instruction:
    view, chosen = tile(data), _engine(engine)
    is_small = max(view.shape[0], view.size // view.shape[0]) <= _VECTOR_TRANSPOSE_SIDE
    if chosen == "vector" and not is_small:
        raise Invalid(f"the vector engine transposes at most 32 by 32, not {view.shape}")
    spaces = ("sbuf", "psum") if is_small and chosen != "tensor" else ("psum",)
    return instruction.transpose(view, mask, spaces, chosen)


def dma_transpose(
    src: object, axes: Any = None, dge_mode: object = None, *, mask: object = None
) -> Instruction:
    view = as_tile(view_of(src))
    order = {2: (1, 0), 3: (2, 1, 0), 4: (3, 1, 2, 0)}.get(len(view.shape))
    if order is None or (axes is not None and tuple(axes) != order):
        raise Invalid(
            "the axes must be (1, 0), (2, 1, 0) or (3, 1, 2, 0), to match the tile's rank"
        )
    swapped = view.masked(mask_on(mask, view.shape)).permuted(order)
    return instruction.move(swapped, None, "copy" if view.on_chip else "load", "dma")


def _product(stationary: View, moving: View, is_transpose: bool, mask: object) -> Instruction:
    """From NeuronCore-v3 on, a transpose moves the bits and multiplies nothing."""
    if is_transpose and get_nc_version() > Version.gen2:
        return instruction.transpose(stationary, mask, ("psum",), "tensor")
    return instruction.matmul(stationary, moving, mask)


def legacy_nc_matmul(
    stationary: object,
    moving: object,
    *,
    is_stationary_onezero: bool = False,
    is_moving_onezero: bool = False,
    is_transpose: bool = False,
    tile_position: object = (),
    tile_size: object = (),
    mask: object = None,
) -> Tensor:
    return result(_product(tile(stationary), tile(moving), is_transpose, mask), "product")


def current_nc_matmul(
    dst: object,
    stationary: object,
    moving: object,
    is_stationary_onezero: bool = False,
    is_moving_onezero: bool = False,
    is_transpose: bool = False,
    accumulate: bool | None = None,
    tile_position: object = (),
    tile_size: object = (),
    perf_mode: object = PerfMode.none,
    name: str | None = None,
) -> None:
    if perf_mode not in (PerfMode.none, None):
        raise not_modelled("`perf_mode` in nc_matmul")
    target, columns = tile(dst), tile(moving)
    if target.buffer.dtype != "float32" and not is_transpose:
        raise Invalid(f"a matmul writes float32, and dst holds {target.buffer.dtype}")
    columns = columns.reshaped((columns.shape[0], *target.shape[1:])) or columns
    product = _product(tile(stationary), columns, is_transpose, None)
    if is_transpose or not (accumulate is None or accumulate):
        write_to(target, product)
        return
    if accumulate and not target.buffer.is_written and "address" not in target.buffer.keys:
        # A loop kernel's matmul overwrites what is unwritten, so the stale data is spelled out.
        current().emit("memset", target, math.nan, at=target.buffer.source)
        current().notes[_STALE_PSUM] = None
    write_to(target, product, accumulate="add")


def _dma(dst: object, src: object, mask: object, oob_mode: object, accumulate: str | None) -> None:
    target, source = (as_tile(view_of(side), for_dma=True) for side in (dst, src))
    if oob_mode is not OobMode.error:
        raise not_modelled("`oob_mode.skip`")
    if "psum" in (target.buffer.space, source.buffer.space):
        raise Invalid("DMA cannot reach PSUM; go through SBUF with nisa.tensor_copy")
    if target.size != source.size and current().dialect == "current":
        raise Invalid(f"src has the shape {source.shape}, and dst has the shape {target.shape}")
    masked_copy(target, source, mask, engine="dma", accumulate=accumulate)


def legacy_dma_copy(
    *,
    dst: object,
    src: object,
    mask: object = None,
    dst_rmw_op: object = None,
    oob_mode: object = OobMode.error,
    dge_mode: object = None,
) -> None:
    _dma(dst, src, mask, oob_mode, None if dst_rmw_op is None else operators.fold(dst_rmw_op))


def current_dma_copy(
    dst: object,
    src: object,
    priority: object = None,
    oob_mode: object = OobMode.error,
    dge_mode: object = None,
    engine: object = None,
    name: str | None = None,
) -> None:
    _dma(dst, src, None, oob_mode, None)


def legacy_memset(
    shape: Any, value: object, dtype: object, *, mask: object = None, engine: object = None
) -> Tensor:
    return result(instruction.fill(as_shape(shape), number(value), as_dtype(dtype), mask), "filled")


def current_memset(dst: object, value: object, engine: object = None, name: str = "") -> None:
    current().emit("memset", tile(dst), number(value), engine=_engine(engine))


def legacy_iota(expr: object, dtype: object, *, mask: object = None) -> Tensor:
    given = expr if isinstance(expr, Expression) else Expression(as_index(expr))
    shape = (*given.shape, 1, 1)[: max(len(given.shape), 2)]
    return result(instruction.fill(shape, given.index, as_dtype(dtype), mask), "iota")


def _pattern(dst: View, pattern: Any, offset: int, channel_multiplier: int) -> tuple[Shape, Index]:
    shape = (dst.shape[0], *(as_int(count) for _, count in pattern))
    if math.prod(shape) != dst.size:
        raise Invalid(f"the pattern {pattern} does not fill a tile of shape {dst.shape}")
    steps = [channel_multiplier, *(step for step, _ in pattern)]
    return shape, sum((lane(k) * as_int(step) for k, step in enumerate(steps)), as_index(offset))


def current_iota(
    dst: object, pattern: Any, offset: int = 0, channel_multiplier: int = 0, name: str = ""
) -> None:
    target = tile(dst)
    shape, index = _pattern(target, pattern, offset, channel_multiplier)
    write_to(target, instruction.fill(shape, index, target.buffer.dtype))


def _selection(view: View, holds: Value, otherwise: object, mask: object = None) -> Instruction:
    other = number(otherwise)
    return elementwise(lambda x: call("where", holds, x, other), [view], mask)


def legacy_affine_select(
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
    return result(_selection(view, holds, on_false_value, mask), "selected", dtype)


def current_affine_select(
    dst: object,
    pattern: Any,
    channel_multiplier: int,
    on_true_tile: object,
    on_false_value: object,
    cmp_op: object = None,
    offset: int = 0,
    name: str = "",
) -> None:
    source = tile(on_true_tile)
    shape, index = _pattern(source, pattern, offset, channel_multiplier)
    holds = call("equal" if cmp_op is None else operators.binary_name(cmp_op), index, 0.0)
    view = view_of(Tensor(source).reshape(shape))
    write_to(tile(dst), _selection(view, holds, on_false_value))


def _signature(build: Api, first: list[str], last: str, without: str = "") -> inspect.Signature:
    parameter = inspect.Parameter
    own = [p for p in inspect.signature(build).parameters.values() if p.name != without]
    return inspect.Signature(
        [parameter(name, parameter.POSITIONAL_OR_KEYWORD) for name in first]
        + own
        + [parameter(last, parameter.KEYWORD_ONLY, default=None)]
    )


def _returning(build: Callable[..., Instruction]) -> Api:
    def function(*given: object, dtype: object = None, **named: object) -> Tensor:
        return result(build(*given, **named), build.__name__, dtype)

    function.__signature__ = _signature(build, [], "dtype")  # type: ignore[attr-defined]
    return function


def _writing(build: Callable[..., Instruction]) -> Api:
    def function(dst: object, *given: object, name: str = "", **named: object) -> None:
        built, target = build(*given, **named), tile(dst)
        if target.buffer.space not in built.spaces:
            raise Invalid(f"dst must be in {built.spaces[0].upper()}")
        write_to(target, built)

    function.__signature__ = _signature(build, ["dst"], "name", "mask")  # type: ignore[attr-defined]
    return function


SHARED: list[Callable[..., Instruction]] = [
    *(activation, activation_reduce, reciprocal, tensor_copy, tensor_tensor, tensor_scalar),
    *(scalar_tensor_tensor, tensor_scalar_reduce, tensor_reduce, tensor_tensor_scan),
    *(bn_stats, bn_aggr, nc_transpose, dma_transpose),
]

CALLS: dict[str, dict[str, Api]] = {
    "legacy": {
        **{build.__name__: _returning(build) for build in SHARED},
        "nc_matmul": legacy_nc_matmul,
        "dma_copy": legacy_dma_copy,
        "memset": legacy_memset,
        "iota": legacy_iota,
        "affine_select": legacy_affine_select,
        "get_nc_version": get_nc_version,
    },
    "current": {
        **{build.__name__: _writing(build) for build in SHARED},
        "nc_matmul": current_nc_matmul,
        "dma_copy": current_dma_copy,
        "memset": current_memset,
        "iota": current_iota,
        "affine_select": current_affine_select,
        "get_nc_version": get_nc_version,
    },
}
