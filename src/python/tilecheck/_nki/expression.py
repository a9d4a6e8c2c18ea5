"""What a kernel holds as loop variables, index tiles (`arange`, `mgrid`) and masks."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

from tilecheck._nki.errors import Invalid, expected, not_modelled
from tilecheck._nki.index import ZERO, Conditions, Index, apply, lane, lanes, needs_value

Shape = tuple[int, ...]


def as_int(given: Any, what: str = "an integer") -> int:
    try:
        return operator.index(given)
    except TypeError:
        raise expected(what, given) from None


def as_index(given: object) -> Index:
    if isinstance(given, Expression) and not given.shape:
        return given.index
    return Index(as_int(given))


def scalar(index: Index) -> "Expression | int":
    return Expression(index) if index.terms else index.constant


def common_shape(shapes: Sequence[Shape]) -> Shape:
    """NumPy's broadcasting."""
    rank = max(map(len, shapes))
    result = []
    for extents in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True):
        if len(set(extents) - {1}) > 1:
            listed = " and ".join(str(shape) for shape in shapes if shape)
            raise Invalid(f"the shapes {listed} do not broadcast together")
        result.append(max(extents))
    return tuple(result)


def widened(index: Index, shape: Shape, rank: int) -> Index:
    """Renumbers the lanes of `shape` for leading axes that bring it to `rank`."""
    return index if rank == len(shape) else index.with_lanes(lanes(len(shape), rank - len(shape)))


def _is_whole(given: object) -> bool:
    return isinstance(given, Expression) or hasattr(type(given), "__index__")


def _on_its_value(function: str, reverse: bool = False) -> Callable[["Expression", Any], Any]:
    """An operator that no index can express."""
    return lambda self, other: self._on_value(function, other, reverse)


class Expression:
    """An integer that depends on loops, or with a shape, a tile of them. Lane k is axis k."""

    __array_ufunc__ = None

    def __init__(self, index: Index, shape: Shape = ()) -> None:
        self.index = index
        self.shape = shape

    def __repr__(self) -> str:
        return f"an index tile of shape {self.shape}" if self.shape else str(self.index)

    def __format__(self, _spec: str) -> str:
        return repr(self)

    def __index__(self) -> int:
        if self.shape:
            raise expected("one integer", self)
        low, high = self.index.extremes()
        if low != high:
            raise needs_value(self.index)
        return low

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __hash__(self) -> int:
        return hash(self.index if self.shape else self.__index__())

    __iter__ = None

    def __getitem__(self, key: object) -> "Expression":
        items = key if isinstance(key, tuple) else (key,)
        kept = [axis for axis, item in enumerate(items) if item is not None]
        if len(kept) != len(self.shape) or any(items[axis] != slice(None) for axis in kept):
            raise not_modelled("a subscript of an index tile other than `:` and `None`")
        extents = dict(zip(kept, self.shape, strict=True))
        shape = tuple(extents.get(axis, 1) for axis in range(len(items)))
        return Expression(self.index.with_lanes([lane(axis) for axis in kept]), shape)

    def _combine(self, function: str, other: Any, reverse: bool = False) -> Any:
        if isinstance(other, float):
            return self._on_value(function, other, reverse)
        if not _is_whole(other):
            return NotImplemented
        given = other if isinstance(other, Expression) else Expression(as_index(other))
        shape = common_shape([self.shape, given.shape])
        a, b = (widened(side.index, side.shape, len(shape)) for side in (self, given))
        index = _arithmetic(function, b, a) if reverse else _arithmetic(function, a, b)
        return Expression(index, shape) if shape else scalar(index)

    def _on_value(self, function: str, other: Any, reverse: bool) -> Any:
        if self.shape:
            raise not_modelled(f"this `{function}` on an index tile", "use nisa.iota")
        operands = (other, self.__index__()) if reverse else (self.__index__(), other)
        return _ON_VALUES[function](*operands)

    def __add__(self, other: object) -> Any:
        return self._combine("+", other)

    def __sub__(self, other: object) -> Any:
        return self._combine("-", other)

    def __rsub__(self, other: object) -> Any:
        return self._combine("-", other, reverse=True)

    def __mul__(self, other: object) -> Any:
        return self._combine("*", other)

    def __floordiv__(self, other: object) -> Any:
        return self._combine("//", other)

    def __rfloordiv__(self, other: object) -> Any:
        return self._combine("//", other, reverse=True)

    def __mod__(self, other: object) -> Any:
        return self._combine("%", other)

    def __rmod__(self, other: object) -> Any:
        return self._combine("%", other, reverse=True)

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> int:
        return abs(self.__index__())

    __radd__ = __add__
    __rmul__ = __mul__
    __truediv__, __rtruediv__ = _on_its_value("/"), _on_its_value("/", reverse=True)
    __pow__, __rpow__ = _on_its_value("**"), _on_its_value("**", reverse=True)
    __lshift__, __rlshift__ = _on_its_value("<<"), _on_its_value("<<", reverse=True)
    __rshift__, __rrshift__ = _on_its_value(">>"), _on_its_value(">>", reverse=True)
    __and__ = __rand__ = _on_its_value("&")
    __or__ = __ror__ = _on_its_value("|")
    __xor__ = __rxor__ = _on_its_value("^")

    def _compare(self, other: object, *signs: int, margin: int = 0) -> Any:
        if isinstance(other, float) and math.isfinite(other):
            if not other.is_integer():
                bounds = (math.ceil(other) if sign > 0 else math.floor(other) for sign in signs)
                return reduce(operator.and_, map(self._compare, bounds, signs))
            other = int(other)
        if not _is_whole(other):
            return NotImplemented
        difference = self - other
        if isinstance(difference, int):
            return all(difference * sign >= margin for sign in signs)
        return Mask(tuple(difference.index * sign - margin for sign in signs), difference.shape)

    def __ge__(self, other: object) -> Any:
        return self._compare(other, 1)

    def __gt__(self, other: object) -> Any:
        return self._compare(other, 1, margin=1)

    def __le__(self, other: object) -> Any:
        return self._compare(other, -1)

    def __lt__(self, other: object) -> Any:
        return self._compare(other, -1, margin=1)

    def __eq__(self, other: object) -> Any:
        return self._compare(other, 1, -1)

    def __ne__(self, other: object) -> Any:
        equal = self == other
        return ~equal if isinstance(equal, Mask) else not equal


