"""The instructions of `nki.isa` that compute. Each takes `dst` first, and keeps to `rules`."""

import inspect
import math
from collections.abc import Callable
from typing import Any

from tilecheck._nki import instruction, isa, operators, rules
from tilecheck._nki.accumulators import (
    IDENTITIES,
    Folding,
    ReduceCommand,
    register_of,
    with_folding,
)
from tilecheck._nki.assignment import write_to
from tilecheck._nki.chips import Version
from tilecheck._nki.dtypes import FLOAT32
from tilecheck._nki.errors import Invalid, not_modelled
from tilecheck._nki.expression import Shape, as_index, as_int
from tilecheck._nki.index import ZERO, Index, lane, lanes
from tilecheck._nki.instruction import Instruction, as_rows, elementwise, shaped
from tilecheck._nki.isa import PerfMode, optional_tile, per_partition
from tilecheck._nki.tensor import number, tile
from tilecheck._nki.trace import Value, call, current
from tilecheck._nki.view import View

Api = Callable[..., Any]


def _check_activation(op: object, *_given: object, **_named: object) -> None:
    rules.activation_function(op)


def _check_tensor_tensor(data1: object, data2: object, op: object, engine: object = None) -> None:
    rules.paired(tile(data1), tile(data2))
    rules.alu_operators(op)
    rules.engine_among(isa.engine_name(engine), "vector", "gpsimd")


def _check_tensor_scalar(
    data: object,
    op0: object,
    operand0: object,
    reverse0: object = None,
    op1: object = None,
    *_given: object,
    **_named: object,
) -> None:
    rules.alu_operators(op0, op1)


def _check_scalar_tensor_tensor(
    data: object,
    op0: object,
    operand0: object,
    op1: object,
    operand1: object,
    *_given: object,
    **_named: object,
) -> None:
    rules.paired(tile(data), tile(operand1))
    rules.alu_operators(op0, op1)


def _check_reduce(
    op: object, data: object, axis: object, *_given: object, **_named: object
) -> None:
    rules.trailing_axes(instruction.free_axes(axis, tile(data).shape), tile(data))


def _check_scan(
    data0: object,
    data1: object,
    initial: object,
    op0: object,
    op1: object,
    *_given: object,
    **_named: object,
) -> None:
    rules.paired(tile(data0), tile(data1))
    rules.alu_operators(op0, op1)


def _writing(build: Callable[..., Instruction], check: Api | None = None) -> Api:
    def function(dst: object, *given: object, name: str = "", **named: object) -> None:
        built, target = build(*given, **named), tile(dst)
        if check:
            check(*given, **named)
        if target.buffer.space not in built.spaces:
            raise Invalid(f"dst must be in {built.spaces[0].upper()}")
        write_to(target, built)

    parameter = inspect.Parameter
    own = [p for p in inspect.signature(build).parameters.values() if p.name != "mask"]
    first = parameter("dst", parameter.POSITIONAL_OR_KEYWORD)
    last = parameter("name", parameter.KEYWORD_ONLY, default=None)
    function.__signature__ = inspect.Signature([first, *own, last])  # type: ignore[attr-defined]
    function.__name__ = build.__name__
    return function


def accumulation(accumulate: bool | None) -> dict[str, object]:
    """The keys of a matmul. With None it overwrites what no matmul has written yet."""
    if accumulate is None:
        return {"accumulate": "add"}
    return {"accumulate": "add", "continues": True} if accumulate else {}


