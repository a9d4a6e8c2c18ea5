"""The registers in which the vector and scalar engines fold results, across calls too."""

import math
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum
from typing import NamedTuple

from tilecheck._nki import instruction, operators
from tilecheck._nki.dtypes import FLOAT32
from tilecheck._nki.errors import Invalid, not_modelled
from tilecheck._nki.instruction import Instruction, Operand
from tilecheck._nki.trace import call, current
from tilecheck._nki.view import View

ReduceCommand = Enum("ReduceCommand", "idle reset reduce reset_reduce load_reduce")
IDENTITIES = {"add": 0.0, "multiply": 1.0, "maximum": -math.inf, "minimum": math.inf}
_PARTITIONS = 128


class Folding(NamedTuple):
    engine: str
    op: object
    command: object
    total: View | None
    initial: Operand = 0.0
    negates: bool = False


def register_of(engine: str, partitions: int, is_new: bool) -> View:
    trace = current()
    if is_new or (trace.core, engine) not in trace.accumulators:
        shape = (max(partitions, _PARTITIONS), 1)
        trace.accumulators[trace.core, engine] = trace.scratch(shape, FLOAT32, "reduce_regs")
    return trace.accumulators[trace.core, engine].subscript(slice(0, partitions))


def with_folding(
    each: Instruction, formula: operators.Formula, operands: Sequence[Operand], how: Folding
) -> Instruction:
    """Also folds the results of `each`, before they are rounded, over the free axes."""
    command, total = how.command, how.total
    if command is ReduceCommand.idle and total is None:
        return each
    if current().dialect == "legacy" and command is not ReduceCommand.reset_reduce:
        raise not_modelled("a reduction that stays in an engine's registers, in the legacy dialect")
    grid, values = instruction.aligned(operands)
    column = total and total.reshaped((grid[0], 1))
    if total and column is None:
        raise Invalid(f"reduce_res must have the shape {(grid[0], 1)}, not {total.shape}")
    fold = "add" if how.op is None else operators.fold(how.op)
    axes = range(1, len(grid))
    folded = instruction.reduction(fold, formula(*values), grid, axes, FLOAT32, each.mask)

    def write(dst: View) -> None:
        trace, goes_on = current(), command in (ReduceCommand.idle, ReduceCommand.reduce)
        register = register_of(how.engine, grid[0], not goes_on)
        if command is ReduceCommand.reset:
            trace.emit("memset", register, IDENTITIES[fold])
        if command is ReduceCommand.load_reduce:
            trace.emit("elementwise", register, instruction.aligned([register, how.initial])[1][1])
        if command not in (ReduceCommand.idle, ReduceCommand.reset):
            is_first = command is ReduceCommand.reset_reduce
            folded.write(register, engine=how.engine, accumulate=None if is_first else fold)
        each.write(dst)
        if column:
            value = call("negative", register) if how.negates else register
            trace.emit("elementwise", column, value, mask=folded.mask, engine=how.engine)

    return replace(each, write=write)
