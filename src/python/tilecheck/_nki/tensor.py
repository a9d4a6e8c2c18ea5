"""The tensor that a kernel holds: a view, with NKI's methods and operators."""

import math
from collections.abc import Callable
from dataclasses import replace
from enum import Enum
from typing import Any, NoReturn, cast

from tilecheck._nki import operators, rules
from tilecheck._nki.assignment import assign, produce, update
from tilecheck._nki.dtypes import BOOL, FLOAT32, DType, as_dtype
from tilecheck._nki.errors import Invalid, Unusable, expected, here, not_modelled
from tilecheck._nki.expression import Expression, Mask, Shape, as_index, as_int
from tilecheck._nki.index import ZERO, lane
from tilecheck._nki.instruction import (
    Instruction,
    Operand,
    as_tile,
    common_dtype,
    elementwise,
    mask_on,
    move,
    on_bits,
    shaped,
)
from tilecheck._nki.trace import current
from tilecheck._nki.view import EmptySlice, Indirect, View

_MOST_PROBES = 1024


class Memory(Enum):
    sbuf = "sbuf"
    psum = "psum"
    private_hbm = "private_hbm"
    shared_hbm = "shared_hbm"
    hbm = "private_hbm"


class Register:
    """Python's `while` and `range` get the value that it has on these arguments."""

    def __init__(self, view: View) -> None:
        self.view = view
        self._probes = 0

    def __index__(self) -> int:
        self._probes += 1
        if self._probes > _MOST_PROBES:
            raise not_modelled(f"a loop on a register that goes on for over {_MOST_PROBES:,} trips")
        return current().value_of(self.view)

    def __bool__(self) -> bool:
        return self.__index__() != 0


def as_shape(given: Any) -> Shape:
    extents = given if isinstance(given, list | tuple) else (given,)
    return tuple(as_int(extent, "a shape of integers") for extent in extents)


def _operator(name: str, reverse: bool = False) -> Callable[["Tensor", object], Any]:
    def method(self: "Tensor", other: object) -> Any:
        if other is None or isinstance(other, str):
            return NotImplemented
        return result(applied(name, (other, self) if reverse else (self, other)), name)

    return method


def _accumulator(name: str) -> Callable[["Tensor", object], "Tensor"]:
    def method(self: "Tensor", other: object) -> "Tensor":
        update(self._view, name, operand(other, as_it_is=True))
        return self

    return method


def _bitwise(name: str, on_truths: str) -> Callable[["Tensor", object], Any]:
    def method(self: "Tensor", other: object) -> Any:
        chosen = (
            on_truths if isinstance(other, Tensor) and self.dtype == other.dtype == BOOL else name
        )
        return result(applied(chosen, (self, other)), chosen)

    return method


def _index_of(given: object) -> object:
    return (
        given.view
        if isinstance(given, Register)
        else given._view
        if isinstance(given, Tensor)
        else given
    )


