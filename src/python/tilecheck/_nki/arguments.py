"""Turns each --arg into a tensor in HBM or a Python value."""

import ast
import inspect
import math
import os
import re
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tilecheck._nki import names
from tilecheck._nki.dtypes import DTYPES, FLOATS, PACKED, DType, as_dtype
from tilecheck._nki.errors import Invalid, Stop, definition_of
from tilecheck._nki.expression import Shape

_MOST_ELEMENTS = 1 << 28
# Small enough that sums and products of a few do not saturate.
_INTEGERS_BELOW = 10
# As exponents, for scales from 1/8 to 2.
_USUAL_SCALES = (124, 129)


@dataclass
class TensorSpec:
    shape: Shape
    dtype: DType
    # The case's `data`.
    data: dict[str, Any]
    # Whether the user, or a search, has said which values it holds.
    has_own_values: bool = False
    # Of a random tensor of packed numbers, whose last dim is four times as long.
    packed_as: DType | None = None


@dataclass
class Argument:
    # Empty if it is given by position.
    keyword: str
    value: object
    text: str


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
    Path(link).unlink(missing_ok=True)
    os.symlink(os.path.abspath(path), link)
    return TensorSpec(shape or (1,), as_dtype(dtype or own), {"npy": os.path.basename(link)})


def _values(text: str | None, dtype: DType) -> dict[str, Any]:
    is_float = dtype.stored_as in FLOATS
    if text is None:
        if is_float or dtype.name in PACKED:
            return {}
        low, high = {"bool": (0, 2), "float8_e8m0fnu": _USUAL_SCALES}.get(
            dtype.name, (0, _INTEGERS_BELOW)
        )
        return {"low": low, "high": high}
    if (exact := re.fullmatch(r"exact(?:/([1-9]\d{0,8}))?", text)) and is_float:
        return {"fill": "sparse", "period": int(exact[1] or 1)}
    try:
        first, last = map(float if is_float else int, text.split(".."))
    except ValueError:
        raise Invalid("expected values such as -100..100, or for floats `exact`") from None
    if not first <= last or not math.isfinite(last - first):
        raise Invalid("the range of values is empty")
    if is_float:
        return {"low": first, "high": last if first < last else math.nextafter(last, math.inf)}
    least = -(256**dtype.itemsize) // 2 if dtype.stored_as.startswith("int") else 0
    if first < least or last >= least + 256**dtype.itemsize:
        raise Invalid(f"{dtype} does not hold these values")
    return {"low": first, "high": last + 1}


def _random(extents: str, dtype: DType, values: str | None, seed: int) -> TensorSpec:
    shape, packed_as = tuple(map(int, extents.split("x"))), None
    if dtype.name in PACKED and dtype.itemsize == 4:
        # Random bits would hold NaNs.
        shape, packed_as = (*shape[:-1], 4 * shape[-1]), dtype
        dtype = DTYPES[dtype.name.removesuffix("_x4")]
    data = {"fill": "random", "seed": seed} | _values(values, dtype)
    return TensorSpec(shape, dtype, data, values is not None, packed_as)


def _value(text: str, seed: int, link: str) -> object:
    """What is no tensor stays a syntax tree, until the kernel's file is imported."""
    if match := re.fullmatch(r"(.*\.npy)(?::(\w+))?", text, re.S):
        return _from_npy(match[1], match[2], link)
    if match := re.fullmatch(r"(\d+(?:x\d+)*):(\w+)(?::(.*))?", text):
        return _random(match[1], as_dtype(match[2]), match[3], seed)
    try:
        if not re.fullmatch(r"0x\d+", text):  # More likely a shape than a hexadecimal number.
            return ast.parse(text.strip(), mode="eval").body
    except (ValueError, SyntaxError, MemoryError, RecursionError):
        pass
    raise Invalid(names.EXPECTED)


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
    return Argument(keyword, value, text)


def resolved(argument: Argument, namespaces: names.Namespaces) -> Argument:
    if not isinstance(argument.value, ast.expr):
        return argument
    try:
        return replace(argument, value=names.value_of(argument.value, namespaces))
    except Stop as stop:
        raise type(stop)(f"--arg {argument.text}: {stop}") from None


def split(keywords: Sequence[str], values: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
    pairs = list(zip(keywords, values, strict=True))
    return [value for key, value in pairs if not key], {key: value for key, value in pairs if key}


def parameter_names(function: Callable[..., Any], arguments: Sequence[Argument]) -> list[str]:
    """The parameter that each argument goes to."""
    signature = inspect.signature(function)
    positions, keywords = split([each.keyword for each in arguments], range(len(arguments)))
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
    by_position = {at: name for name, at in bound.items() if isinstance(at, int)}
    return [by_position.get(position, f"arg{position}") for position in range(len(arguments))]
