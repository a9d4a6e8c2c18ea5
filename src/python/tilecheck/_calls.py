"""A step with its types, as the two translators take it.

A backend evaluates the very source text that `export` prints, so a reproducer cannot differ from
what failed. None of a user's text enters that source: tensors are renamed, numbers are formatted
here, and every other word has passed tilecheck's validation.
"""

import math
import struct
from collections.abc import Iterable
from dataclasses import dataclass

from tilecheck._protocol import Json

BINARY = ("add", "subtract", "multiply", "divide", "maximum", "minimum")
UNARY = (
    *("relu", "neg", "abs", "exp", "log", "sqrt", "reciprocal"),
    *("sigmoid", "silu", "gelu", "tanh", "softplus"),
)
PLACEMENT = ("reshard", "to_memory_config", "interleaved_to_sharded", "sharded_to_interleaved")
MOVEMENT = (
    *PLACEMENT,
    *("to_layout", "reshape", "permute", "transpose", "concat", "slice", "pad", "repeat"),
    *("repeat_interleave", "convert_to_hwc", "read"),
)
QUEUEING = ("record_event", "wait_for_event", "begin_trace", "end_trace", "execute_trace")
BLOCK_FLOATS = ("bfloat8_b", "bfloat4_b")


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
    return "f" if is_float(dtype) else "i" if dtype == "int32" else "I"


def values_of(words: Iterable[int], dtype: str) -> list[float]:
    return [struct.unpack(word_format(dtype), struct.pack("I", word))[0] for word in words]


@dataclass(frozen=True)
class Call:
    step: Json
    #: The number of each operand's variable, and its type.
    numbers: list[int]
    types: list[Json]
    #: The same for the result. A step without one has -1 and an empty type.
    target: int
    result: Json

    @property
    def op(self) -> str:
        return str(self.step["op"])

    def operands(self, prefix: str) -> list[str]:
        return [f"{prefix}{number}" for number in self.numbers]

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

    def call(self, step: Json, result: Json | None) -> Call:
        names = step.get("in", [])
        target = -1
        if result is not None:
            name = step["into"] if "into" in step else step["out"]
            self.types[name] = result
            target = self.number(name)
        numbers = [self.number(name) for name in names]
        return Call(step, numbers, [self.types[name] for name in names], target, result or {})
