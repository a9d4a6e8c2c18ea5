"""Gives instructions their destinations: a new tile, `dst=`, `x[...] = y` and `x += y`."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from tilecheck._nki.dtypes import DType
from tilecheck._nki.errors import Invalid, here, not_modelled
from tilecheck._nki.expression import Expression, as_mask
from tilecheck._nki.index import Conditions, Index, Variable, of
from tilecheck._nki.instruction import Instruction, Operand, as_tile, fill, fitted, mask_on, shaped
from tilecheck._nki.trace import Alternatives, Item, call, current
from tilecheck._nki.view import View, whole


class _Result(NamedTuple):
    """How a tile was made."""

    instruction: Instruction
    items: list[Item]
    guards: Conditions


def produce(instruction: Instruction, hint: str = "result", tile: View | None = None) -> View:
    trace = current()
    tile = tile or trace.declare(instruction.shape, instruction.dtype, instruction.spaces[0], hint)
    with trace.aside() as items:
        instruction.write(tile)
    trace.body += items
    trace.results[tile.buffer] = _Result(instruction, items, trace.guards)
    return tile


def write_to(dst: View, instruction: Instruction, **keys: Any) -> None:
    """For `dst=`, which needs as many partitions and elements as the result, in any shape."""
    shape = instruction.shape
    if dst.shape[0] != shape[0] or dst.size != math.prod(shape):
        raise Invalid(f"the result has the shape {shape}, and dst has the shape {dst.shape}")
    if target := dst.reshaped(shape):
        instruction.write(target, **keys)
    elif instruction.op == "matmul":
        raise not_modelled(f"a matmul result of shape {shape} in a strided dst of {dst.shape}")
    else:
        result = current().scratch(shape, dst.dtype)
        instruction.write(result)
        transfer(dst, shaped(result, dst.shape))


def _misfit(dst: View, src: View) -> Invalid:
    return Invalid(f"a value of shape {src.shape} does not fit a destination of shape {dst.shape}")


def _paired(dst: View, src: View, by_dma: bool) -> tuple[View, View]:
    """On one grid. Only DMA can move elements to other partitions."""
    if not by_dma and src.shape[0] not in (1, dst.shape[0]):
        raise _misfit(dst, src)
    if source := fitted(src, dst.shape):
        return dst, source
    if target := dst.reshaped(src.shape):
        return target, src
    if dst.size == src.size:
        if src.indirect and src.indirect.skips:
            raise not_modelled(f"a gather of shape {src.shape} into a strided view of {dst.shape}")
        return dst, shaped(src, dst.shape)
    raise _misfit(dst, src)


def transfer(dst: View, src: View, engine: str | None = None, **keys: Any) -> None:
    """Copies between any two memories."""
    by_dma = engine == "dma" or not (dst.on_chip and src.on_chip)
    op = {(False, True): "load", (True, False): "store"}.get((src.on_chip, dst.on_chip), "copy")
    if keys.get("accumulate") and not by_dma:
        op = "elementwise"
    current().emit(op, *_paired(dst, src, by_dma), engine=engine, **keys)


def masked_copy(dst: View, src: View, mask: object, **keys: Any) -> None:
    """The mask lines up with whichever side has its rank."""
    if len(as_mask(mask).shape) == len(src.shape) != len(dst.shape):
        transfer(dst, src.masked(mask_on(mask, src.shape)), **keys)
    else:
        transfer(dst.masked(mask_on(mask, dst.shape)), src, **keys)


def in_sbuf(tile: View) -> View:
    """The copy that the compiler adds where a `nki.language` call cannot read PSUM."""
    if tile.buffer.space != "psum":
        return tile
    staged = current().declare(tile.shape, tile.dtype, "sbuf", "staged")
    transfer(staged, tile)
    return staged.masked(tile.mask)


def store(dst: View, value: Operand, mask: object = None) -> None:
    target = as_tile(dst)
    if not isinstance(value, View):
        value = produce(fill(target.shape, _scalar(value), dst.dtype), "constant")
    masked_copy(target, in_sbuf(as_tile(value, for_dma=True)), mask)


def _scalar(value: Expression | float) -> Index | float:
    if isinstance(value, Expression) and value.shape:
        raise not_modelled("an index tile as a value", "make a tile of it with nisa.iota")
    return value.index if isinstance(value, Expression) else value


def fill_tiles(dst: View, value: Expression | float) -> None:
    """One instruction for each tile that block dims select."""
    with ExitStack() as loops:
        for extent in dst.shape[: dst.partition_axis]:
            loop = loops.enter_context(current().loop("block", extent, "affine", "a block dim"))
            dst = dst.subscript(Expression(of(loop.variable)))
        fill(dst.shape, _scalar(value), dst.dtype).write(dst)


def assign(dst: View, value: Operand) -> None:
    if isinstance(value, View) and value == dst:
        return  # Python ends `x[i] += y` with `x[i] = x[i]`.
    if not dst.on_chip and (not isinstance(value, View) or value.on_chip):
        store(dst, value)
    elif isinstance(value, View):
        made = current().results.get(value.buffer)
        _assign_tile(
            as_tile(dst, for_dma=bool(made and made.instruction.op == "load")), value, None
        )
    else:
        fill_tiles(dst, value)


def update(dst: View, function: str, value: Operand) -> None:
    """`+=`, `-=` and `*=`, which are accumulations."""
    if not dst.on_chip:
        raise not_modelled("updating a tensor in HBM in place", "load it, and store the result")
    tile = as_tile(dst)
    if isinstance(value, View) and function != "subtract":
        _assign_tile(tile, value, function)
        return
    tile, term = (
        _paired(tile, as_tile(value), False) if isinstance(value, View) else (tile, _scalar(value))
    )
    if function == "subtract":
        current().emit("elementwise", tile, call("negative", term), accumulate="add")
    else:
        current().emit("elementwise", tile, term, accumulate=function)


def _assign_tile(dst: View, value: View, accumulate: str | None) -> None:
    trace, made = current(), value.buffer
    result: _Result | None = trace.results.get(made)
    if result is None or value != whole(made):
        transfer(dst, as_tile(value), accumulate=accumulate)
        return
    instruction, was_written = result.instruction, dst.buffer.is_written
    is_last = bool(trace.body) and trace.body[-1] is result.items[-1]
    with trace.aside() as direct:
        if is_last and result.guards == trace.guards and dst.buffer is not made:
            _write_directly(instruction, dst, accumulate)
    with trace.aside() as copy:
        source = as_tile(value.masked(instruction.mask))
        transfer(dst, source, "dma" if dst.partition_axis else None, accumulate=accumulate)
    if not direct:
        trace.body += copy
        return
    dst.buffer.is_written = was_written or instruction.op != "loop_reduce"
    del trace.body[-len(result.items) :]
    trace.body.append(Alternatives(made, made.accesses, direct, result.items + copy))


def _write_directly(instruction: Instruction, dst: View, accumulate: str | None) -> None:
    """Emits nothing if the result must first go to a tile of its own."""
    target = dst.reshaped(instruction.shape)
    if target is None or dst.buffer.space not in instruction.spaces:
        return
    if instruction.shape[0] != dst.shape[0] and instruction.op != "load":
        return
    if accumulate == "add" and instruction.op == "matmul":
        instruction.write(target, accumulate=accumulate)
    elif not accumulate and (not instruction.is_cast or instruction.dtype == dst.dtype):
        instruction.write(target)


def reduce_over_loops(
    value: View, fold: str, loops: Sequence[Variable], dtype: DType, mask: Conditions
) -> View:
    """`loop_reduce`. What its destination holds takes part, if anything else has written there."""
    trace, source = current(), here()
    names = [loop.name for loop in loops]

    def write(dst: View) -> None:
        over = [] if dst.buffer.is_written else names
        trace.emit("elementwise", dst, value, mask=mask, at=source, accumulate=fold, over=over)

    total = trace.declare(value.shape, dtype, "sbuf", "reduced")
    produce(Instruction("loop_reduce", value.shape, dtype, write, mask), tile=total)
    depth = min((trace.nest.index(loop) for loop in loops), default=len(trace.nest))
    total.buffer.nest = trace.nest[:depth]
    if not loops or any(v not in loops and v.extent > 1 for v in trace.nest[depth:]):
        total.buffer.objection = not_modelled(
            "this result of loop_reduce", "assign it to a tile, as in `total[...] = `"
        )
        total.buffer.objection.source = source
    return total
