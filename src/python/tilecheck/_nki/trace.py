"""The loop kernel that is being recorded."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tilecheck._nki.dtypes import DType
from tilecheck._nki.errors import CannotRun, Invalid, Source, Stop, here, not_modelled
from tilecheck._nki.expression import Expression, Shape
from tilecheck._nki.index import Conditions, Index, Variable
from tilecheck._nki.view import MOST_DIMS, Buffer, View, whole

# The limit of a case file.
_MOST_ITEMS = 500_000


class Call(NamedTuple):
    function: str
    arguments: tuple["Value", ...]


Value = View | Index | Call | float


def call(function: str, *arguments: Value) -> Call:
    return Call(function, arguments)


def leaves(*values: Value) -> Iterator[View | Index | float]:
    for value in values:
        if isinstance(value, Call):
            yield from leaves(*value.arguments)
        else:
            yield value


def views_in(*values: Value) -> list[View]:
    return [leaf for leaf in leaves(*values) if isinstance(leaf, View)]


@dataclass
class Statement:
    op: str
    dst: View
    src: Sequence[Value]
    mask: Conditions
    source: Source
    keys: dict[str, Any]


@dataclass
class Loop:
    variable: Variable
    kind: str
    body: list["Item"] = field(default_factory=list)


@dataclass
class Alternatives:
    """`x[...] = f(y)` writes straight into x, unless the result of f turns out to be used again."""

    result: Buffer
    accesses: int
    direct: list["Item"]
    copied: list["Item"]

    def chosen(self) -> list["Item"]:
        return self.direct if self.result.accesses == self.accesses else self.copied


Item = Statement | Loop | Alternatives


class Launch(NamedTuple):
    """The launch grid, as one of its programs sees it."""

    shape: Shape
    ids: Sequence[Expression | int]
    # The `shared_hbm` tensors that earlier programs made and this one has yet to ask for.
    shared: list[Buffer]


class Trace:
    def __init__(self, arch: str | None, unrolled: set[Source]) -> None:
        self.arch = arch
        self.dialect: str | None = None
        # The plain `range` loops to run as Python does.
        self.unrolled = unrolled
        self.top: list[Item] = []
        self.body = self.top
        self.nest: tuple[Variable, ...] = ()
        self.guards: Conditions = ()
        self.buffers: list[Buffer] = []
        self.shared: list[Buffer] = []
        self.launch: Launch | None = None
        self.keeps_promises = True
        self.notes: dict[str, None] = {}
        # Set where nothing can be raised, and raised at the end.
        self.failure: Stop | None = None
        # The instructions that made the tiles, for as long as nothing else has written to these.
        self.results: dict[Buffer, Any] = {}
        self._names: dict[str, int] = dict.fromkeys(
            ("inf", "nan", "index", "min", "max", "pick"), 1
        )
        self._items = 0

    def speak(self, dialect: str) -> None:
        if self.dialect not in (None, dialect):
            raise not_modelled("a kernel that mixes `neuronxcc.nki` with `nki`")
        self.dialect = dialect

    def unique_name(self, wish: str, source: Source) -> str:
        """A name that is taken gets its line, by which the user can tell which one is meant."""
        name = stem = re.sub(r"^[^A-Za-z]+", "", re.sub(r"\W", "_", wish, flags=re.A))[:64] or "i"
        if name in self._names:
            name = stem = f"{stem}_line{source.line}"
        while name in self._names:
            self._names[stem] += 1
            name = f"{stem}_{self._names[stem]}"
        self._names[name] = 1
        return name

    def declare(self, shape: Shape, dtype: DType, space: str, hint: str) -> View:
        if len(shape) > MOST_DIMS:
            raise not_modelled(f"a tensor of more than {MOST_DIMS} dims")
        self._count()
        self.buffers.append(Buffer(shape, dtype, space, here(), self.nest, hint))
        return whole(self.buffers[-1])

    def emit(
        self,
        op: str,
        dst: View,
        *src: Value,
        mask: Conditions = (),
        at: Source | None = None,
        **keys: Any,
    ) -> None:
        """The grid is the shape of `dst`, which the other views share."""
        if len(dst.shape) > MOST_DIMS:
            raise not_modelled(f"an instruction over more than {MOST_DIMS} axes")
        self._count()
        views = views_in(dst, *src)
        conditions = (*self.guards, *mask, *(c for view in views for c in view.mask))
        for view in views:
            view.buffer.accesses += 1
            _check_scope(view.buffer)
        indices = [leaf for leaf in leaves(*src) if isinstance(leaf, Index)]
        for index in (*conditions, *indices, *(i for view in views for i in view.indices)):
            _check_variables(index)
        dst.buffer.is_written = True
        self.results.pop(dst.buffer, None)
        keys = {key: value for key, value in keys.items() if value}
        conditions = tuple(dict.fromkeys(c for c in conditions if c.terms or c.constant < 0))
        self.body.append(Statement(op, dst, src, conditions, at or here(), keys))

    def _count(self) -> None:
        self._items += 1
        if self._items > _MOST_ITEMS:
            raise CannotRun(
                f"the kernel unrolls to more than {_MOST_ITEMS:,} instructions and tiles; "
                "check it on smaller arguments"
            )

    @contextmanager
    def aside(self) -> Iterator[list[Item]]:
        """Collects what is emitted, and leaves it out of the kernel."""
        outer, self.body = self.body, []
        try:
            yield self.body
        finally:
            self.body = outer

    @contextmanager
    def guarded(self, conditions: Conditions) -> Iterator[None]:
        outer, self.guards = self.guards, self.guards + conditions
        try:
            yield
        finally:
            self.guards = outer

    @contextmanager
    def loop(
        self, name: str, extent: int, kind: str, spelling: str, source: Source | None = None
    ) -> Iterator[Loop]:
        source = source or here()
        variable = Variable(self.unique_name(name, source), extent, spelling, source)
        loop = Loop(variable, kind)
        self.body.append(loop)
        outer = self.body, self.nest
        self.body, self.nest = loop.body, (*self.nest, variable)
        try:
            yield loop
        finally:
            variable.is_open = False
            self.body, self.nest = outer


def _check_scope(buffer: Buffer) -> None:
    if buffer.nest and not buffer.nest[-1].is_open:
        raise Invalid(
            f"{buffer.name or 'this tile'} was made at line {buffer.source.line}, inside the loop "
            f"at line {buffer.nest[-1].source.line}, and NKI does not let it be used after that "
            "loop. Declare it before the loop, and update it with `name[...] = value`."
        )


def _check_variables(index: Index) -> None:
    for variable in index.variables():
        if not variable.is_open:
            raise Invalid(
                f"the variable {variable.name} is used after its loop, which is at line "
                f"{variable.source.line}"
            )


_active: list[Trace] = []


def is_tracing() -> bool:
    return bool(_active)


def current() -> Trace:
    if not _active:
        raise Invalid(
            "this runs NKI while the file is being imported; put it under "
            '`if __name__ == "__main__":`'
        )
    return _active[-1]


@contextmanager
def recording(trace: Trace) -> Iterator[None]:
    _active.append(trace)
    try:
        yield
    finally:
        _active.pop()
