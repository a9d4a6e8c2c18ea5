"""Declaring tensors: `nl.ndarray` and its kin, and direct allocation."""

import inspect
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tilecheck._nki import rules
from tilecheck._nki.assignment import fill_tiles, produce, write_to
from tilecheck._nki.dtypes import DTYPES, as_dtype
from tilecheck._nki.errors import Invalid, expected, here, not_modelled
from tilecheck._nki.expression import Expression, Shape, as_index
from tilecheck._nki.index import ZERO, Index, apply, lane, lanes, row_major
from tilecheck._nki.instruction import fill, single
from tilecheck._nki.rules import BANK_BYTES
from tilecheck._nki.tensor import Memory, Tensor, as_shape, number, result, view_of
from tilecheck._nki.trace import call, current
from tilecheck._nki.view import View, whole


class PartitionDim(int):
    """`nl.par_dim(n)`"""


class TileLayout(NamedTuple):
    blocks: Shape
    partitions: int
    bytes: int


class Placement(NamedTuple):
    """`locate` gives a tile's first partition and byte, in terms of the lanes of the blocks."""

    space: str
    locate: Callable[[TileLayout], tuple[Index, Index]]


def _rotation(counts: Sequence[int], blocks: Shape) -> Index:
    """Which of the physical tiles a block gets. Counts without a block dim have no effect."""
    pairs = list(zip(lanes(len(blocks)), as_shape(counts), strict=False))
    if any(count < 1 for _, count in pairs):
        raise Invalid(f"the numbers of tiles, {tuple(counts)}, must be positive")
    turns = [apply("%", block, Index(count)) if count > 1 else ZERO for block, count in pairs]
    return row_major(turns, [count for _, count in pairs])


def sbuf_mod_alloc(
    *,
    base_addr: object,
    base_partition: object = 0,
    num_par_tiles: Sequence[int] = (),
    num_free_tiles: Sequence[int] = (),
) -> Placement:
    def locate(tile: TileLayout) -> tuple[Index, Index]:
        partition = _rotation(num_par_tiles, tile.blocks) * tile.partitions
        offset = _rotation(num_free_tiles, tile.blocks) * tile.bytes
        return partition + as_index(base_partition), offset + as_index(base_addr)

    return Placement("sbuf", locate)


def psum_mod_alloc(
    *,
    base_bank: object,
    base_addr: object = 0,
    base_partition: object = 0,
    num_bank_tiles: Sequence[int] = (),
    num_par_tiles: Sequence[int] = (),
    num_free_tiles: Sequence[int] = (),
) -> Placement:
    within_bank = sbuf_mod_alloc(
        base_addr=base_addr,
        base_partition=base_partition,
        num_par_tiles=num_par_tiles,
        num_free_tiles=num_free_tiles,
    )

    def locate(tile: TileLayout) -> tuple[Index, Index]:
        partition, offset = within_bank.locate(tile)
        bank = _rotation(num_bank_tiles, tile.blocks) + as_index(base_bank)
        return partition, bank * BANK_BYTES + offset

    return Placement("psum", locate)


def _tabulated(space: str, place: Callable[..., tuple[Index, Index]]) -> Placement:
    def locate(tile: TileLayout) -> tuple[Index, Index]:
        blocks = itertools.product(*map(range, tile.blocks))
        partitions, offsets = zip(
            *(place(block, tile.partitions, tile.bytes) for block in blocks), strict=True
        )
        which = row_major(lanes(len(tile.blocks)), tile.blocks)
        return _picked(which, partitions), _picked(which, offsets)

    return Placement(space, locate)


def _picked(which: Index, items: Sequence[Index]) -> Index:
    return items[0] if len(set(items)) == 1 else apply("pick", which, *items)


def _ask(func: Callable[..., Any], tile: Sequence[object]) -> Any:
    """The compiler passes these by name."""
    named = dict(zip(("idx", "pdim_size", "fdim_size"), tile, strict=True))
    takes_names = named.keys() <= inspect.signature(func).parameters.keys()
    return func(**named) if takes_names else func(*tile)


def sbuf_alloc(func: Callable[..., Any]) -> Placement:
    def place(*tile: object) -> tuple[Index, Index]:
        partition, offset = map(as_index, _ask(func, tile))
        return partition, offset

    return _tabulated("sbuf", place)


def psum_alloc(func: Callable[..., Any]) -> Placement:
    def place(*tile: object) -> tuple[Index, Index]:
        bank, partition, offset = map(as_index, _ask(func, tile))
        return partition, bank * BANK_BYTES + offset

    return _tabulated("psum", place)


def _in_hbm(shape: Shape, dtype: object, is_shared: bool, name: str) -> View:
    trace = current()
    if not is_shared:
        return trace.declare(shape, as_dtype(dtype), "hbm", "tensor")
    # The programs of a launch mean the same tensor by the same name, or else by the same line.
    key: object = object()
    if trace.launch and trace.dialect == "current":
        place = (name or here(), shape)
        key = (place, trace.launch.declared.setdefault(place, 0))
        trace.launch.declared[place] += 1
    if key not in trace.shared:
        made = trace.shared[key] = trace.declare(shape, as_dtype(dtype), "hbm", "tensor").buffer
        made.nest, made.is_shared = (), True
    return whole(trace.shared[key])


