"""The instructions of `nki.isa` that choose, search or move elements by their values."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from tilecheck._nki import instruction, isa, operators, rules
from tilecheck._nki.accumulators import Folding, ReduceCommand, with_folding
from tilecheck._nki.assignment import write_to
from tilecheck._nki.chips import Version
from tilecheck._nki.dtypes import FLOAT32, FLOATS, INT32
from tilecheck._nki.errors import Invalid
from tilecheck._nki.expression import as_int
from tilecheck._nki.index import ZERO, Index, lane, lanes
from tilecheck._nki.instruction import as_rows, elementwise, move, shaped
from tilecheck._nki.tensor import number, operand, tile
from tilecheck._nki.trace import Value, call, current
from tilecheck._nki.view import Indirect, View

_QUADRANT = 32
_UNCHANGED = 255
#: Each GpSimd core is wired to so many partitions.
_GPSIMD_PARTITIONS = 16
#: An index saturates to all ones from this.
_NOT_FOUND = 2.0**32
_MOST_SEARCHED = 16384


def _column(view: View, number_: int, over: View) -> View:
    return view.through(over.shape, [lane(0), Index(number_)])


def _searched(given: object) -> View:
    """A copy in float32, which the search may change."""
    rows = as_rows(tile(given))
    if not 8 <= rows.shape[1] <= _MOST_SEARCHED:
        rules.broken(
            "operand_sizes", f"this takes 8 to 16,384 elements a partition, not {rows.shape[1]}"
        )
    work = current().scratch(rows.shape, FLOAT32)
    current().emit("copy", work, rows)
    return work


def _strike_first(work: View, value: View, place: View, filling: float) -> None:
    """Notes the first place in each row that has the value, and overwrites that."""
    places = call("where", call("equal", work, value), lane(1), _NOT_FOUND)
    current().emit("reduce", place, places, combine="minimum")
    current().emit("elementwise", work, call("where", call("equal", lane(1), place), filling, work))


def max8(dst: object, src: object, name: str = "") -> None:
    work = _searched(src)
    best, places = (current().scratch((work.shape[0], 8), FLOAT32) for _ in range(2))
    for rank in range(8):
        current().emit("reduce", _column(best, rank, work), work, combine="maximum")
        _strike_first(work, _column(best, rank, work), _column(places, rank, work), -math.inf)
    write_to(tile(dst), move(best))


def _match8(data: object, vals: object, order: Iterable[int], filling: float) -> tuple[View, View]:
    work, wanted = _searched(data), as_rows(tile(vals))
    if wanted.shape != (work.shape[0], 8):
        raise Invalid(f"vals must have the shape {(work.shape[0], 8)}, not {wanted.shape}")
    places = current().scratch(wanted.shape, FLOAT32)
    for slot in order:
        _strike_first(work, _column(wanted, slot, work), _column(places, slot, work), filling)
    return work, places


def nc_find_index8(dst: object, data: object, vals: object, name: str = "") -> None:
    rules.dtype_among(tile(dst), "dst", "uint32", "uint16")
    write_to(tile(dst), move(_match8(data, vals, range(8), math.nan)[1]))


def nc_match_replace8(
    dst: object, data: object, vals: object, imm: object, dst_idx: object = None, name: str = ""
) -> None:
    work, places = _match8(data, vals, reversed(range(8)), number(imm))
    write_to(tile(dst), move(work))
    if dst_idx is not None:
        write_to(tile(dst_idx), move(places))


def nonzero_with_count(
    dst: object, src: object, index_offset: int = 0, padding_val: int = -1, name: str = ""
) -> None:
    rules.needs(Version.gen3, "nonzero_with_count")
    trace, wired = current(), slice(None, None, _GPSIMD_PARTITIONS)
    rows, target = as_rows(tile(src).subscript(wired)), tile(dst).subscript(wired)
    count, width = rows.shape
    counts, places, values = (trace.scratch(rows.shape, INT32) for _ in range(3))
    found, is_set = trace.scratch((count, width + 1), INT32), call("not_equal", rows, 0.0)
    trace.emit("scan", counts, is_set, 0.0, 0.0, combine=["add", "add"], engine="gpsimd")
    trace.emit("elementwise", places, call("subtract", call("where", is_set, counts, 0.0), 1.0))
    trace.emit("elementwise", values, lane(1) + as_int(index_offset))
    trace.emit("memset", found, number(padding_val))
    indirect = Indirect(places, 1, 1, width, skips=True)
    trace.emit("copy", replace(_column(found, 0, rows), indirect=indirect), values)
    trace.emit("copy", found.subscript((slice(None), -1)), counts.subscript((slice(None), -1)))
    # A row with an undefined element has an undefined count, and so nothing of it is defined.
    nothing = call("multiply", _column(counts, width - 1, found), 0.0)
    write_to(
        target, instruction.single("elementwise", found.shape, [call("add", found, nothing)], INT32)
    )


def nc_n_gather(dst: object, data: object, indices: object, name: str = "") -> None:
    rules.dtype_among(tile(indices), "indices", "uint32")
    rules.same_dtype(tile(dst), tile(data))
    write_to(tile(dst), move(gathered(tile(data), tile(indices)), engine="gpsimd"))


def gathered(data: View, indices: View) -> View:
    """Each partition's elements at its own indices, which count through all free axes."""
    if data.shape[0] != indices.shape[0]:
        raise Invalid(f"data {data.shape} and indices {indices.shape} differ in their partitions")
    rows = current().staged(as_rows(data))
    return replace(_column(rows, 0, indices), indirect=Indirect(indices, 1, 1, rows.shape[1]))


