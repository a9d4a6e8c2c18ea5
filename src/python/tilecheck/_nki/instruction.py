"""Instructions that are yet to be given a destination.

A legacy call returns its result, and a current one takes `dst`. Both build the same Instruction.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

from tilecheck._nki.dtypes import FLOAT32, DType, promoted
from tilecheck._nki.errors import Invalid, here, not_modelled
from tilecheck._nki.expression import Expression, Shape, as_mask
from tilecheck._nki.index import ZERO, Conditions, Index, lane, lanes
from tilecheck._nki.trace import Call, Value, call, current, views_in
from tilecheck._nki.view import View

# What a call may compute on: a tile, a number, or a loop variable or index tile.
Operand = View | Expression | float


@dataclass(frozen=True)
class Instruction:
    op: str
    shape: Shape
    dtype: DType
    # Emits the statements, given a view of `shape` and any further keys.
    write: Callable[..., None]
    # Where in the result it writes.
    mask: Conditions = ()
    # Where it can write, with the default first.
    spaces: tuple[str, ...] = ("sbuf", "psum")
    # Set if the kernel asked for the dtype, so that rounding to it is part of the meaning.
    is_cast: bool = False


def on_grid(index: Index, shape: Shape, grid: Shape) -> Index:
    """Masks and index tiles line up with an instruction's axes from the first on."""
    for axis in index.lanes():
        if axis >= len(grid) or grid[axis] == 1:
            raise not_modelled(f"a mask or an index of shape {shape} on a tile of shape {grid}")
    return index


def mask_on(mask: object, grid: Shape) -> Conditions:
    given = as_mask(mask)
    return tuple(on_grid(condition, given.shape, grid) for condition in given.conditions)


def single(
    op: str,
    grid: Shape,
    src: Sequence[Value],
    dtype: DType,
    mask: Conditions = (),
    axes: Sequence[int | None] | None = None,
    **keys: Any,
) -> Instruction:
    """One statement. `axes` gives the lane of each axis of the result, or None for an axis of 1."""
    kept = range(len(grid)) if axes is None else axes
    shape = tuple(1 if axis is None else grid[axis] for axis in kept)
    positions = [ZERO if axis is None else lane(axis) for axis in kept]
    source = here()

    def write(dst: View, **more: Any) -> None:
        current().emit(op, dst.through(grid, positions), *src, mask=mask, at=source, **keys, **more)

    back = {axis: lane(place) for place, axis in enumerate(kept) if axis is not None}
    conditions = (*mask, *(condition for view in views_in(*src) for condition in view.mask))
    written = tuple(c.with_lanes(back) for c in conditions if c.lanes().keys() <= back.keys())
    return Instruction(op, shape, dtype, write, written)


def as_tile(view: View, for_dma: bool = False) -> View:
    """With the partition axis first and at least one free axis. DMA may take several tiles."""
    if view.on_chip and math.prod(view.shape[: view.partition_axis]) > 1:
        if for_dma and view.buffer.space == "sbuf":
            return view
        raise not_modelled(
            f"an operand of shape {view.shape} with block dims before its partition dim",
            "index them, to get one tile",
        )
    if view.partition_axis:
        return view.subscript((0,) * view.partition_axis)
    return view if len(view.shape) > 1 else view.through((*view.shape, 1), [lane(0)])


def shaped(view: View, shape: Shape) -> View:
    """The elements of an operand in their order, in another shape of their number."""
    other = view.reshaped(shape) or current().staged(view).reshaped(shape)
    if other is None:
        raise not_modelled(f"a masked operand of shape {view.shape} in the shape {shape}")
    return other