def _listed_indices(index: View, count: int) -> View:
    """The first of them as a column. Several columns are read one after the other."""
    if index.size < count:
        raise Invalid(f"the pattern takes {count} indices, and vector_offset has {index.shape}")
    if index.shape[0] >= count:
        return index
    columns = shaped(index, (index.shape[0], index.size // index.shape[0])).permuted([1, 0])
    return shaped(columns, (index.size, 1))


class Tensor:
    def __init__(self, view: View) -> None:
        self._view = view
        self.shape = view.shape
        self.dtype = view.dtype
        self.ndim = len(view.shape)
        self.size = view.size
        self.itemsize = self.dtype.itemsize
        self.buffer = Memory.shared_hbm if view.buffer.is_shared else Memory[view.buffer.space]

    def __repr__(self) -> str:
        return f"a {self.dtype} tensor of shape {self.shape} in {self._view.buffer.space.upper()}"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise not_modelled(f"the tensor attribute `.{name}`")

    def _needs_data(self) -> NoReturn:
        raise not_modelled("indices or control flow that depend on a tensor's values")

    def __bool__(self) -> bool:
        """The current dialect tests an optional tensor with `if tensor:`."""
        return current().dialect == "current" or self._needs_data()

    __index__ = __float__ = _needs_data
    __iter__ = None
    __hash__ = object.__hash__

    def __len__(self) -> int:
        return self.shape[0]

    def _select(self, key: object) -> View:
        if isinstance(key, Mask):
            return self._view.masked(mask_on(key, self.shape))
        items = key if isinstance(key, tuple) else (key,)
        if current().dialect == "current" and all(it is not None and it is not ... for it in items):
            for dim, (item, extent) in enumerate(zip(items, self.shape, strict=False)):
                end = (
                    item.stop
                    if isinstance(item, slice)
                    else item + 1
                    if isinstance(item, int)
                    else 0
                )
                if isinstance(end, int) and end > extent:
                    self._overrun(dim, end, warns=True)
        return self._view.subscript(tuple(map(_index_of, items)))

    def _overrun(self, dim: int, end: int, warns: bool) -> None:
        """An overrun of the whole buffer is found when the view is used."""
        if self.size < math.prod(self._view.dims):
            message = f"this runs to {end} in dim {dim} of a view whose shape is {self.shape}"
            current().remark("out_of_bounds", "view", message, warns)

    @property
    def strides(self) -> Shape:
        return self._view.strides

    @property
    def offset(self) -> int:
        return self._view.start.constant

    def get_pattern(self) -> list[list[int]]:
        return [list(pair) for pair in zip(self.strides, self.shape, strict=True)]

    def is_contiguous(self) -> bool:
        dims = range(self._view.on_chip, self.ndim)
        return all(
            self.shape[d] == 1 or self.strides[d] == math.prod(self.shape[d + 1 :]) for d in dims
        )

    def is_indirect(self) -> bool:
        return self._view.indirect is not None

    def view(self, dtype: object) -> "Tensor":
        return Tensor(self._view.viewed(as_dtype(dtype)))

    reinterpret_cast = view

    def __getitem__(self, key: object) -> "Tensor":
        try:
            return Tensor(self._select(key))
        except EmptySlice as error:
            stop = Invalid(str(error), here())
            return cast(Tensor, Unusable(lambda: stop))

    def __setitem__(self, key: object, value: object) -> None:
        assign(self._select(key), operand(value, as_it_is=True))

    def reshape(self, shape: Any, *more: int) -> "Tensor":
        wanted = as_shape((shape, *more) if more else shape)
        known = math.prod(extent for extent in wanted if extent != -1)
        wanted = tuple(self.size // max(known, 1) if e == -1 else e for e in wanted)
        if math.prod(wanted) != self.size or min(wanted, default=0) < 1:
            raise Invalid(f"the shape {self.shape} cannot be reshaped to {wanted}")
        view = self._view.reshaped(wanted)
        if view is None:
            raise not_modelled(f"reshaping a view with gaps from {self.shape} to {wanted}")
        return Tensor(view.with_own_dims())

    def broadcast_to(self, shape: Any) -> "Tensor":
        view = self._view.broadcast(as_shape(shape))
        if view is None:
            raise Invalid(f"the shape {self.shape} does not broadcast to {as_shape(shape)}")
        return Tensor(view)

    def _with_dims(self, first: int, count: int, extents: Shape) -> Shape:
        if not -self.ndim <= first <= self.ndim - count:
            raise Invalid(f"the shape {self.shape} has no dim {first}")
        first += self.ndim + (count == 0) if first < 0 else 0
        return (*self.shape[:first], *extents, *self.shape[first + count :])

    def expand_dims(self, axis: int) -> "Tensor":
        return self.reshape(self._with_dims(axis, 0, (1,)))

    def expand_dim(self, dim: int) -> "Tensor":
        return self.expand_dims(dim)

    def squeeze_dim(self, dim: int) -> "Tensor":
        return self.reshape(self._with_dims(dim, 1, ()))

    def reshape_dim(self, dim: int, shape: Any) -> "Tensor":
        return self.reshape(self._with_dims(dim, 1, as_shape(shape)))

    def flatten_dims(self, start_dim: int, end_dim: int) -> "Tensor":
        return self.reshape(
            self._with_dims(start_dim, (end_dim - start_dim) % self.ndim + 1, (-1,))
        )

    def broadcast(self, dim: int, size: int) -> "Tensor":
        spread = self.broadcast_to(self._with_dims(dim, 1, (size,)))
        if self._view.on_chip and current().dialect == "current":
            rules.own_partitions(spread._view)
        return spread

    def permute(self, dims: Any) -> "Tensor":
        if self._view.on_chip and dims[0] != 0:
            raise Invalid("the partition dim must stay first")
        return Tensor(self._view.permuted(as_shape(dims)))

    def select(self, dim: int, index: object) -> "Tensor":
        return self[(*[slice(None)] * (dim % self.ndim), index)]

    def slice(self, dim: int, start: int, end: int, step: int = 1) -> "Tensor":
        if isinstance(end, int) and end > self.shape[dim]:
            self._overrun(dim, end, warns=False)
        return self.select(dim, slice(start, end, step))

    def vector_select(self, dim: int, vector_offset: object) -> "Tensor":
        if dim != 0:
            raise Invalid("vector_select takes only dim 0")
        return self[vector_offset]

    def rearrange(self, src_pattern: Any, dst_pattern: Any, fixed_sizes: Any = None) -> "Tensor":
        def groups(pattern: Any) -> list[tuple[str, ...]]:
            return [(each,) if isinstance(each, str) else tuple(each) for each in pattern]

        sizes = dict(fixed_sizes or {})
        for group, extent in zip(groups(src_pattern), self.shape, strict=True):
            known = math.prod(sizes.get(name, 1) for name in group)
            sizes |= {name: extent // known for name in group if name not in sizes}
        names = [name for group in groups(src_pattern) for name in group]
        order = [names.index(name) for group in groups(dst_pattern) for name in group]
        split = self.reshape([sizes[name] for name in names]).permute(order)
        return split.reshape(
            [math.prod(map(sizes.__getitem__, group)) for group in groups(dst_pattern)]
        )

    def ap(
        self,
        pattern: Any,
        offset: object = None,
        scalar_offset: object = None,
        vector_offset: object = None,
        indirect_dim: int | None = 0,
        dtype: object = None,
    ) -> "Tensor":
        pairs = [(as_int(stride), as_int(count)) for stride, count in pattern]
        if not pairs or any(count < 1 for _, count in pairs):
            raise Invalid(f"the access pattern {pattern} is empty")
        kind = self.dtype if dtype is None else as_dtype(dtype)
        start = as_index(0 if offset is None else offset)
        if scalar_offset is None and vector_offset is None:
            return Tensor(self._view.patterned(pairs, start, kind))
        dim = indirect_dim or 0
        stride = self.strides[dim] * self.itemsize // kind.itemsize
        index = _index_of(scalar_offset if vector_offset is None else vector_offset)
        if not isinstance(index, View):
            return Tensor(self._view.patterned(pairs, start + as_index(index) * stride, kind))
        if vector_offset is not None:
            index, pairs[0] = _listed_indices(index, pairs[0][1]), (0, pairs[0][1])
        view = self._view.patterned(pairs, start, kind)
        first = ZERO if vector_offset is None else lane(0)
        spread = index.through(view.shape, [first, *[ZERO] * (len(index.shape) - 1)])
        moved, stride = (0, stride) if not view.on_chip else (1, stride) if dim else (0, 1)
        return Tensor(replace(view, indirect=Indirect(spread, moved, stride, self.shape[dim])))

    def astype(self, dtype: object) -> "Tensor":
        return result(move(tile(self)), "cast", dtype)

    def assert_shape(self, shape: Any) -> "Tensor":
        if as_shape(shape) != self.shape:
            raise Invalid(f"the shape is {self.shape}, not {as_shape(shape)}")
        return self

    def __array_ufunc__(
        self, ufunc: object, method: str, *inputs: object, **options: object
    ) -> Any:
        name = operators.name_of(ufunc)
        if method != "__call__" or options or name not in operators.UNARY | operators.BINARY:
            raise not_modelled(f"this use of NumPy's `{name}` on a tile")
        return result(applied(name, inputs), name)

    def __neg__(self) -> "Tensor":
        return result(applied("negative", (self,)), "negative")

    def __abs__(self) -> "Tensor":
        return result(applied("abs", (self,)), "abs")

    def __invert__(self) -> Any:
        name = "logical_not" if self.dtype == BOOL else "invert"
        return result(applied(name, (self,)), name)

    def __itruediv__(self, other: object) -> "Tensor":
        self[...] = self / other
        return self

    def __matmul__(self, _other: object) -> NoReturn:
        raise not_modelled("the `@` operator", "call nl.matmul")

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __mod__, __pow__ = _operator("mod"), _operator("power")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
    __and__, __or__ = _bitwise("bitwise_and", "logical_and"), _bitwise("bitwise_or", "logical_or")
    __xor__ = _bitwise("bitwise_xor", "not_equal")
    __lshift__, __rshift__ = _operator("left_shift"), _operator("right_shift")
    __iadd__, __isub__, __imul__ = map(_accumulator, ("add", "subtract", "multiply"))


def view_of(given: object) -> View:
    if not isinstance(given, Tensor):
        raise expected("a tensor", given)
    return given._view


def tile(given: object) -> View:
    view = view_of(given)
    if not view.on_chip:
        raise Invalid(f"expected a tile in SBUF or PSUM, not {given}; load it first")
    return as_tile(view)


def in_hbm(given: object) -> View:
    view = view_of(given)
    if view.on_chip:
        raise expected("a tensor in HBM", given)
    return as_tile(view)


def number(given: Any) -> float:
    if isinstance(given, Expression | str) or not hasattr(type(given), "__float__"):
        raise expected("a number", given)
    return float(given)


def operand(given: object, as_it_is: bool = False) -> Operand:
    if isinstance(given, Tensor):
        return given._view if as_it_is else tile(given)
    if isinstance(given, Mask):
        raise not_modelled("a mask as a value", "select with nisa.affine_select")
    return given if isinstance(given, Expression) else number(given)


def applied(name: str, given: tuple[object, ...], mask: object = None) -> Instruction:
    operands = [operand(each) for each in given]
    formula = operators.UNARY[name] if len(given) == 1 else operators.BINARY[name]
    if name in operators.BITWISE:
        return on_bits(formula, operands, mask)
    instruction = elementwise(formula, operands, mask)
    if name in operators.PREDICATES or name == "logical_not":
        return replace(instruction, dtype=BOOL)
    if name == "divide":
        return replace(instruction, dtype=float_like(common_dtype(operands)))
    return instruction


def float_like(dtype: DType) -> DType:
    return dtype if dtype.is_float else FLOAT32


def result(instruction: Instruction, hint: str, dtype: object = None) -> Tensor:
    """Runs the instruction into a new tile."""
    if dtype is not None:
        instruction = replace(instruction, dtype=as_dtype(dtype), is_cast=True)
    return Tensor(produce(instruction, hint))
