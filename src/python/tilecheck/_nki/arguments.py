"""Turns each --arg into a tensor in HBM or a Python value."""

import ast
import inspect
import math
import os
import re
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tilecheck._nki.dtypes import DTYPES, DType, as_dtype
from tilecheck._nki.errors import Invalid, Stop, definition_of
from tilecheck._nki.expression import Shape

_MOST_ELEMENTS = 1 << 28
# Small enough that sums and products of a few do not saturate.
_INTEGERS_BELOW = 10


@dataclass
class TensorSpec:
    shape: Shape
    dtype: DType
    # The case's `data`.
    data: dict[str, Any]


@dataclass
class Argument:
    # Empty if it is given by position.
    keyword: str
    value: object


def _npy_header(path: str) -> tuple[Shape, str]:
    try:
        with open(path, "rb") as file:
            magic = file.read(8)
            layout = "<H" if magic[6] == 1 else "<I"
            (length,) = struct.unpack(layout, file.read(struct.calcsize(layout)))
            header = ast.literal_eval(file.read(min(length, 1 << 16)).decode())
            return tuple(header["shape"]), str(header["descr"])
    except OSError as error:
        raise Invalid(f"cannot read it: {error.strerror}") from None
    except (ValueError, SyntaxError, LookupError, TypeError, struct.error):
        raise Invalid("it is not a .npy file") from None


def _from_npy(path: str, dtype: str | None, link: str) -> TensorSpec:
    """A case names its .npy files relative to itself, so `link` is made to stand beside it."""
    shape, code = _npy_header(path)
    kind = {"f": "float", "i": "int", "u": "uint", "b": "bool"}.get(code[1:2])
    if kind is None or not code[2:].isdigit():
        raise Invalid("the array must hold floats, integers or booleans")
    own = kind if kind == "bool" else f"{kind}{min(8 * int(code[2:]), 32)}"
    os.symlink(os.path.abspath(path), link)
    return TensorSpec(shape or (1,), as_dtype(dtype or own), {"npy": os.path.basename(link)})


def _random(shape: str, dtype: DType, seed: int) -> TensorSpec:
    data: dict[str, Any] = {"fill": "random", "seed": seed}
    if not dtype.is_float:
        data |= {"low": 0, "high": 2 if dtype == "bool" else _INTEGERS_BELOW}
    return TensorSpec(tuple(map(int, shape.split("x"))), dtype, data)


def _value(text: str, seed: int, link: str) -> object:
    if match := re.fullmatch(r"(.*\.npy)(?::(\w+))?", text, re.S):
        return _from_npy(match[1], match[2], link)
    if match := re.fullmatch(r"(\d+(?:x\d+)*):(\w+)", text):
        return _random(match[1], as_dtype(match[2]), seed)
    if text in DTYPES:
        return DTYPES[text]
    try:
        if not re.fullmatch(r"0x\d+", text):  # More likely a shape than a hexadecimal number.
            return ast.literal_eval(text)
    except (ValueError, SyntaxError, MemoryError, RecursionError):
        pass
    raise Invalid("expected a tensor such as 128x512:float32, a .npy file or a Python literal")


def parse_argument(text: str, position: int, seed: int, folder: str) -> Argument:
    named = re.fullmatch(r"([^\W\d]\w*)=(.*)", text, re.S) if not os.path.exists(text) else None
    keyword, given = (named[1], named[2]) if named else ("", text)
    try:
        link = os.path.join(folder, f"given{position}.npy")
        value = _value(given, (seed * 1000 + position) % 2**64, link)
        if isinstance(value, TensorSpec) and not 0 < math.prod(value.shape) <= _MOST_ELEMENTS:
            raise Invalid(f"a tensor has 1 to {_MOST_ELEMENTS:,} elements")
    except Stop as stop:
        raise type(stop)(f"--arg {text}: {stop}") from None
    return Argument(keyword, value)


def split(arguments: Sequence[Argument], values: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
    pairs = list(zip(arguments, values, strict=True))
    named = {argument.keyword: value for argument, value in pairs if argument.keyword}
    return [value for argument, value in pairs if not argument.keyword], named


def parameter_names(function: Callable[..., Any], arguments: Sequence[Argument]) -> list[str]:
    """The parameter that each argument goes to."""
    signature = inspect.signature(function)
    positions, keywords = split(arguments, range(len(arguments)))
    try:
        if len(positions) + len(keywords) < len(arguments):
            raise TypeError("a name is given twice")
        bound = signature.bind(*positions, **keywords).arguments
    except TypeError as error:
        listed = ", ".join(
            p.name if p.default is p.empty else f"{p.name}={p.default!r}"
            for p in signature.parameters.values()
        )
        name = getattr(function, "__name__", "the function")
        raise Invalid(
            f"{name}({listed}) cannot be called with {len(arguments)} --arg: {error}",
            definition_of(function),
        ) from None
    names = {at: name for name, at in bound.items() if isinstance(at, int)}
    return [names.get(position, f"arg{position}") for position in range(len(arguments))]
