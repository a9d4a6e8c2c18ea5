"""Gives instructions their destinations: a new tile, `dst=`, `x[...] = y` and `x += y`."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from tilecheck._nki.errors import Invalid, not_modelled
from tilecheck._nki.expression import Expression
from tilecheck._nki.index import Conditions, Variable, of
from tilecheck._nki.instruction import Instruction, Operand, as_tile, fill, fitted, mask_on
from tilecheck._nki.trace import Alternatives, Item, call, current
from tilecheck._nki.view import View, whole


@dataclass
class _Result:
    """The instruction that made a tile, and its statements."""

    instruction: Instruction
    items: list[Item]


def produce(instruction: Instruction, hint: str = "", tile: View | None = None) -> View:
    trace = current()
    space = instruction.spaces[0]
    tile = tile or trace.declare(instruction.shape, instruction.dtype, space, hint or instruction.op)
    with trace.aside() as items:
        instruction.write(tile)
    trace.body += items
    trace.results[tile.buffer] = _Result(instruction, items)
    return tile


def write_to(dst: View, instruction: Instruction, **keys: Any) -> None:
    """For `dst=`, which needs as many partitions and elements as the result, in any shape."""
    tile = as_tile(dst)
    shape = instruction.shape
    if tile.shape[0] != shape[0] or whole_size(shape) != tile.size:
        raise Invalid(f"the result has the shape {shape}, which does not fit dst's {tile.shape}")
    if target := tile.reshaped(shape):
        instruction.write(target, **keys)
    elif instruction.op == "matmul":
        raise not_modelled(f"a matmul result of shape {shape} in a strided dst of {tile.shape}")
    else:
        transfer(tile, produce(replace(instruction, dtype=tile.buffer.dtype)))


def whole_size(shape: Sequence[int]) -> int:
    import math

    return math.prod(shape)


def transfer(dst: View, src: View, mask: Conditions = (), **keys: Any) -> None:
    """Copies between any two memories. `mask` is on the axes of `dst`."""
    dst = dst.masked(mask)
    if source := fitted(src, dst.shape):
        src = source
    elif target := dst.reshaped(src.shape):
        dst = target
    elif dst.size == src.size:
        raise not_modelled(f"a copy between strided views of shapes {src.shape} and {dst.shape}")
    else:
        raise Invalid(f"a value of shape {src.shape} does not fit a destination of {dst.shape}")
    op = {(False, True): "load", (True, False): "store"}.get((src.on_chip, dst.on_chip), "copy")
    if keys.get("accumulate") and op == "copy" and dst.on_chip and not keys.get("engine"):
        op = "elementwise"
    current().emit(op, dst, src, **keys)


def store(dst: View, value: Operand, mask: object = None) -> None:
    """The DMA engines read neither PSUM nor a constant, so those go by way of SBUF."""
    target = dst if len(dst.shape) > 1 else as_tile(dst)
    if not isinstance(value, View):
        value = produce(_constant(target, value))
    elif value.buffer.space == "psum":
        staged = current().declare(value.shape, value.buffer.dtype, "sbuf", "copy")
        transfer(staged, value)
        value = staged.masked(value.mask)
    if isinstance(mask, Expression) or len(getattr(mask, "shape", ())) == len(value.shape) != len(
        target.shape
    ):
        transfer(target, value.masked(mask_on(mask, value.shape)))
    else:
        transfer(target, value, mask_on(mask, target.shape))


def _constant(dst: View, value: Expression | float) -> Instruction:
    if isinstance(value, Expression) and value.shape:
        raise not_modelled("an index tile as a value", "make a tile of it with nisa.iota")
    return fill(dst.shape, value.index if isinstance(value, Expression) else value, dst.buffer.dtype)


def fill_tiles(dst: View, value: Expression | float) -> None:
    """One instruction for each tile that block dims select."""
    with ExitStack() as loops:
        for extent in dst.shape[: dst.partition_axis]:
            loop = loops.enter_context(current().loop("block", extent, "affine", "a block dim"))
            dst = dst.subscript(Expression(of(loop.variable)))
        _constant(dst, value).write(dst)


def assign(dst: View, value: Operand, accumulate: str | None = None) -> None:
    if not isinstance(value, View):
        if accumulate:
            _accumulate_scalar(as_tile(dst), value, accumulate)
        elif dst.on_chip:
            fill_tiles(dst, value)
        else:
            store(dst, value)
    elif accumulate or dst != value:
        if not dst.on_chip and accumulate:
            raise not_modelled("`+=` on a tensor in HBM", "load it, add, and store it")
        if not dst.on_chip and value.on_chip:
            store(dst, as_tile(value))
        else:
            _assign_tile(as_tile(dst), value, accumulate)


def _accumulate_scalar(dst: View, value: Expression | float, accumulate: str) -> None:
    if isinstance(value, Expression) and value.shape:
        raise not_modelled("an index tile as a value", "make a tile of it with nisa.iota")
    operand = value.index if isinstance(value, Expression) else value
    current().emit("elementwise", dst, operand, accumulate=accumulate)


def _assign_tile(dst: View, value: View, accumulate: str | None) -> None:
    trace = current()
    result: _Result | None = trace.results.get(value.buffer)
    if result is None or value != whole(value.buffer):
        transfer(dst, as_tile(value), accumulate=accumulate)
        return
    instruction = result.instruction
    target = dst.reshaped(instruction.shape)
    is_last = bool(trace.body) and trace.body[-1] is result.items[-1]
    with trace.aside() as direct:
        if target and is_last and _can_write(instruction, target, accumulate):
            instruction.write(target, **({"accumulate": accumulate} if accumulate else {}))
    with trace.aside() as copy:
        transfer(dst, as_tile(value.masked(instruction.mask)), accumulate=accumulate)
    if not direct:
        trace.body += copy
        return
    del trace.body[-len(result.items) :]
    buffer = value.buffer
    trace.body.append(Alternatives(buffer, buffer.accesses, direct, result.items + copy))


def _can_write(instruction: Instruction, dst: View, accumulate: str | None) -> bool:
    if dst.buffer.space not in instruction.spaces:
        return False
    if accumulate:
        return instruction.op == "matmul" and accumulate == "add"
    return not instruction.is_cast or instruction.dtype == dst.buffer.dtype


def subtract_from(dst: View, value: Operand) -> None:
    if not isinstance(value, View):
        assign(dst, -value, "add")
        return
    tile = as_tile(dst)
    source = fitted(as_tile(value), tile.shape)
    if source is None:
        raise Invalid(f"a value of shape {value.shape} does not fit a destination of {dst.shape}")
    current().emit("elementwise", tile, call("negative", source), accumulate="add")


def reduce_over_loops(
    dst: View, value: View, fold: str, loops: Sequence[Variable], mask: Conditions
) -> None:
    """The destination takes part in the reduction, unless nothing else has written to it."""
    buffer = dst.buffer
    over = [loop.name for loop in loops] if buffer.writes == buffer.loop_reductions else []
    buffer.loop_reductions += 1
    transfer(as_tile(dst), value.masked(mask), accumulate=fold, over=over)
