"""The instructions of `nki.isa` that differ between the dialects only in form.

The legacy call returns the result, and the current one takes `dst` first.
"""

from enum import Enum

from tilecheck._nki import instruction, operators, statistics
from tilecheck._nki.accumulators import Folding, ReduceCommand, with_folding
from tilecheck._nki.chips import Version
from tilecheck._nki.errors import Invalid, expected, not_modelled
from tilecheck._nki.expression import Shape
from tilecheck._nki.instruction import (
    Instruction,
    Operand,
    as_tile,
    elementwise,
    in_float32,
    mask_on,
)
from tilecheck._nki.operators import Formula, binary, with_operand
from tilecheck._nki.tensor import operand, tile, view_of
from tilecheck._nki.trace import Value, call, current, current_chip
from tilecheck._nki.view import View

Engine = Enum("Engine", "unknown tensor scalar gpsimd dma vector sync")
DgeMode = Enum("DgeMode", "none swdge hwdge unknown")
OobMode = Enum("OobMode", "error skip")
PerfMode = Enum("PerfMode", "none double_row")
DmaEngine = Enum("DmaEngine", "dma gpsimd_dma")

_VECTOR_TRANSPOSE_SIDE = 32


def get_nc_version() -> Version:
    return current_chip().version


def engine_name(given: object) -> str | None:
    if given is None or given is Engine.unknown:
        return None
    if not isinstance(given, Engine) or given is Engine.sync:
        raise expected("an engine that computes", given)
    return given.name


def per_partition(given: object, data: View) -> Operand:
    value = operand(0 if given is None else given)
    if not isinstance(value, View):
        return value
    column = value.reshaped((data.shape[0], 1))
    if column is None:
        raise Invalid(
            f"expected a number or a tile of shape {(data.shape[0], 1)}, not one of {value.shape}"
        )
    return column


def optional_tile(given: object) -> View | None:
    return None if given is None else tile(given)


def _is_bitwise(op: object) -> bool:
    return operators.name_of(op) in operators.BITWISE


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
    operands = [view, per_partition(scale, view), per_partition(bias, view)]
    if operators.name_of(op) == "copy" and bias is not None and get_nc_version() is Version.gen2:
        message = "on trn1 the compiler may drop the bias of nl.copy (aws-neuron-sdk#1296)"
        current().remark("compiler_bug", "copy_with_bias", message, warns=True)

    def formula(x: Value, factor: Value, shift: Value) -> Value:
        x = x if factor == 1 else call("multiply", x, factor)
        return function(x if bias is None else call("add", x, shift))

    each = elementwise(formula, operands, mask, view.dtype, "scalar", activation=True, float32=True)
    how = Folding("scalar", reduce_op, reduce_cmd, optional_tile(reduce_res))
    return with_folding(each, formula, operands, how)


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
    return instruction.move(tile(src), mask, engine=engine_name(engine))


def tensor_tensor(
    data1: object, data2: object, op: object, engine: object = None, *, mask: object = None
) -> Instruction:
    operands, chosen = instruction.same_size(tile(data1), tile(data2)), engine_name(engine)
    if _is_bitwise(op):
        return instruction.on_bits(binary(op), operands, mask, chosen)
    result = elementwise(binary(op), operands, mask, engine=chosen)
    # The GpSimd engine has whole 32-bit arithmetic, and is chosen for it where it can reach.
    on_gpsimd = chosen != "vector" and all(view.buffer.space == "sbuf" for view in operands)
    return result if on_gpsimd else in_float32(result)


def chain(first: Formula, second: Formula) -> Formula:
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
    formula, operands = with_operand(op0, reverse0), [view, per_partition(operand0, view)]
    if op1 is not None:
        formula = chain(formula, with_operand(op1, reverse1))
        operands.append(per_partition(operand1, view))
    if _is_bitwise(op0):
        return instruction.on_bits(formula, operands, mask, engine_name(engine))
    return in_float32(elementwise(formula, operands, mask, view.dtype, engine_name(engine)))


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
    formula = chain(binary(op0, reverse0), binary(op1, reverse1))
    operands = [view, per_partition(operand0, view), other]
    return in_float32(elementwise(formula, operands, mask, instruction.common_dtype([view, other])))