def as_rows(view: View) -> View:
    """With its free axes taken as one."""
    return shaped(view, (view.shape[0], view.size // view.shape[0]))


def fitted(view: View, shape: Shape) -> View | None:
    """Broadcast to the shape, or else reshaped to it."""
    return (view.reshaped(shape) if view.size == math.prod(shape) else None) or view.broadcast(
        shape
    )


def aligned(operands: Sequence[Operand]) -> tuple[Shape, list[Value]]:
    """The grid that the operands broadcast to, and each of them on it."""
    views = [operand for operand in operands if isinstance(operand, View)]
    if not views:
        raise Invalid("at least one operand must be a tile")
    rank = max(len(view.shape) for view in views)
    widest = [view.shape for view in views if len(view.shape) == rank]
    grid = tuple(map(max, zip(*widest, strict=True)))
    grid = (max(view.shape[0] for view in views), *grid[1:])
    values = [_on(operand, grid) for operand in operands]
    if any(value is None for value in values):
        listed = " and ".join(str(view.shape) for view in views)
        raise Invalid(f"the shapes {listed} do not broadcast together")
    return grid, [value for value in values if value is not None]


def _on(operand: Operand, grid: Shape) -> Value | None:
    if isinstance(operand, Expression):
        return on_grid(operand.index, operand.shape, grid)
    return operand.broadcast(grid) if isinstance(operand, View) else operand


def same_size(a: View, b: View) -> tuple[View, View]:
    """An engine pairs the elements of two tiles in order, whatever their free axes."""
    if a.shape[0] != b.shape[0]:
        raise Invalid(f"the tiles {a.shape} and {b.shape} differ in their number of partitions")
    if a.size != b.size:
        return a, b
    if not b.reshaped(a.shape) and (other := a.reshaped(b.shape)):
        return other, b
    return a, shaped(b, a.shape)


def common_dtype(operands: Sequence[Operand]) -> DType:
    dtype = reduce(promoted, (o.dtype for o in operands if isinstance(o, View)))
    has_fraction = any(isinstance(o, float) and not o.is_integer() for o in operands)
    return FLOAT32 if has_fraction and not dtype.is_float else dtype


def elementwise(
    formula: Callable[..., Value],
    operands: Sequence[Operand],
    mask: object = None,
    dtype: DType | None = None,
    engine: str | None = None,
    **keys: Any,
) -> Instruction:
    grid, values = aligned(operands)
    result = dtype or common_dtype(operands)
    return single(
        "elementwise", grid, [formula(*values)], result, mask_on(mask, grid), engine=engine, **keys
    )


def on_bits(
    formula: Callable[..., Value],
    operands: Sequence[Operand],
    mask: object = None,
    engine: str | None = None,
) -> Instruction:
    """For bitwise operators. Nothing is converted, and a result loses the bits that do not fit."""
    dtype = next(each.dtype for each in operands if isinstance(each, View))
    if any(isinstance(each, View) and each.dtype.is_float for each in operands):
        raise Invalid("a bitwise operator takes integers; `.view()` gives a float's bits")

    def bits(each: Operand) -> Operand:
        if isinstance(each, View):
            return each.viewed(each.dtype.bits)
        return each if isinstance(each, Expression) else float(int(each) % 256**dtype.itemsize)

    def cut_to(size: int) -> Instruction:
        def cut(*values: Value) -> Value:
            return call("bitwise_and", formula(*values), float(256**size - 1))

        return elementwise(cut, list(map(bits, operands)), mask, dtype, engine)

    def write(dst: View, **keys: Any) -> None:
        cut_to(dst.dtype.itemsize).write(dst.viewed(dst.dtype.bits), **keys)

    return replace(cut_to(dtype.itemsize), write=write, is_cast=True)


def in_float32(instruction: Instruction) -> Instruction:
    """As the vector and scalar engines compute, on integers too."""
    return replace(instruction, write=partial(instruction.write, float32=True))


def move(
    src: View, mask: object = None, op: str = "copy", engine: str | None = None
) -> Instruction:
    conditions = mask_on(mask, src.shape)
    moved = single(op, src.shape, [src], src.dtype, conditions, engine=engine)
    return moved if src.on_chip else replace(moved, spaces=("sbuf",))


def transpose(src: View, mask: object, spaces: tuple[str, ...], engine: str | None) -> Instruction:
    """Swaps the partition axis with the free axes, taken as one."""
    flat = as_rows(src.masked(mask_on(mask, src.shape)))
    return replace(move(flat.permuted([1, 0]), None, "transpose", engine), spaces=spaces)


def fill(shape: Shape, value: float | Index, dtype: DType, mask: object = None) -> Instruction:
    op = "elementwise" if isinstance(value, Index) else "memset"
    filled = single(op, shape, [value], dtype, mask_on(mask, shape))

    def write(dst: View) -> None:
        if dst.buffer.space == "psum" and value == 0:
            # The compiler drops the zeroing, and lets the first matmul overwrite.
            current().emit("clear", dst, mask=filled.mask)
        else:
            filled.write(dst)

    return replace(filled, write=write)


def reduction(
    fold: str,
    value: Value,
    grid: Shape,
    over: Sequence[int],
    dtype: DType,
    mask: Conditions,
    keepdims: bool = False,
) -> Instruction:
    axes: list[int | None] = [None if axis in over else axis for axis in range(len(grid))]
    if not keepdims:
        axes = [axis for axis in axes if axis is not None]
    axes += [None] * (len(axes) < 2)
    return single("reduce", grid, [value], dtype, mask, axes, combine=fold)


def free_axes(axis: Any, shape: Shape) -> list[int]:
    listed = list(axis) if isinstance(axis, list | tuple | range) else [axis]
    if not listed or not all(isinstance(a, int) and -len(shape) <= a < len(shape) for a in listed):
        raise Invalid(f"a tile of shape {shape} has no axis {axis}")
    axes = sorted({a % len(shape) for a in listed})
    if axes[0] == 0:
        raise Invalid("this reduces only free axes, and axis 0 is the partition axis")
    return axes


def matmul(stationary: View, moving: View, mask: object = None) -> Instruction:
    if stationary.shape[0] != moving.shape[0]:
        raise Invalid(
            f"a matmul sums over the partition axes, which differ: {stationary.shape} is "
            f"stationary and {moving.shape} moves"
        )
    conditions = as_mask(mask).conditions
    if any(condition.lanes() for condition in conditions):
        raise not_modelled(
            "an index tile in a matmul's `mask=`", "mask the operands instead, as in `x[i < n]`"
        )
    stationary, moving = (current().staged(v) if v.indirect else v for v in (stationary, moving))
    rows = as_rows(stationary)
    grid = (*rows.shape, *moving.shape[1:])
    src = [
        rows.through(grid, lanes(2)),
        moving.through(grid, [lane(0), *lanes(len(moving.shape) - 1, 2)]),
    ]
    product = single("matmul", grid, src, FLOAT32, conditions, range(1, len(grid)))
    return replace(product, spaces=("psum",))


def matmul_in_parts(pairs: Sequence[tuple[View, View]], mask: object = None) -> Instruction:
    """One product whose sum runs over more than the partitions."""
    first, *others = (matmul(stationary, moving, mask) for stationary, moving in pairs)

    def write(dst: View, **keys: Any) -> None:
        first.write(dst, **keys)
        for other in others:
            other.write(dst, accumulate="add")

    return replace(first, write=write)


def scan(a: View, b: View, initial: Operand, combine: list[str], mask: object) -> Instruction:
    rows = [as_rows(view.masked(mask_on(mask, view.shape))) for view in same_size(a, b)]
    if rows[0].shape != rows[1].shape:
        raise Invalid(f"a scan takes tiles of one size, not {a.shape} and {b.shape}")
    grid, values = aligned([*rows, initial])
    return single("scan", grid, values, common_dtype([a, b]), combine=combine, float32=True)


def negated(fold: str, value: Value) -> tuple[str, Call]:
    """The fold and the value that give the negative of a reduction."""
    mirror = {"add": "add", "maximum": "minimum", "minimum": "maximum"}
    if fold not in mirror:
        raise not_modelled(f"`negate=True` with {fold}")
    return mirror[fold], call("negative", value)
