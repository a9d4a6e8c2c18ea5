"""Which element of a buffer stands at each position of a tensor. No view touches data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

from tilecheck._nki.dtypes import DType
from tilecheck._nki.errors import Invalid, Source, Stop, not_modelled
from tilecheck._nki.expression import Expression, Shape, as_index, common_shape, span_of, widened
from tilecheck._nki.index import ZERO, Conditions, Index, Variable, lane, lanes, row_major

# The limit of a case file.
MOST_DIMS = 8


class EmptySlice(Invalid):
    """Only using one is wrong: a core with no share of the work may still take its slice."""


@dataclass(eq=False)
class Buffer:
    shape: Shape
    dtype: DType
    space: str
    source: Source
    # The loops around its declaration, outermost first.
    nest: tuple[Variable, ...]
    # What to call it unless the kernel gives it a name.
    hint: str
    partition_dim: int = 0
    name: str = ""
    keys: dict[str, Any] = field(default_factory=dict)
    accesses: int = 0
    is_shared: bool = False
    is_written: bool = False
    # Stops the trace if the finished kernel still uses the buffer.
    objection: Stop | None = None


class Indirect(NamedTuple):
    """The number at each position of `offsets`, times `stride`, is added to the index of `dim`."""

    offsets: "View"
    dim: int
    stride: int
    limit: int
    skips: bool = False


@dataclass(frozen=True)
class View:
    """`indices`, in terms of the lanes of `shape`, index the buffer reshaped to `dims`."""

    buffer: Buffer
    dims: Shape
    indices: tuple[Index, ...]
    shape: Shape
    mask: Conditions = ()
    # On chip, the axes before this one select a tile.
    partition_axis: int = 0
    # As which it takes the buffer's bytes, if not as the buffer's own. `dims` counts such elements.
    viewed_as: DType | None = None
    indirect: Indirect | None = None

    @property
    def dtype(self) -> DType:
        return self.viewed_as or self.buffer.dtype

    @property
    def strides(self) -> Shape:
        """In elements of the whole buffer. An axis of 1 gets the stride that would fit."""
        scales = row_major(self.indices, self.dims).lanes()
        return tuple(
            scales.get(axis, 0 if extent > 1 else math.prod(self.shape[axis + 1 :]))
            for axis, extent in enumerate(self.shape)
        )

    @property
    def start(self) -> Index:
        return row_major(self.indices, self.dims).with_lanes([ZERO] * len(self.shape))

    @property
    def row(self) -> int:
        """On chip: the elements that its buffer has in a partition."""
        own = math.prod(self.buffer.shape[self.buffer.partition_dim + 1 :])
        return own * self.buffer.dtype.itemsize // self.dtype.itemsize

    @property
    def on_chip(self) -> bool:
        return self.buffer.space != "hbm"

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_whole(self) -> bool:
        """All of the buffer in its own order, though perhaps in another shape."""
        positions = [lane(axis) if extent > 1 else ZERO for axis, extent in enumerate(self.shape)]
        flat = row_major(self.indices, self.dims).with_lanes(positions)
        return self.size == math.prod(self.dims) and flat == row_major(positions, self.shape)

    def through(self, shape: Shape, positions: Sequence[Index], partition_axis: int = 0) -> "View":
        """The view of `shape` whose lanes stand at `positions` of this one."""
        indices = tuple(index.with_lanes(positions) for index in self.indices)
        mask = tuple(condition.with_lanes(positions) for condition in self.mask)
        indirect = self.indirect and self.indirect._replace(
            offsets=self.indirect.offsets.through(shape, positions)
        )
        return View(
            self.buffer, self.dims, indices, shape, mask, partition_axis, self.viewed_as, indirect
        )

    def masked(self, mask: Conditions) -> "View":
        return replace(self, mask=self.mask + mask) if mask else self

    def permuted(self, axes: Sequence[int]) -> "View":
        if sorted(axes) != list(range(len(self.shape))):
            raise Invalid(f"{tuple(axes)} does not permute the axes of the shape {self.shape}")
        shape = tuple(self.shape[axis] for axis in axes)
        return self.through(shape, [lane(axes.index(axis)) for axis in range(len(axes))])

    def broadcast(self, shape: Shape) -> "View | None":
        """NumPy's rule, except that a tile's first axis stays first if it can."""
        spare = len(shape) - len(self.shape)
        last = list(range(spare, len(shape)))
        first_and_last = [0, *last[1:]][: len(last)]
        orders = [first_and_last, list(range(len(last))), last] if self.on_chip else [last]
        for axes in orders if spare >= 0 else []:
            pairs = list(zip(axes, self.shape, strict=True))
            if all(extent in (1, shape[axis]) for axis, extent in pairs):
                return self.through(
                    shape, [lane(axis) if extent == shape[axis] else ZERO for axis, extent in pairs]
                )
        return None

    def reshaped(self, shape: Shape) -> "View | None":
        """None if no strides can say it."""
        if shape == self.shape:
            return self
        if math.prod(shape) != self.size:
            return None
        if self.indirect:
            plain = replace(self, indirect=None).reshaped(shape)
            index = self.indirect.offsets.reshaped(shape)
            if plain is None or index is None or plain.dims != self.dims:
                return None
            return replace(plain, indirect=self.indirect._replace(offsets=index))
        view, positions = self, [ZERO] * len(self.shape)
        for old, new in _matching_axes(self.shape, shape):
            merged = view if len(old) == 1 else view._merged(old)
            if merged is None:
                return None
            view = merged
            positions[old[-1]] = row_major([lane(a) for a in new], [shape[a] for a in new])
        if self.shape[:1] == shape[:1] == (1,):
            positions[0] = lane(0)
        blocks = math.prod(self.shape[: self.partition_axis])
        axis = next((a for a in range(len(shape)) if math.prod(shape[:a]) == blocks), 0)
        return view.through(shape, positions, axis)

    def with_own_dims(self) -> "View":
        """Splits each dim that several axes cover whole, so that each has bounds of its own."""
        dims: list[int] = []
        indices: list[Index] = []
        for extent, index in zip(self.dims, self.indices, strict=True):
            axes = sorted(index.lanes())
            extents, positions = [self.shape[axis] for axis in axes], list(map(lane, axes))
            covers = (
                axes and math.prod(extents) == extent and index == row_major(positions, extents)
            )
            dims += extents if covers else [extent]
            indices += positions if covers else [index]
        if len(dims) > MOST_DIMS or self.indirect:
            return self
        return replace(self, dims=tuple(dims), indices=tuple(indices))

    def _merged(self, axes: list[int]) -> "View | None":
        """Lets the last of `axes` run over all of them, by flattening the dims that they index."""
        if any(condition.lanes().keys() & axes for condition in self.mask):
            return None
        used = [dim for dim, index in enumerate(self.indices) if index.lanes().keys() & axes]
        if not used:
            return self
        first, end = used[0], used[-1] + 1
        flat = row_major(self.indices[first:end], self.dims[first:end])
        strides = flat.lanes()
        for outer, inner in pairwise(axes):
            if strides.get(outer, 0) != strides.get(inner, 0) * self.shape[inner]:
                return None
        self._check_bounds(range(first + 1, end))
        dims = (*self.dims[:first], math.prod(self.dims[first:end]), *self.dims[end:])
        return replace(self, dims=dims, indices=(*self.indices[:first], flat, *self.indices[end:]))

    def _check_bounds(self, dims: range) -> None:
        """Once dims are flattened, an overrun of one would pass for the start of the next."""
        for dim in dims:
            low, high = self.indices[dim].extremes()
            reach = [s * (self.shape[axis] - 1) for axis, s in self.indices[dim].lanes().items()]
            low += sum(min(step, 0) for step in reach)
            high += sum(max(step, 0) for step in reach)
            if low < 0 or high >= self.dims[dim]:
                raise not_modelled(
                    f"reshaping a slice that runs from {low} to {high} in a dim of {self.dims[dim]}"
                )

    def patterned(
        self, pattern: Sequence[tuple[int, int]], offset: Index, dtype: DType | None = None
    ) -> "View":
        """An access pattern: (stride, count) pairs over the buffer, from this view's start.

        They and the offset count elements of `dtype`.
        """
        dtype, start = dtype or self.dtype, self.start
        if dtype.itemsize != self.dtype.itemsize:
            if start.terms or start.constant * self.dtype.itemsize % dtype.itemsize:
                raise Invalid(f"this view does not begin at a whole element of {dtype}")
            start = Index(start.constant * self.dtype.itemsize // dtype.itemsize)
        start += offset
        shape = tuple(count for _, count in pattern)
        steps = [lane(axis) * stride for axis, (stride, _) in enumerate(pattern)]
        buffer, lines = self.buffer, self.buffer.shape[0] if self.on_chip else 1
        row, rest = divmod(math.prod(buffer.shape) // lines * buffer.dtype.itemsize, dtype.itemsize)
        if rest:
            raise not_modelled(f"viewing as {dtype} a tensor that is no whole number of those")
        if not self.on_chip:
            return View(buffer, (row,), (sum(steps, start),), shape, viewed_as=dtype)
        if start.terms or buffer.partition_dim:
            raise not_modelled("`.ap()` on a tile in the legacy dialect")
        if pattern[0][0] % row and shape[0] > 1:
            raise Invalid(
                f"the pattern's first stride steps over partitions of {row} elements, "
                f"so it cannot be {pattern[0][0]}"
            )
        partition = lane(0) * (pattern[0][0] // row) + start.constant // row
        free = sum(steps[1:], Index(start.constant % row))
        return View(buffer, (lines, row), (partition, free), shape, viewed_as=dtype)

    def viewed(self, dtype: DType) -> "View":
        """The same bytes as another dtype. The last axis grows or shrinks."""
        old, new = self.dtype.itemsize, dtype.itemsize
        if old == new:
            return replace(self, viewed_as=dtype)
        *outer, (last_stride, last) = zip(self.strides, self.shape, strict=True)
        sizes = [last, *(stride for stride, count in outer if count > 1)]
        if self.indirect or (last_stride != 1 and last > 1) or any(n * old % new for n in sizes):
            raise Invalid(
                f"to be viewed as {dtype}, the last axis of {self.shape} must have no gaps, and "
                "hold whole elements"
            )
        pattern = [(stride * old // new, count) for stride, count in outer]
        return self.patterned([*pattern, (1, last * old // new)], ZERO, dtype)

    def subscript(self, key: object) -> "View":
        items = _spelled_out(key if isinstance(key, tuple) else (key,), self.shape)
        for axis, item in enumerate(items):
            if isinstance(item, View):
                return self._indexed_by(item, axis, items)
        if any(isinstance(item, Expression) and item.shape for item in items):
            return self._gathered(items)
        shape: list[int] = []
        positions: list[Index] = []
        limits: Conditions = ()
        partition_axis = 0
        for item in items:
            if item is None:
                shape.append(1)
                continue
            axis, position = len(positions), lane(len(shape))
            if axis == self.partition_axis:
                partition_axis = len(shape)
            if isinstance(item, slice):
                start, stop = _bounds(item, self.shape[axis])
                span = span_of(start, stop, item.step)
                if span.extent < 1:
                    raise EmptySlice(f"the slice {start}:{stop} of axis {axis} is empty")
                positions.append(span.at(position))
                limits += span.limits(position)
                shape.append(span.extent)
            else:
                positions.append(_position(item, self.shape[axis]))
                shape += [1] if self.on_chip and axis == self.partition_axis else []
        shape += [1] * ((self.on_chip and len(shape) == partition_axis + 1) or not shape)
        return self.through(tuple(shape), positions, partition_axis).masked(limits)

    def _indexed_by(self, index: "View", axis: int, items: list[Any]) -> "View":
        """Where a tile holds the indices of one axis."""
        others = [item for item in items if item is not index]
        dims = [dim for dim, it in enumerate(self.indices) if axis in it.lanes()]
        if self.indirect or len(dims) != 1 or any(isinstance(item, View) for item in others):
            raise not_modelled("this way of indexing with a tensor's values")
        if any(isinstance(item, Expression) and item.shape for item in others):
            items[axis] = Expression(ZERO, index.shape)
            view = self._gathered(items)
        elif index.size == 1:
            view = self.subscript((*items[:axis], 0, *items[axis + 1 :]))
        elif index.size == index.shape[0] and all(isinstance(it, int) for it in items[:axis]):
            view = self.subscript((*items[:axis], slice(0, 1), *items[axis + 1 :]))
            shape = (index.size, *view.shape[1:])
            view = view.through(shape, [ZERO, *lanes(len(shape) - 1, 1)])
        else:
            raise not_modelled("a tile of indices that is not a column, beside a slice")
        if index.size == index.shape[0]:
            first = lane(0) if index.size > 1 else ZERO
            spread = index.through(view.shape, [first, *[ZERO] * (len(index.shape) - 1)])
        else:
            spread = index.broadcast(view.shape) or index
        stride = self.indices[dims[0]].lanes()[axis]
        return replace(view, indirect=Indirect(spread, dims[0], stride, self.shape[axis]))

    def _gathered(self, items: list[Any]) -> "View":
        if any(item is None or isinstance(item, slice) for item in items):
            raise Invalid("NKI does not let a subscript mix slices with index tiles")
        shape = common_shape([item.shape for item in items if isinstance(item, Expression)])
        positions = [
            widened(item.index, item.shape, len(shape))
            if isinstance(item, Expression)
            else _position(item, extent)
            for item, extent in zip(items, self.shape, strict=True)
        ]
        return self.through(shape, positions)


def whole(buffer: Buffer) -> View:
    indices = tuple(lanes(len(buffer.shape)))
    return View(buffer, buffer.shape, indices, buffer.shape, (), buffer.partition_dim)


def _matching_axes(old: Shape, new: Shape) -> list[tuple[list[int], list[int]]]:
    """The smallest groups of axes of each shape that hold equally many elements."""
    left, right = ([axis for axis, extent in enumerate(s) if extent > 1] for s in (old, new))
    groups = []
    while left:
        a, b = [left.pop(0)], [right.pop(0)]
        while gap := math.prod(old[axis] for axis in a) - math.prod(new[axis] for axis in b):
            (a if gap < 0 else b).append((left if gap < 0 else right).pop(0))
        groups.append((a, b))
    return groups


def _spelled_out(items: tuple[Any, ...], shape: Shape) -> list[Any]:
    """With a slice for each axis that `...` stands for or that is left out."""
    count = sum(item is not None and item is not ... for item in items)
    if count > len(shape):
        raise Invalid(f"{count} indices are too many for the shape {shape}")
    at = next((place for place, item in enumerate(items) if item is ...), len(items))
    return [*items[:at], *[slice(None)] * (len(shape) - count), *items[at + 1 :]]


def _position(item: object, extent: int) -> Index:
    index = as_index(item)
    return index + extent if not index.terms and -extent <= index.constant < 0 else index


def _bounds(item: slice, extent: int) -> tuple[object, object]:
    """Unlike in Python, a slice that is too long is not cut short: it is out of bounds."""
    backwards = isinstance(item.step, int) and item.step < 0
    start, stop = (extent - 1, -1) if backwards else (0, extent)
    return (
        start if item.start is None else Expression(_position(item.start, extent)),
        stop if item.stop is None else Expression(_position(item.stop, extent)),
    )