def tensor_scalar_reduce(
    data: object,
    op0: object,
    operand0: object,
    reduce_op: object,
    reduce_res: object = None,
    reverse0: bool = False,
    reduce_cmd: object = ReduceCommand.reset_reduce,
    reduce_init: object = None,
    reduce_res_negate: bool = False,
    *,
    mask: object = None,
) -> Instruction:
    view = tile(data)
    formula, operands = with_operand(op0, reverse0), [view, per_partition(operand0, view)]
    each = in_float32(elementwise(formula, operands, mask, view.dtype))
    total, initial = optional_tile(reduce_res), per_partition(reduce_init, view)
    how = Folding("vector", reduce_op, reduce_cmd, total, initial, reduce_res_negate)
    return with_folding(each, formula, operands, how)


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
    dtype = view.dtype
    return in_float32(
        instruction.reduction(fold, value, view.shape, axes, dtype, conditions, keepdims)
    )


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
        if name not in operators.PLAIN or (reverse and name not in operators.FOLDS):
            raise not_modelled(f"a scan with `{name}`" + ", its operands reversed" * reverse)
    view = tile(data0)
    return instruction.scan(view, tile(data1), per_partition(initial, view), combine, mask)


def bn_stats(data: object, *, mask: object = None) -> Instruction:
    return statistics.gather(tile(data), mask)


def bn_aggr(data: object, *, mask: object = None) -> Instruction:
    return statistics.aggregate(tile(data), mask)


def nc_transpose(data: object, engine: object = None, *, mask: object = None) -> Instruction:
    view, chosen = tile(data), engine_name(engine)
    is_small = max(view.shape[0], view.size // view.shape[0]) <= _VECTOR_TRANSPOSE_SIDE
    if chosen == "vector" and not is_small:
        raise Invalid(f"the vector engine transposes at most 32 by 32, not {view.shape}")
    spaces = ("sbuf", "psum") if is_small and chosen != "tensor" else ("psum",)
    return instruction.transpose(view, mask, spaces, chosen)


def dma_transpose(
    src: object, axes: Shape | None = None, dge_mode: object = None, *, mask: object = None
) -> Instruction:
    view = as_tile(view_of(src))
    order = {2: (1, 0), 3: (2, 1, 0), 4: (3, 1, 2, 0)}.get(len(view.shape))
    if order is None or (axes is not None and tuple(axes) != order):
        raise Invalid(
            "the axes must be (1, 0), (2, 1, 0) or (3, 1, 2, 0), to match the tile's rank"
        )
    swapped = view.masked(mask_on(mask, view.shape)).permuted(order)
    return instruction.move(swapped, None, "copy" if view.on_chip else "load", "dma")


def is_double_row(perf_mode: object) -> bool:
    return "double_row" in str(perf_mode)


def product(
    stationary: View, moving: View, is_transpose: bool, perf_mode: object, mask: object = None
) -> Instruction:
    # From NeuronCore-v3 on, a transpose moves the bits and multiplies nothing.
    if is_transpose and get_nc_version() > Version.gen2:
        return instruction.transpose(stationary, mask, ("psum",), "tensor")
    if not is_double_row(perf_mode):
        return instruction.matmul(stationary, moving, mask)
    if any(len(view.shape) < 3 or view.shape[1] != 2 for view in (stationary, moving)):
        raise Invalid(
            f"in double_row mode the second axis of {stationary.shape} and {moving.shape} must be 2"
        )
    halves = [(slice(None), half) for half in range(2)]
    pairs = [(stationary.subscript(half), moving.subscript(half)) for half in halves]
    return instruction.matmul_in_parts(pairs, mask)


def selection(view: View, holds: Value, otherwise: float, mask: object = None) -> Instruction:
    return elementwise(lambda x: call("where", holds, x, otherwise), [view], mask)