_ON_VALUES = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}


def _arithmetic(function: str, a: Index, b: Index) -> Index:
    if function in "+-":
        return a + b if function == "+" else a - b
    if function == "*" and not (a.terms and b.terms):
        return a * b.constant if a.terms else b * a.constant
    if a.lanes() or b.lanes():
        raise not_modelled(f"this `{function}` on an index tile, which is not affine")
    if function == "*":
        return apply("*", a, b)
    if b.terms or b.constant <= 0:
        raise needs_value(b) if b.terms else not_modelled(f"`{function} {b}` in an index")
    if all(scale % b.constant == 0 for _, scale in a.terms):
        quotient = Index(a.constant // b.constant, tuple((t, s // b.constant) for t, s in a.terms))
        return quotient if function == "//" else Index(a.constant % b.constant)
    return apply(function, a, b)


class Mask:
    """Holds where all of its conditions do."""

    __array_ufunc__ = None

    def __init__(self, conditions: Conditions, shape: Shape = ()) -> None:
        self.conditions = conditions
        self.shape = shape

    def __repr__(self) -> str:
        return " & ".join(f"({condition.as_condition()})" for condition in self.conditions)

    def __and__(self, other: object) -> "Mask":
        given = as_mask(other)
        rank = max(len(self.shape), len(given.shape))
        conditions = [widened(c, m.shape, rank) for m in (self, given) for c in m.conditions]
        return Mask(tuple(conditions), common_shape([self.shape, given.shape]))

    def __invert__(self) -> "Mask":
        return Mask((self._least() * -1 - 1,), self.shape)

    def __or__(self, other: object) -> "Mask":
        return ~(~self & ~as_mask(other))

    __rand__ = __and__
    __ror__ = __or__

    def __bool__(self) -> bool:
        decided = self.decided()
        if decided is None:
            raise needs_value(*self.conditions, use="to decide this condition")
        return decided

    def decided(self) -> bool | None:
        """None unless it is the same in all iterations."""
        if self.shape:
            raise Invalid("control flow cannot depend on an index tile; use `mask=`, and `&`")
        low, high = self._least().extremes()
        return None if low < 0 <= high else low >= 0

    def _least(self) -> Index:
        least, *others = self.conditions or (ZERO,)
        if others and any(condition.lanes() for condition in self.conditions):
            raise not_modelled("`|`, `!=` or `~` on a mask of index tiles", "join them with `&`")
        for other in others:
            least = apply("min", least, other)
        return least


def as_mask(given: object) -> Mask:
    if isinstance(given, Mask):
        return given
    if given is None or type(given).__name__ in ("bool", "bool_"):
        return Mask(() if given is None or given else (Index(-1),))
    raise expected("a mask, which compares loop variables or index tiles", given)


class Span(NamedTuple):
    """What a slice selects. `extent` is the most that `size` can be, in any iteration."""

    start: Index
    step: int
    extent: int
    size: Index

    def at(self, position: Index) -> Index:
        return self.start + position * self.step

    def limits(self, position: Index) -> Conditions:
        return (self.size - position * self.step - 1,) if self.size.terms else ()


def span_of(start: object, stop: object, step: object) -> Span:
    stride = 1 if step is None else as_int(step)
    if stride == 0:
        raise Invalid("a step cannot be 0")
    first = ZERO if start is None else as_index(start)
    size = (as_index(stop) - first) * (1 if stride > 0 else -1)
    extent = max(-(-size.extremes()[1] // abs(stride)), 0)
    if stride < 0 and size.terms:
        raise needs_value(size)
    return Span(first, stride, extent, size)


def _index_tile(span: Span, axis: int, shape: Shape) -> Expression:
    if span.size.terms:
        raise needs_value(span.size, use="for the size of an index tile")
    if span.extent < 1:
        raise Invalid("an index tile cannot be empty")
    return Expression(span.at(lane(axis) if span.extent > 1 else ZERO), shape)


def range_span(arguments: Sequence[object]) -> Span:
    if not 1 <= len(arguments) <= 3:
        raise Invalid(f"a range takes 1 to 3 arguments, not {len(arguments)}")
    start, stop, step = (0, arguments[0], 1) if len(arguments) == 1 else (*arguments, 1)[:3]
    return span_of(start, stop, step)


def arange(*arguments: object) -> Expression:
    span = range_span(arguments)
    return _index_tile(span, 0, (span.extent,))


class IndexTiles(tuple[Expression, ...]):
    p = property(operator.itemgetter(0))
    x = property(operator.itemgetter(1))
    y = property(operator.itemgetter(2))
    z = property(operator.itemgetter(3))


class MeshGrid:
    def __getitem__(self, key: Any) -> IndexTiles | Expression:
        items = key if isinstance(key, tuple) else (key,)
        if not all(isinstance(item, slice) for item in items):
            raise expected("slices", key)
        spans = [span_of(item.start, item.stop, item.step) for item in items]
        shape = tuple(span.extent for span in spans)
        tiles = IndexTiles(_index_tile(span, axis, shape) for axis, span in enumerate(spans))
        return tiles if isinstance(key, tuple) else tiles[0]
