"""A step with its types, as the two translators take it.

A backend evaluates the very source text that `export` prints, so a reproducer cannot differ from
what failed. None of a user's text enters that source: tensors are renamed, numbers are formatted
here, and every other word has passed tilecheck's validation.
"""

import math
import struct
from collections.abc import Iterable
from dataclasses import dataclass, replace

from tilecheck._protocol import Json

QUEUEING = ("record_event", "wait_for_event", "begin_trace", "end_trace", "execute_trace")
BLOCK_FLOATS = ("bfloat8_b", "bfloat4_b")
#: What it means for a step to leave an attribute out.
_DEFAULTS = {"dim": None, "keepdim": False, "largest": True, "epsilon": 1e-5, "mode": "nearest"}


def is_float(dtype: str) -> bool:
    return "float" in dtype


def literal(number: float | str) -> str:
    """Python source for a number of a case, which may be "nan", "inf" or "-inf"."""
    if isinstance(number, int):
        return str(number)
    value = float(number)
    return repr(value) if math.isfinite(value) else f'float("{value}")'


def word_format(dtype: str) -> str:
    """The `struct` code of one element on the wire."""
    return "f" if is_float(dtype) else "i" if dtype.startswith("int") else "I"


def values_of(words: Iterable[int], dtype: str) -> list[float]:
    return [struct.unpack(word_format(dtype), struct.pack("I", word))[0] for word in words]


@dataclass(frozen=True)
class Call:
    step: Json
    #: The number of each operand's variable, and its type.
    numbers: list[int]
    types: list[Json]
    #: The same for each result.
    targets: list[int]
    results: list[Json]
    #: Which of them `target` and `result` speak of.
    position: int = 0

    @property
    def op(self) -> str:
        return str(self.step["op"])

    @property
    def target(self) -> int:
        return self.targets[self.position]

    @property
    def result(self) -> Json:
        return self.results[self.position]

    @property
    def has_several_results(self) -> bool:
        return isinstance(self.step.get("out"), list)

    def each_result(self) -> list["Call"]:
        return [replace(self, position=position) for position in range(len(self.targets))]

    def operands(self, prefix: str) -> list[str]:
        return [f"{prefix}{number}" for number in self.numbers]

    def fill(self, template: str, operands: list[str]) -> str:
        """Puts the operands for {0}, {1} and so on, and an attribute for its {key}."""
        return template.format(*operands, **{**_DEFAULTS, **self.step})

    def ranges(self) -> list[range]:
        """The indices that a `slice` takes along each dim."""
        begins, ends = self.step["begins"], self.step["ends"]
        steps = self.step.get("step") or [1] * len(begins)
        cuts = zip(self.types[0]["shape"], begins, ends, steps, strict=True)
        return [range(extent)[begin:end:stride] for extent, begin, end, stride in cuts]


class Symbols:
    """Numbers a case's tensors, events and traces, and remembers the tensors' types."""

    def __init__(self) -> None:
        self._numbers: dict[str, dict[str, int]] = {}
        self.types: dict[str, Json] = {}

    def number(self, name: str, kind: str = "tensor") -> int:
        numbers = self._numbers.setdefault(kind, {})
        return numbers.setdefault(name, len(numbers))

    def call(self, step: Json, result: Json | list[Json] | None) -> Call:
        names = step.get("in", [])
        made = step.get("into", step.get("out"))
        if isinstance(result, list):
            results = dict(zip(made, result, strict=True))
        else:
            results = {made: result} if result else {}
        types = [self.types[name] for name in names]
        self.types |= results
        targets = [self.number(name) for name in results]
        return Call(
            step, [self.number(name) for name in names], types, targets, [*results.values()]
        )
