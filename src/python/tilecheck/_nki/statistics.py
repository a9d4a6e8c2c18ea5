"""`bn_stats` and `bn_aggr`, as a few reductions each."""

from tilecheck._nki.dtypes import FLOAT32
from tilecheck._nki.errors import Invalid
from tilecheck._nki.expression import Shape
from tilecheck._nki.index import Conditions, Index, lane
from tilecheck._nki.instruction import Instruction, as_rows, mask_on
from tilecheck._nki.trace import Value, call, current
from tilecheck._nki.view import View

MOST_ELEMENTS = 512


def _rows(data: View, mask: object) -> tuple[View, Conditions]:
    """With one free axis, and the conditions that do not depend on it."""
    rows = as_rows(data.masked(mask_on(mask, data.shape)))
    return rows, tuple(condition for condition in rows.mask if 1 not in condition.lanes())


def _every(rows: View, step: int, first: int) -> View:
    count = -(-(rows.shape[1] - first) // step)
    return rows.through((rows.shape[0], count), [lane(0), lane(1) * step + first])


class _Registers:
    """A few float32 values for each partition, all 0 at first."""

    def __init__(self, partitions: int, count: int, mask: Conditions) -> None:
        self.tile = current().declare((partitions, count), FLOAT32, "sbuf", "statistics")
        self._mask = mask
        current().emit("memset", self.tile, 0.0)

    def at(self, slot: int, grid: Shape) -> View:
        return self.tile.through(grid, [lane(0), Index(slot)])

    def add_up(self, slot: int, value: Value, over: View) -> View:
        total = self.at(slot, over.shape)
        current().emit("reduce", total, value, mask=over.mask, combine="add")
        return total

    def divide(self, slot: int, count: int) -> None:
        total, by = (self.at(each, (self.tile.shape[0], 1)) for each in (slot, count))
        current().emit("elementwise", total, call("divide", total, call("maximum", by, 1.0)))

    def read_out(self, dst: View) -> None:
        current().emit(
            "copy", dst, self.tile.through(dst.shape, [lane(0), lane(1)]), mask=self._mask
        )


def gather(data: View, mask: object) -> Instruction:
    """Count, mean and summed squared deviation, of the even elements and of the odd ones."""
    rows, kept = _rows(data, mask)
    if rows.shape[1] > MOST_ELEMENTS:
        raise Invalid(f"bn_stats takes at most {MOST_ELEMENTS} elements a partition: {data.shape}")

    def write(dst: View) -> None:
        registers = _Registers(rows.shape[0], 6, kept)
        for parity in range(min(rows.shape[1], 2)):
            x, count = _every(rows, 2, parity), 3 * parity
            registers.add_up(count, 1.0, x)
            mean = registers.add_up(count + 1, x, x)
            registers.divide(count + 1, count)
            registers.add_up(count + 2, call("square", call("subtract", x, mean)), x)
        registers.read_out(dst)

    return Instruction("bn_stats", (rows.shape[0], 6), data.dtype, write, kept)


def aggregate(data: View, mask: object) -> Instruction:
    """The mean and the variance, from the triples that `gather` gives."""
    rows, kept = _rows(data, mask)
    if rows.shape[1] % 3:
        raise Invalid(f"bn_aggr takes triples, and a partition has {rows.shape[1]} elements")
    counts, means, squares = (_every(rows, 3, first) for first in range(3))

    def write(dst: View) -> None:
        registers = _Registers(rows.shape[0], 3, kept)
        registers.add_up(2, counts, counts)
        mean = registers.add_up(0, call("multiply", counts, means), counts)
        registers.divide(0, 2)
        spread = call("multiply", counts, call("square", call("subtract", means, mean)))
        registers.add_up(1, call("add", squares, spread), counts)
        registers.divide(1, 2)
        registers.read_out(dst)

    return Instruction("bn_aggr", (rows.shape[0], 2), data.dtype, write, kept)