def _on_chip(given: Sequence[object], dtype: object, buffer: Memory | Placement) -> View:
    shape = as_shape(given)
    marked = [dim for dim, extent in enumerate(given) if isinstance(extent, PartitionDim)]
    if len(marked) > 1:
        raise Invalid("a tensor has only one par_dim")
    first = marked[0] if marked else 0
    shape += (1,) * (len(shape) == first + 1)
    space = buffer.space if isinstance(buffer, Placement) else buffer.value
    made = current().declare(shape, as_dtype(dtype), space, "tile").buffer
    made.partition_dim = first
    if isinstance(buffer, Placement):
        tile_bytes = math.prod(shape[first + 1 :]) * made.dtype.itemsize
        if space == "psum" and tile_bytes > BANK_BYTES and current().dialect == "legacy":
            raise Invalid(
                f"a placed PSUM tile must fit in one bank of {BANK_BYTES} bytes a partition, and "
                f"this one takes {tile_bytes}; split it with a block dim"
            )
        partition, offset = buffer.locate(TileLayout(shape[:first], shape[first], tile_bytes))
        if space == "sbuf" and current().dialect == "current":
            rules.within_usable_sbuf(offset.constant + tile_bytes)
        made.keys["address"] = {"offset": str(offset), "partition": str(partition)}
    return whole(made)


def ndarray(
    shape: Any,
    dtype: object,
    buffer: object = None,
    name: str = "",
    address: Any = None,
    lazy_initialization: bool = False,
) -> Tensor:
    extents = tuple(shape) if isinstance(shape, list | tuple) else (shape,)
    if min(as_shape(extents), default=0) < 1:
        raise Invalid(f"a tensor cannot have the shape {as_shape(extents)}")
    buffer = Memory.sbuf if buffer is None else buffer
    if not isinstance(buffer, Memory | Placement):
        raise expected("a buffer such as nl.sbuf", buffer)
    if buffer in (Memory.private_hbm, Memory.shared_hbm):
        if address is not None:
            raise not_modelled("`address=` in HBM")
        return Tensor(_in_hbm(as_shape(extents), dtype, buffer is Memory.shared_hbm, name))
    if address is not None and isinstance(buffer, Memory):
        partition, offset = map(as_index, address)
        buffer = Placement(buffer.value, lambda _: (partition, offset))
    return Tensor(_on_chip(extents, dtype, buffer))


def full(
    shape: Any,
    fill_value: object,
    dtype: object,
    buffer: object = None,
    name: str = "",
    lazy_initialization: bool = False,
) -> Tensor:
    made = ndarray(shape, dtype, buffer)
    view = view_of(made)
    if not view.on_chip:
        raise Invalid("NKI cannot give a tensor in HBM a first value; use nl.ndarray, and store")
    if view.partition_axis or isinstance(fill_value, Expression):
        fill_tiles(view, fill_value if isinstance(fill_value, Expression) else number(fill_value))
    else:
        produce(fill(view.shape, number(fill_value), made.dtype), tile=view)
    return made


def zeros(
    shape: Any,
    dtype: object,
    buffer: object = None,
    name: str = "",
    lazy_initialization: bool = False,
) -> Tensor:
    return full(shape, 0, dtype, buffer)


def ones(
    shape: Any,
    dtype: object,
    buffer: object = None,
    name: str = "",
    lazy_initialization: bool = False,
) -> Tensor:
    return full(shape, 1, dtype, buffer)


def _like(given: object, dtype: object, buffer: object) -> tuple[list[int], object, object]:
    view = view_of(given)
    shape = list(view.shape)
    shape[view.partition_axis] = PartitionDim(shape[view.partition_axis])
    if buffer is None and current().dialect == "current":
        buffer = Tensor(view).buffer
    return shape, view.dtype if dtype is None else dtype, buffer


def zeros_like(
    x: object = None, dtype: object = None, buffer: object = None, name: str = "", a: object = None
) -> Tensor:
    """The legacy dialect calls it `a`."""
    given = a if x is None else x
    return zeros(*_like(given, dtype, buffer if view_of(given).on_chip else buffer or Memory.sbuf))


def empty_like(
    x: object = None, dtype: object = None, buffer: object = None, name: str = "", a: object = None
) -> Tensor:
    return ndarray(*_like(a if x is None else x, dtype, buffer))


def _constant(shape: Shape, values: list[Any], dtype: object) -> Tensor:
    view = current().declare(shape, as_dtype(dtype), "hbm", "constant")
    view.buffer.nest = ()
    convert = _json_float if view.dtype.is_float else int
    view.buffer.keys["data"] = {"values": list(map(convert, values))}
    return Tensor(view)


def _json_float(value: Any) -> float | str:
    return float(value) if math.isfinite(value) else str(float(value))


def shared_constant(constant: Any, dtype: object = None) -> Tensor:
    if isinstance(constant, str):
        import numpy

        constant = numpy.load(constant)
    if not hasattr(constant, "flatten"):
        raise expected("a NumPy array, or the path of one", constant)
    own = str(constant.dtype).replace("64", "32")
    values = constant.flatten().tolist()
    return _constant(tuple(constant.shape) or (1,), values, own if dtype is None else dtype)


def shared_identity_matrix(n: int, dtype: object = DTYPES["uint8"], dst: object = None) -> Tensor:
    """In HBM in the legacy dialect, and in SBUF in the current one."""
    if current().dialect == "legacy":
        return _constant((n, n), [row == column for row in range(n) for column in range(n)], dtype)
    ones_ = single("elementwise", (n, n), [call("equal", lane(0) - lane(1), 0.0)], as_dtype(dtype))
    if dst is None:
        return result(ones_, "identity")
    write_to(view_of(dst), ones_)
    return Tensor(view_of(dst))
