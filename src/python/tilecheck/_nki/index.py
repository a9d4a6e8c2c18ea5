"""The index expressions of a loop kernel."""

import itertools
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from tilecheck._nki.errors import Source, Stop, not_modelled

_MOST_POINTS_TRIED = 1 << 18


@dataclass(eq=False)
class Variable:
    """Runs from 0 to `extent` - 1. `spelling` is the call that made the loop."""

    name: str
    extent: int
    spelling: str
    source: Source
    is_open: bool = True

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Lane:
    number: int

    def __str__(self) -> str:
        return f"_{self.number}"


@dataclass(frozen=True)
class Apply:
    function: str
    arguments: tuple["Index", ...]

    def __str__(self) -> str:
        if self.function.isalpha():
            return f"{self.function}({', '.join(map(str, self.arguments))})"
        a, b = (text if text.isalnum() else f"({text})" for text in map(str, self.arguments))
        return f"({a} {self.function} {b})"


Atom = Variable | Lane | Apply

_FUNCTIONS: dict[str, Callable[..., int]] = {
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "min": min,
    "max": max,
    "pick": lambda n, *items: items[n % len(items)],
}


@dataclass(frozen=True)
class Index:
    """A constant plus scaled atoms. As a condition it means `index >= 0`."""

    constant: int = 0
    terms: tuple[tuple[Atom, int], ...] = ()

    def __add__(self, other: "Index | int") -> "Index":
        if isinstance(other, int):
            return Index(self.constant + other, self.terms)
        if not self.terms or not other.terms:
            return Index(self.constant + other.constant, self.terms or other.terms)
        scales = dict(self.terms)
        for atom, scale in other.terms:
            scales[atom] = scales.get(atom, 0) + scale
        terms = sorted((term for term in scales.items() if term[1]), key=_reading_order)
        return Index(self.constant + other.constant, tuple(terms))

    def __mul__(self, factor: int) -> "Index":
        terms = tuple((atom, scale * factor) for atom, scale in self.terms if factor)
        return Index(self.constant * factor, terms)

    def __sub__(self, other: "Index | int") -> "Index":
        return self + other * -1

    def __str__(self) -> str:
        parts = [
            ("- " if scale < 0 else "+ ")
            + (f"{abs(scale)}*" if abs(scale) != 1 else "")
            + str(atom)
            for atom, scale in self.terms
        ]
        if self.constant or not parts:
            parts.append(f"{'-' if self.constant < 0 else '+'} {abs(self.constant)}")
        text = " ".join(parts)
        return text[2:] if text[0] == "+" else "-" + text[2:]

    def as_condition(self) -> str:
        if self.terms and self.terms[-1][1] < 0:
            return f"{Index(0, self.terms) * -1} < {self.constant + 1}"
        return f"{Index(0, self.terms)} >= {-self.constant}"

    def leaves(self) -> Iterator[Variable | Lane]:
        for atom, _ in self.terms:
            if isinstance(atom, Apply):
                for argument in atom.arguments:
                    yield from argument.leaves()
            else:
                yield atom

    def variables(self) -> list[Variable]:
        return list(dict.fromkeys(leaf for leaf in self.leaves() if isinstance(leaf, Variable)))

    def lanes(self) -> dict[int, int]:
        """The scale of each lane that it mentions."""
        return {atom.number: scale for atom, scale in self.terms if isinstance(atom, Lane)}

    def with_lanes(self, values: Sequence["Index"] | Mapping[int, "Index"]) -> "Index":
        rest = tuple(term for term in self.terms if not isinstance(term[0], Lane))
        result = Index(self.constant, rest)
        for number, scale in self.lanes().items():
            result += values[number] * scale
        return result

    def at(self, point: Mapping[Variable, int]) -> int:
        total = self.constant
        for atom, scale in self.terms:
            if isinstance(atom, Apply):
                total += scale * _FUNCTIONS[atom.function](*(a.at(point) for a in atom.arguments))
            elif isinstance(atom, Variable):
                total += scale * point[atom]
        return total

    def extremes(self) -> tuple[int, int]:
        """The least and the greatest value over all iterations, with the lanes at 0."""
        variables = self.variables()
        is_linear = not any(isinstance(atom, Apply) for atom, _ in self.terms)
        tried = [{0, v.extent - 1} if is_linear else range(v.extent) for v in variables]
        if math.prod(map(len, tried)) > _MOST_POINTS_TRIED:
            raise needs_value(self)
        points = itertools.product(*tried)
        values = {self.at(dict(zip(variables, point, strict=True))) for point in points}
        return min(values), max(values)


ZERO = Index()
Conditions = tuple[Index, ...]


def _reading_order(term: tuple[Atom, int]) -> tuple[bool, str]:
    return isinstance(term[0], Lane), str(term[0])


def of(atom: Atom) -> Index:
    return Index(0, ((atom, 1),))


def lane(number: int) -> Index:
    return of(Lane(number))


def lanes(count: int, first: int = 0) -> list[Index]:
    return [lane(first + number) for number in range(count)]


def apply(function: str, *arguments: Index) -> Index:
    if not any(argument.terms for argument in arguments):
        return Index(_FUNCTIONS[function](*(argument.constant for argument in arguments)))
    return of(Apply(function, arguments))


def row_major(indices: Sequence[Index], shape: Sequence[int]) -> Index:
    flat = ZERO
    for index, extent in zip(indices, shape, strict=True):
        flat = flat * extent + index
    return flat


class Unroll(Stop):
    """Trace again, running the plain `range` loop at `source` as Python does."""


def needs_value(*indices: Index, use: str = "as a plain Python value") -> Stop:
    """A legacy loop's body is evaluated once, so Python never sees a value of its variable."""
    variables = [variable for index in indices for variable in index.variables()]
    for variable in variables:
        if variable.spelling != "range":
            return not_modelled(
                f"using {variable.name}, from {variable.spelling} at line {variable.source.line}, "
                + use,
                "legacy NKI evaluates a loop's body once for all iterations, unless the loop is a "
                "static_range",
            )
    return Unroll("", variables[0].source)