def local_gather(
    dst: object,
    src_buffer: object,
    index: object,
    num_elem_per_idx: int = 1,
    num_valid_indices: int | None = None,
    name: str = "",
) -> None:
    trace, rows, places = current(), as_rows(tile(src_buffer)), as_rows(tile(index))
    rules.dtype_among(places, "index", "uint16")
    cores, rest = divmod(rows.shape[0], _GPSIMD_PARTITIONS)
    if rest or places.shape[0] != rows.shape[0]:
        raise Invalid("src_buffer and index must have the same partitions, and a multiple of 16")
    # A core reads its indices down its partitions first.
    across = [lane(0) * _GPSIMD_PARTITIONS + lane(2), lane(1)]
    listed = trace.staged(places.through((cores, places.shape[1], _GPSIMD_PARTITIONS), across))
    count = num_valid_indices or listed.size // cores
    grid = (cores, _GPSIMD_PARTITIONS, count, num_elem_per_idx)
    chosen = as_rows(listed).through(grid, [lane(0), lane(2)])
    source = trace.staged(rows).through(grid, [lane(0) * _GPSIMD_PARTITIONS + lane(1), lane(3)])
    indirect = Indirect(chosen, 1, num_elem_per_idx, rows.shape[1] // num_elem_per_idx)
    result = trace.staged(replace(source, indirect=indirect))
    write_to(tile(dst), move(shaped(result, (rows.shape[0], count * num_elem_per_idx))))


def _runs(sources: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    """The first place, the length and the step of each stretch that rises evenly."""
    first = 0
    while first < len(sources):
        end = first + 1
        step = sources[end] - sources[first] if end < len(sources) else 0
        while end < len(sources) and _UNCHANGED != sources[end] == sources[end - 1] + step:
            end += 1
        if sources[first] == _UNCHANGED:
            end = first + 1
        else:
            yield first, end - first, step
        first = end


def nc_stream_shuffle(
    dst: object, src: object, shuffle_mask: Sequence[int], name: str = ""
) -> None:
    trace, target, source = current(), tile(dst), tile(src)
    rules.same_dtype(target, source)
    sources = list(map(as_int, shuffle_mask))
    if len(sources) != _QUADRANT or any(
        not 0 <= n < _QUADRANT and n != _UNCHANGED for n in sources
    ):
        raise Invalid("shuffle_mask takes 32 numbers, each from 0 to 31, or 255")
    free = target.shape[1:]
    if source.size != source.shape[0] * math.prod(free):
        raise Invalid(f"src {source.shape} and dst {target.shape} differ within a partition")
    # Partitions beyond src hold nothing that is known.
    reached = (target.shape[0] - 1) // _QUADRANT * _QUADRANT + max(n % _UNCHANGED for n in sources)
    lines = trace.scratch(
        (max(reached + 1, source.shape[0]), *free), source.dtype, "partitions_beyond_src"
    )
    given = shaped(source, (source.shape[0], *free))
    trace.emit("copy", lines.subscript(slice(0, source.shape[0])), given, engine="vector")
    for base in range(0, target.shape[0], _QUADRANT):
        for first, count, step in _runs(sources[: target.shape[0] - base]):
            shape, rest = (count, *free), lanes(len(free), 1)
            to = target.through(shape, [lane(0) + (base + first), *rest])
            line = (
                lane(0) * step + (base + sources[first])
                if count > 1
                else ZERO + (base + sources[first])
            )
            trace.emit("copy", to, lines.through(shape, [line, *rest]), engine="vector")


def _predicate(given: object, beside: View, reverse: bool) -> Value:
    view = tile(given)
    if view.size != beside.size:
        raise Invalid(f"the predicate has the shape {view.shape}, and the tile {beside.shape}")
    if view.dtype.is_float:
        rules.broken("dtype", f"the predicate holds {view.dtype}, and must hold integers")
    holds = shaped(view, beside.shape)
    return call("equal", holds, 0.0) if reverse else holds


def tensor_copy_predicated(
    dst: object, src: object, predicate: object, reverse_pred: bool = False, name: str = ""
) -> None:
    target, value = tile(dst), operand(src)
    if isinstance(value, View):
        rules.paired(value, tile(predicate))
        rules.same_dtype(target, value)
        value = shaped(value, target.shape) if value.size == target.size else value
    holds, chosen = (
        _predicate(predicate, target, reverse_pred),
        instruction.aligned([target, value])[1][1],
    )
    current().emit("elementwise", target, call("where", holds, chosen, target), engine="vector")


def select_reduce(
    dst: object,
    predicate: object,
    on_true: object,
    on_false: object,
    reduce_res: object = None,
    reduce_cmd: object = ReduceCommand.idle,
    reduce_op: object = max,
    reverse_pred: bool = False,
    name: str = "",
) -> None:
    view = tile(on_true)
    rules.paired(view, tile(predicate))
    holds = _predicate(predicate, view, reverse_pred)

    def formula(x: Value, other: Value) -> Value:
        return call("where", holds, x, other)

    operands = [view, isa.per_partition(on_false, view)]
    each = elementwise(formula, operands, engine="vector")
    how = Folding("vector", reduce_op, reduce_cmd, isa.optional_tile(reduce_res))
    write_to(tile(dst), with_folding(each, formula, operands, how))


def range_select(
    dst: object,
    on_true_tile: object,
    comp_op0: object,
    comp_op1: object,
    bound0: object,
    bound1: object,
    reduce_cmd: object = ReduceCommand.reset_reduce,
    reduce_res: object = None,
    reduce_op: object = max,
    range_start: int = 0,
    on_false_value: object = -FLOATS["float32"][1],
    name: str = "",
) -> None:
    rules.needs(Version.gen3, "range_select")
    view, position = as_rows(tile(on_true_tile)), lane(1) + as_int(range_start)

    def formula(x: Value, first: Value, second: Value) -> Value:
        tests = (
            operators.binary(comp_op0)(position, first),
            operators.binary(comp_op1)(position, second),
        )
        return call("where", call("logical_and", *tests), x, number(on_false_value))

    operands = [view, isa.per_partition(bound0, view), isa.per_partition(bound1, view)]
    each = elementwise(formula, operands, engine="vector")
    how = Folding("vector", reduce_op, reduce_cmd, isa.optional_tile(reduce_res))
    write_to(tile(dst), with_folding(each, formula, operands, how))


CALLS = [
    *(max8, nc_find_index8, nc_match_replace8, nonzero_with_count, nc_n_gather, local_gather),
    *(nc_stream_shuffle, tensor_copy_predicated, select_reduce, range_select),
]
