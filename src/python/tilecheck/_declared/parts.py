"""What a declaration is made of. docs/declared-ops.md describes each part."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

#: A number, or a formula over dims such as "n" or "2*k+1".
Bound = float | str

DTYPES = (
    "bfloat16",
    "float32",
    "int32",
    "uint32",
    "uint16",
    "uint8",
    "bfloat8_b",
    "bfloat4_b",
    "int8",
)
LAYOUTS = ("tile", "row_major")
BUFFER_TYPES = ("dram", "l1")
MEMORY_LAYOUTS = ("interleaved", "height_sharded", "width_sharded", "block_sharded")


class Mistake(ValueError):
    """A declaration, or code that it names, is at fault. The message begins with the place."""


@dataclass(frozen=True)
class Place:
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    def mistake(self, cause: str) -> Mistake:
        return Mistake(f"{self}: {cause}")


def caller() -> Place:
    """Of the function that calls this."""
    frame = sys._getframe(2)
    return Place(frame.f_code.co_filename, frame.f_lineno)


@dataclass(frozen=True)
class Integer:
    least: Bound
    most: Bound | None
    step: Bound
    place: Place


@dataclass(frozen=True)
class Real:
    low: Bound
    high: Bound
    place: Place


@dataclass(frozen=True)
class Choice:
    values: tuple[Any, ...]
    place: Place
    #: The names that its values were made from, for `export`.
    scope: Mapping[str, object] = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True)
class Axis:
    input: str
    extent: str | None
    place: Place


@dataclass(frozen=True)
class ResultMemory:
    place: Place


Attribute = Integer | Real | Choice | Axis | ResultMemory


@dataclass(frozen=True)
class Input:
    shape: str
    dtypes: tuple[str, ...]
    layouts: tuple[str, ...]
    buffer_types: tuple[str, ...]
    memory_layouts: tuple[str, ...]
    low: Bound | None
    high: Bound | None
    optional: bool
    count: Integer | None
    broadcast: bool
    along: tuple[str, Bound] | None
    distinct: bool
    place: Place


@dataclass(frozen=True)
class Accuracy:
    roundings: float
    ulps: float
    rtol: float
    atol: float
    in_bfloat16: bool


def _names(what: str, given: object, known: tuple[str, ...], place: Place) -> tuple[str, ...]:
    """Takes torch's and TT-NN's own objects too."""
    items = given if isinstance(given, list | tuple) else [given]
    names = tuple(str(item).rpartition(".")[2].lower() for item in items)
    for name in names:
        if name not in known:
            raise place.mistake(f"unknown {what} {name!r} (choices: {', '.join(known)})")
    if not names:
        raise place.mistake(f"the list of {what}s is empty")
    return names


def _require_order(low: Bound | None, high: Bound | None, place: Place, gap: bool) -> None:
    if isinstance(low, str | None) or isinstance(high, str | None):
        return
    if not (low < high if gap else low <= high):
        raise place.mistake(f"the range from {low} to {high} is empty")


def tensor(
    shape: str,
    dtypes: Sequence[object] = ("bfloat16", "float32"),
    layouts: Sequence[object] = LAYOUTS,
    buffer_types: Sequence[object] = BUFFER_TYPES,
    memory_layouts: Sequence[object] = MEMORY_LAYOUTS,
    low: Bound | None = None,
    high: Bound | None = None,
    *,
    optional: bool = False,
    count: Integer | None = None,
    broadcast: bool = False,
    along: tuple[str, Bound] | None = None,
    distinct: bool = False,
) -> Input:
    """An input, such as `tensor("... n")`. Its values lie in [low, high)."""
    place = caller()
    if not isinstance(shape, str):
        raise place.mistake(f'a shape is a string such as "... h 32", not {shape!r}')
    if count is not None and (optional or not isinstance(count, Integer)):
        raise place.mistake("count takes an integer(least, most), and cannot go with optional")
    _require_order(low, high, place, gap=True)
    return Input(
        shape,
        _names("dtype", dtypes, DTYPES, place),
        _names("layout", layouts, LAYOUTS, place),
        _names("buffer type", buffer_types, BUFFER_TYPES, place),
        _names("memory layout", memory_layouts, (*MEMORY_LAYOUTS, "nd_sharded"), place),
        *(low, high, optional, count, broadcast, along, distinct, place),
    )


def integer(least: int | str, most: int | str | None = None, step: int | str = 1) -> Integer:
    """least, least + step and so on, up to and with `most`."""
    place = caller()
    if not all(isinstance(bound, int | str) for bound in (least, most or 0, step)):
        raise place.mistake("integer takes whole numbers or names of dims")
    _require_order(least, most, place, gap=False)
    if isinstance(step, int) and step < 1:
        raise place.mistake(f"the step must be at least 1, not {step}")
    return Integer(least, most, step, place)


def real(low: Bound, high: Bound) -> Real:
    place = caller()
    _require_order(low, high, place, gap=False)
    return Real(low, high, place)


def choice(*values: object) -> Choice:
    """One of these values, which may be any objects. It shrinks toward the first."""
    place = caller()
    if not values:
        raise place.mistake("choice needs at least one value")
    frame = sys._getframe(1)
    return Choice(values, place, {**frame.f_globals, **frame.f_locals})


def axis(input: str, extent: str | None = None) -> Axis:
    """An axis of that input, which may be negative. `extent` names the input's extent along it."""
    return Axis(input, extent, caller())


def result_memory() -> ResultMemory:
    """A `ttnn.MemoryConfig` for the results, or None. The results must then be in that memory."""
    return ResultMemory(caller())


def within(
    *,
    roundings: float = 0,
    ulps: float = 0,
    rtol: float = 0,
    atol: float = 0,
    in_bfloat16: bool = False,
) -> Accuracy:
    """How far a result may be off. The parts add up.

    `in_bfloat16` is for an op that calculates in bfloat16 although its inputs are float32.
    """
    if not all(0 <= part < float("inf") for part in (roundings, ulps, rtol, atol)):
        raise caller().mistake("an accuracy is finite and not negative")
    return Accuracy(roundings, ulps, rtol, atol, bool(in_bfloat16))
