"""Loops and branches. `rewrite` makes the user's statements call the functions at the end."""

import builtins
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from tilecheck._nki.errors import CannotRun, Invalid, Stop, Undecided, Unusable, here, not_modelled
from tilecheck._nki.expression import Expression, Mask, Span, as_index, range_span, scalar
from tilecheck._nki.index import Unroll, apply, needs_value, of
from tilecheck._nki.tensor import Tensor, view_of
from tilecheck._nki.trace import current, is_tracing

_NOT_CARRIED = (
    "{name} is the same at the start of every iteration of the loop at line {line}, as legacy NKI "
    "evaluates a body once; compute it from the loop's variable, or if it is a tile assign to "
    "{name}[...]"
)


@dataclass
class SymbolicLoop:
    """Yields once, as in legacy NKI: a variable that stands for every iteration."""

    span: Span
    kind: str
    spelling: str
    name: str = "i"
    # The Python variables that the body seems to hand from one iteration to the next.
    carried: Sequence[str] = ()

    def __iter__(self) -> Iterator[Expression | int]:
        trace, source = current(), here()
        if self.span.extent == 0:
            return
        kind = self.kind if trace.keeps_promises else "static"
        frame = sys._getframe(1)
        before = {name: frame.f_locals.get(name) for name in self.carried}
        with trace.loop(self.name, self.span.extent, kind, self.spelling) as loop:
            position = of(loop.variable)
            try:
                with trace.guarded(self.span.limits(position)):
                    yield scalar(self.span.at(position))
            except GeneratorExit:
                trace.failure = trace.failure or not_modelled(f"leaving a {self.spelling} early")
                trace.failure.source = trace.failure.source or source
                raise
        if not loop.body and self.spelling == "range":
            raise Unroll("", source)  # It only computes in Python.
        for name, value in before.items():
            if frame.f_locals.get(name) is not value and self.span.extent > 1:
                trace.notes[_NOT_CARRIED.format(name=name, line=source.line)] = None

    def __len__(self) -> int:
        return self.span.extent


def static_range(*arguments: Any, directives: object = None) -> range:
    return range(*arguments)


def _legacy_range(kind: str) -> Callable[..., SymbolicLoop]:
    def function(*arguments: object, directives: object = None) -> SymbolicLoop:
        return SymbolicLoop(range_span(arguments), kind, f"{kind}_range")

    return function


RANGES: dict[str, dict[str, Any]] = {
    "legacy": {
        "affine_range": _legacy_range("affine"),
        "sequential_range": _legacy_range("sequential"),
        "static_range": static_range,
    },
    "current": dict.fromkeys(
        ("affine_range", "sequential_range", "static_range", "range"), static_range
    ),
}


class Branch:
    """An `if`. Where loop variables decide it, both sides are traced, each under a mask."""

    def __init__(self, test: object) -> None:
        test = _as_condition(test)
        self.is_symbolic = isinstance(test, Mask)
        self.then = self.is_symbolic or bool(test)
        self.otherwise = self.is_symbolic or not self.then
        if isinstance(test, Mask):
            self._test, self._source, self._outer = test, here(), current().guards
            current().guards = self._outer + test.conditions

    def _read(self, scope: Mapping[str, object]) -> list[object]:
        return [scope[name] if name in scope else self._undecided(name) for name in self._names]

    def remember(self, scope: Mapping[str, object], names: Sequence[str]) -> None:
        """`names` are the variables that either side assigns."""
        self._names = names
        self._before = self._read(scope)

    def switch(self, scope: Mapping[str, object]) -> list[object]:
        self._after_then = self._read(scope)
        current().guards = self._outer + (~self._test).conditions
        return self._before

    def merge(self, scope: Mapping[str, object]) -> list[object]:
        current().guards = self._outer
        return [
            a if a is b else self._undecided(name, Tensor in (type(a), type(b)))
            for name, a, b in zip(self._names, self._after_then, self._read(scope), strict=True)
        ]

    def _undecided(self, name: str, is_tensor: bool = False) -> Undecided:
        def reason() -> Stop:
            if is_tensor:
                return Invalid(
                    f"{name} was made under the `if` at line {self._source.line}, and NKI does "
                    "not let it be used after that. Declare it before the `if`, and update it "
                    f"with `{name}[...] = value`."
                )
            use = f"to choose the value of {name} at line {self._source.line}"
            return needs_value(*self._test.conditions, use=use)

        return Undecided(reason)


def _as_condition(test: object) -> object:
    """A Mask only if it differs between iterations."""
    if isinstance(test, Expression):
        test = test != 0
    if isinstance(test, Mask) and (decided := test.decided()) is not None:
        return decided
    return test


def junction(is_and: bool, *parts: Callable[[], object]) -> object:
    """`and` or `or` in the test of an `if`."""
    masks: list[Mask] = []
    for part in parts:
        value = _as_condition(part())
        if isinstance(value, Mask):
            masks.append(value)
        elif bool(value) != is_and:
            return not is_and
    return reduce(Mask.__and__ if is_and else Mask.__or__, masks) if masks else is_and


def negation(test: object) -> object:
    value = _as_condition(test)
    return ~value if isinstance(value, Mask) else not value


def extreme(function: Callable[..., object], *arguments: object) -> object:
    """`min(a, b)` or `max(a, b)`, which may be of loop variables."""
    is_builtin = function is builtins.min or function is builtins.max
    if not is_builtin or not any(isinstance(each, Expression) for each in arguments):
        return function(*arguments)
    return scalar(reduce(lambda a, b: apply(function.__name__, a, b), map(as_index, arguments)))


def plain_range(function: Callable[..., Iterable[object]], *arguments: object) -> Iterable[object]:
    """In the legacy dialect `range` means `sequential_range`."""
    if function is range and is_tracing():
        trace = current()
        if trace.dialect == "legacy" and here() not in trace.unrolled:
            return SymbolicLoop(range_span(arguments), "sequential", "range")
    return function(*arguments)


def named(name: str, value: object, *carried: str) -> object:
    """Lets findings speak of tiles and loops by the user's names."""
    if isinstance(value, SymbolicLoop):
        value.name, value.carried = name, carried
    elif isinstance(value, Tensor):
        view = view_of(value)
        if not view.buffer.name and view.shape == view.buffer.shape:
            view.buffer.name = name
    return value


def missing(error: ModuleNotFoundError, module: str) -> Unusable:
    """Lets a file import what only its tests or benchmarks need, such as torch_xla."""
    if not f"{module}.".startswith(f"{error.name}."):
        raise error
    return Unusable(lambda: missing_module(error))


def missing_module(error: ImportError) -> CannotRun:
    return CannotRun(
        f"this needs the module {error.name}, which {sys.executable} does not have. "
        "Install it, or name another interpreter with --python."
    )
