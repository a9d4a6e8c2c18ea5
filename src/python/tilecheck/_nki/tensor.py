"""The tensor that a kernel holds: a view, with NKI's methods and operators."""

import math
from collections.abc import Callable
from dataclasses import replace
from enum import Enum
from typing import Any, NoReturn

from tilecheck._nki import operators
from tilecheck._nki.assignment import assign, produce, update
from tilecheck._nki.dtypes import BOOL, FLOAT32, DType, as_dtype
from tilecheck._nki.errors import Invalid, expected, not_modelled
from tilecheck._nki.expression import Expression, Mask, Shape, as_index, as_int
from tilecheck._nki.instruction import (
    Instruction,
    Operand,
    as_tile,
    common_dtype,
    elementwise,
    mask_on,
    move,
)
from tilecheck._nki.view import View

_BITWISE = "bitwise operators, except on the results of comparisons"


class Memory(Enum):
    sbuf = "sbuf"
    psum = "psum"
    private_hbm = "private_hbm"
    shared_hbm = "shared_hbm"
    hbm = "private_hbm"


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


def _bitwise(name: str) -> Callable[["Tensor", object], Any]:
    def method(self: "Tensor", other: object) -> Any:
        if not (isinstance(other, Tensor) and self.dtype == other.dtype == BOOL):
            raise not_modelled(_BITWISE)
        return result(applied(name, (self, other)), name)

    return method


class Tensor:
    def __init__(self, view: View) -> None:
        self._view = view
        self.shape = view.shape
        self.dtype = view.buffer.dtype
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

    __bool__ = __index__ = __float__ = _needs_data
    __iter__ = None
    __hash__ = object.__hash__

    def __len__(self) -> int:
        return self.shape[0]

    def _select(self, key: object) -> View:
        if isinstance(key, Mask):
            return self._view.masked(mask_on(key, self.shape))
        return self._view.subscript(key)

    def __getitem__(self, key: object) -> "Tensor":
        return Tensor(self._select(key))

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
        return self.broadcast_to(self._with_dims(dim, 1, (size,)))

    def permute(self, dims: Any) -> "Tensor":
        if self._view.on_chip and dims[0] != 0:
            raise Invalid("the partition dim must stay first")
        return Tensor(self._view.permuted(as_shape(dims)))

    def select(self, dim: int, index: object) -> "Tensor":
        return self[(*[slice(None)] * (dim % self.ndim), index)]

    def slice(self, dim: int, start: int, end: int, step: int = 1) -> "Tensor":
        return self.select(dim, slice(start, end, step))

    def ap(self, pattern: Any, offset: object = None, **options: object) -> "Tensor":
        harmless = {"indirect_dim": options.get("indirect_dim"), "dtype": self.dtype}
        for name, value in options.items():
            if value is not None and value != harmless.get(name):
                raise not_modelled(f"the option `{name}` of `.ap()`")
        pairs = [(as_int(stride), as_int(count)) for stride, count in pattern]
        if not pairs or any(count < 1 for _, count in pairs):
            raise Invalid(f"the access pattern {pattern} is empty")
        return Tensor(self._view.patterned(pairs, as_index(0 if offset is None else offset)))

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
        if self.dtype != BOOL:
            raise not_modelled(_BITWISE)
        return result(applied("logical_not", (self,)), "logical_not")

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
    __and__, __or__ = _bitwise("logical_and"), _bitwise("logical_or")
    __xor__ = _bitwise("not_equal")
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
