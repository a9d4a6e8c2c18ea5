"""The loop kernel that is being recorded."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from tilecheck._nki.chips import Chip, default_chip
from tilecheck._nki.dtypes import DType
from tilecheck._nki.errors import CannotRun, Invalid, Source, Stop, here, not_modelled
from tilecheck._nki.expression import Expression, Shape
from tilecheck._nki.index import Conditions, Index, Variable
from tilecheck._nki.view import MOST_DIMS, Buffer, View, whole

# The limit of a case file.
_MOST_ITEMS = 500_000
MOVES = ("load", "store", "copy", "transpose", "gather", "scatter")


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


def with_views(value: Value, change: Callable[[View], View]) -> Value:
    if isinstance(value, Call):
        return Call(value.function, tuple(with_views(each, change) for each in value.arguments))
    return change(value) if isinstance(value, View) else value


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
    # How many `shared_hbm` tensors this program has declared by each name, or at each line.
    declared: dict[object, int]
    # What the programs have between them: see `cores`.
    link: Any = None


class Remark(NamedTuple):
    kind: str
    detail: str
    message: str
    is_warning: bool
    source: Source


class Names:
    """Those of a kernel's loops and buffers."""

    def __init__(self) -> None:
        self._uses = dict.fromkeys(("inf", "nan", "index", "min", "max", "pick"), 1)

    def copy(self) -> "Names":
        other = Names()
        other._uses = dict(self._uses)
        return other

    def unique(self, wish: str, source: Source) -> str:
        """A name that is taken gets its line, by which the user can tell which one is meant."""
        name = stem = re.sub(r"^[^A-Za-z]+", "", re.sub(r"\W", "_", wish, flags=re.A))[:64] or "i"
        if name in self._uses:
            name = stem = f"{stem}_line{source.line}"
        while name in self._uses:
            self._uses[stem] += 1
            name = f"{stem}_{self._uses[stem]}"
        self._uses[name] = 1
        return name


class Trace:
    def __init__(
        self, chip: Chip | None, unrolled: set[Source], probe: Callable[["Trace", Buffer], Any]
    ) -> None:
        self.given_chip = chip
        self._probe = probe
        self.dialect: str | None = None
        # The plain `range` loops to run as Python does.
        self.unrolled = unrolled
        self.top: list[Item] = []
        self.body = self.top
        self.nest: tuple[Variable, ...] = ()
        self.guards: Conditions = ()
        self.buffers: list[Buffer] = []
        self.shared: dict[object, Buffer] = {}
        self.core = 0
        # How often this core has waited for the other.
        self.phase = 0
        self.remarks: dict[tuple[str, Source], Remark] = {}
        # The registers in which an engine of a core sums between calls.
        self.accumulators: dict[tuple[int, str], View] = {}
        self.depends_on_data = False
        self.launch: Launch | None = None
        self.keeps_promises = True
        self.notes: dict[str, None] = {}
        # Set where nothing can be raised, and raised at the end.
        self.failure: Stop | None = None
        # The instructions that made the tiles, for as long as nothing else has written to these.
        self.results: dict[Buffer, Any] = {}
        self.names = Names()
        self._items = 0

    @property
    def chip(self) -> Chip:
        return self.given_chip or default_chip(self.dialect)

    def remark(
        self, kind: str, detail: str, message: str, warns: bool = False, at: Source | None = None
    ) -> None:
        """A finding or a warning that does not keep the kernel from running."""
        source = at or here()
        self.remarks.setdefault((detail, source), Remark(kind, detail, message, warns, source))

    def value_of(self, register: View) -> int:
        """What it holds at this point. The kernel so far is run to find out."""
        self.depends_on_data = True
        value = self._probe(self, register.buffer)
        if value is None:
            message = "this depends on a register whose value comes from unwritten memory"
            self.remark("uninitialised", "register", message)
        return int(value or 0)

    def speak(self, dialect: str) -> None:
        if self.dialect not in (None, dialect):
            raise not_modelled("a kernel that mixes `neuronxcc.nki` with `nki`")
        self.dialect = dialect

    def declare(self, shape: Shape, dtype: DType, space: str, hint: str) -> View:
        if len(shape) > MOST_DIMS:
            raise not_modelled(f"a tensor of more than {MOST_DIMS} dims")
        self._count()
        self.buffers.append(Buffer(shape, dtype, space, here(), self.nest, hint))
        if self.core and space != "hbm":
            self.buffers[-1].keys["core"] = self.core
        return whole(self.buffers[-1])

    def scratch(self, shape: Shape, dtype: DType, hint: str = "scratch") -> View:
        """For the steps of an instruction. It takes no room on the chip."""
        view = self.declare(shape, dtype, "hbm", hint)
        view.buffer.keys["scratch"] = True
        return view

    def staged(self, view: View, mask: Conditions = ()) -> View:
        """A copy with no gaps, which can take any shape."""
        copy = self.scratch(view.shape, view.dtype, view.buffer.name or view.buffer.hint)
        self.emit("copy", copy, view, mask=mask)
        return copy.masked(view.mask)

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
        views = views_in(dst, *src)
        if indirect := [view for view in views if view.indirect]:
            return self._emit_indirect(indirect, op, dst, src, mask, at=at, **keys)
        self._count()
        conditions = (*self.guards, *mask, *(c for view in views for c in view.mask))
        for view in views:
            view.buffer.accesses += 1
            _check_scope(view.buffer)
        indices = [leaf for leaf in leaves(*src) if isinstance(leaf, Index)]
        for index in (*conditions, *indices, *(i for view in views for i in view.indices)):
            _check_variables(index)
        dst.buffer.is_written = True
        self.results.pop(dst.buffer, None)
        if keys.get("float32") and all(view.dtype.is_float for view in views):
            del keys["float32"]
        keys |= {"core": self.core, "phase": self.phase}
        keys = {key: value for key, value in keys.items() if value}
        conditions = tuple(dict.fromkeys(c for c in conditions if c.terms or c.constant < 0))
        self.body.append(Statement(op, dst, src, conditions, at or here(), keys))

    def _emit_indirect(
        self,
        views: list[View],
        op: str,
        dst: View,
        src: Sequence[Value],
        mask: Conditions,
        **keys: Any,
    ) -> None:
        """Only a move can follow indices, so any other instruction gets one before or after it."""
        if op in MOVES and len(views) == 1 and (indirect := views[0].indirect):
            plain = replace(views[0], indirect=None)
            keys["indirect"] = {
                "dim": indirect.dim,
                "stride": indirect.stride,
                "limit": indirect.limit,
                "skip": indirect.skips,
            }
            if dst.indirect:
                self.emit("scatter", plain, src[0], indirect.offsets, mask=mask, **keys)
            else:
                self.emit("gather", dst, plain, indirect.offsets, mask=mask, **keys)
        elif views[-1] is not dst:
            plain_src = [
                with_views(s, lambda v: self.staged(v, mask) if v.indirect else v) for s in src
            ]
            self.emit(op, dst, *plain_src, mask=mask, **keys)
        elif op in ("reduce", "matmul") or keys.get("accumulate"):
            raise not_modelled(f"a {op} whose destination has an offset that depends on data")
        else:
            result = self.scratch(dst.shape, dst.dtype)
            self.emit(op, result, *src, mask=mask, **keys)
            self.emit("copy", dst, result, mask=mask)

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
        variable = Variable(self.names.unique(name, source), extent, spelling, source)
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


def current_chip() -> Chip:
    """A file may ask for the chip's sizes while it is imported."""
    return _active[-1].chip if _active else chip_at_import[0] or default_chip("current")


chip_at_import: list[Chip | None] = [None]