def nc_matmul(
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
    target, rows, columns = tile(dst), tile(stationary), tile(moving)
    is_double = isa.is_double_row(perf_mode)
    if is_transpose:
        return write_to(target, isa.product(rows, columns, True, None))
    if is_double:
        rules.needs(Version.gen3, "double_row")
    rules.matmul_dtypes(rows, columns, is_double)
    rules.matmul_result(target)
    rules.matmul_tiling(rows.shape[0], target.shape[0], tile_position, tile_size)
    shape = (*columns.shape[: 1 + is_double], *target.shape[1:])
    columns = shaped(columns, shape) if math.prod(shape) == columns.size else columns
    write_to(target, isa.product(rows, columns, False, perf_mode), **accumulation(accumulate))


def memset(dst: object, value: object, engine: object = None, name: str = "") -> None:
    target, filling = tile(dst), number(value)
    if target.buffer.space == "psum" and filling == 0:
        current().emit("clear", target, engine=isa.engine_name(engine) or "vector")
        return
    if filling < 0 and target.dtype.name.startswith("uint"):
        filling %= 256**target.dtype.itemsize
    current().emit("memset", target, filling, engine=isa.engine_name(engine))


def _pattern(dst: View, pattern: Any, offset: int, channel_multiplier: int) -> tuple[Shape, Index]:
    shape = (dst.shape[0], *(as_int(count) for _, count in pattern))
    if math.prod(shape) != dst.size:
        raise Invalid(f"the pattern {pattern} does not fill a tile of shape {dst.shape}")
    steps = [channel_multiplier, *(step for step, _ in pattern)]
    return shape, sum((lane(k) * as_int(step) for k, step in enumerate(steps)), as_index(offset))


def iota(
    dst: object, pattern: Any, offset: int = 0, channel_multiplier: int = 0, name: str = ""
) -> None:
    target = tile(dst)
    shape, index = _pattern(target, pattern, offset, channel_multiplier)
    write_to(
        target, instruction.single("elementwise", shape, [index], target.dtype, engine="gpsimd")
    )


def affine_select(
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
    chosen = isa.selection(shaped(source, shape), holds, number(on_false_value))
    write_to(tile(dst), chosen)


def activate2(
    op: object,
    data: object,
    imm0: object,
    imm1: object,
    op0: object,
    op1: object,
    relu_param: object = 0.0,
    reverse0: bool = False,
    reverse1: bool = False,
    reduce_op: object = None,
    reduce_res: object = None,
    reduce_cmd: object = ReduceCommand.idle,
) -> Instruction:
    rules.needs(Version.gen4, "activate2")
    view = tile(data)
    before = isa.chain(operators.with_operand(op0, reverse0), operators.with_operand(op1, reverse1))

    def formula(x: Value, a: Value, b: Value, slope: Value) -> Value:
        y = before(x, a, b)
        if operators.name_of(op) == "prelu":
            return call("where", call("greater", y, 0.0), y, call("multiply", y, slope))
        return operators.unary(op)(y)

    operands = [view, *(per_partition(each, view) for each in (imm0, imm1, relu_param))]
    each = elementwise(formula, operands, None, view.dtype, "scalar", activation=True, float32=True)
    how = Folding("scalar", reduce_op, reduce_cmd, optional_tile(reduce_res))
    return with_folding(each, formula, operands, how)


def exponential(
    src: object,
    max_value: object = 0.0,
    reduce_res: object = None,
    reduce_cmd: object = ReduceCommand.idle,
    reduce_init: object = 0.0,
) -> Instruction:
    def formula(x: Value, peak: Value) -> Value:
        return call("exp", call("subtract", x, peak))

    rules.needs(Version.gen4, "exponential")
    view = tile(src)
    operands = [view, per_partition(max_value, view)]
    each = elementwise(formula, operands, None, view.dtype, "vector", float32=True)
    initial = per_partition(reduce_init, view)
    return with_folding(
        each,
        formula,
        operands,
        Folding("vector", None, reduce_cmd, optional_tile(reduce_res), initial),
    )


def tensor_scalar_cumulative(
    dst: object,
    src: object,
    op0: object,
    op1: object,
    imm0: object,
    imm1: object = None,
    reduce_cmd: object = ReduceCommand.reset_reduce,
    name: str = "",
) -> None:
    trace, view, fold = current(), as_rows(tile(src)), operators.binary_name(op1)
    if fold not in (*IDENTITIES, "subtract"):
        raise Invalid(f"op1 must be add, subtract, multiply, maximum or minimum, not {fold}")
    initial = IDENTITIES.get(fold, 0.0) if reduce_cmd is ReduceCommand.reset_reduce else imm1
    operands = [view, per_partition(imm0, view), per_partition(initial, view)]
    register = register_of("vector", view.shape[0], reduce_cmd is not ReduceCommand.reduce)
    if reduce_cmd is ReduceCommand.reduce:
        operands[2] = register
    grid, (x, scalar, first) = instruction.aligned(operands)
    states, terms = trace.scratch(grid, FLOAT32), operators.with_operand(op0)(x, scalar)
    trace.emit("scan", states, terms, 0.0, first, combine=[fold, "add"])
    trace.emit("copy", register, states.subscript((slice(None), slice(grid[1] - 1, grid[1]))))
    write_to(tile(dst), instruction.move(states))


def tensor_partition_reduce(dst: object, op: object, data: object, name: str = "") -> None:
    target, view, fold = tile(dst), tile(data), operators.name_of(op)
    if target.size * view.shape[0] != view.size:
        raise Invalid(f"the partitions of {view.shape} cannot be reduced to {target.shape}")
    if fold not in (*operators.FOLDS, "average"):
        raise not_modelled(f"`{fold}` across partitions")
    view = shaped(view, (view.shape[0], *target.shape[1:]))
    value = call("divide", view, float(view.shape[0])) if fold == "average" else view
    total = target.through(view.shape, [ZERO, *lanes(len(view.shape) - 1, 1)])
    combine = "add" if fold == "average" else fold
    current().emit("reduce", total, value, combine=combine, engine="gpsimd", float32=True)


CALLS: list[Api] = [
    _writing(isa.activation, _check_activation),
    _writing(isa.activation_reduce, _check_activation),
    _writing(activate2, _check_activation),
    _writing(isa.tensor_tensor, _check_tensor_tensor),
    _writing(isa.tensor_scalar, _check_tensor_scalar),
    _writing(isa.scalar_tensor_tensor, _check_scalar_tensor_tensor),
    _writing(isa.tensor_reduce, _check_reduce),
    _writing(isa.tensor_tensor_scan, _check_scan),
    *(_writing(isa.reciprocal), _writing(isa.tensor_copy), _writing(isa.tensor_scalar_reduce)),
    *(
        _writing(isa.bn_stats),
        _writing(isa.bn_aggr),
        _writing(isa.nc_transpose),
        _writing(exponential),
    ),
    *(nc_matmul, memset, iota, affine_select, tensor_scalar_cumulative, tensor_partition_reduce),
]
