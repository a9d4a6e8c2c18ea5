"""Reads an --arg that is no tensor: a literal, or what the kernel's files have a name for.

It may come from a case file, so nothing is evaluated, and only classes of plain data are called.
"""

import ast
import dataclasses
import math
import operator
import sys
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any

from tilecheck._nki.dtypes import DTYPES
from tilecheck._nki.errors import Invalid, Unusable
from tilecheck._nki.objects import NKIObject

Namespaces = Sequence[Mapping[str, Any]]

EXPECTED = "expected a tensor such as 128x512:float32, a .npy file, a Python literal or a name"
#: `object_of("Config", size=3)` sets the fields without running `__init__`, as NKI passes objects.
OBJECT_OF = "object_of"

_ARITHMETIC: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
}
_ALWAYS = {**DTYPES, "inf": math.inf, "nan": math.nan}
MODULES = {"nl": "nki.language", "nisa": "nki.isa"}


def _look_up(name: str, namespaces: Namespaces) -> Any:
    for names in (_ALWAYS, *namespaces):
        if name in names:
            return names[name]
    if MODULES.get(name) in sys.modules:
        return sys.modules[MODULES[name]]
    raise Invalid(f"{EXPECTED}, and the kernel's files have no {name}")


def _is_plain_data(cls: object) -> bool:
    return isinstance(cls, type) and (
        dataclasses.is_dataclass(cls) or issubclass(cls, NKIObject | Enum | tuple)
    )


def _object_of(namespaces: Namespaces, name: str, fields: Mapping[str, object]) -> object:
    """A class that only a test knows gives an object with nothing but its fields."""
    cls = next((names[name] for names in namespaces if _is_plain_data(names.get(name))), NKIObject)
    made = object.__new__(cls)
    for field, value in fields.items():
        object.__setattr__(made, field, value)
    return made


def _called(node: ast.Call, namespaces: Namespaces) -> object:
    given = [value_of(each, namespaces) for each in node.args]
    named = {str(each.arg): value_of(each.value, namespaces) for each in node.keywords}
    if isinstance(node.func, ast.Name) and node.func.id == OBJECT_OF and len(given) == 1:
        return _object_of(namespaces, str(given[0]), named)
    if not _is_plain_data(cls := value_of(node.func, namespaces)):
        raise Invalid("only a dataclass, an NKIObject, a named tuple or an enum can be called")
    try:
        return cls(*given, **named)
    except (TypeError, ValueError) as error:
        raise Invalid(str(error)) from None


def value_of(node: ast.expr, namespaces: Namespaces) -> Any:
    def items(nodes: Sequence[Any]) -> list[Any]:
        return [value_of(each, namespaces) for each in nodes]

    match node:
        case ast.Name(name):
            return _look_up(name, namespaces)
        case ast.Attribute(owner, name) if not name.startswith("__"):
            found = getattr(value_of(owner, namespaces), name, Unusable)
            if found is Unusable or isinstance(found, Unusable):
                raise Invalid(f"{ast.unparse(owner)} has no {name}")
            return found
        case ast.Call():
            return _called(node, namespaces)
        case ast.Tuple(nodes) | ast.List(nodes):
            return (tuple if isinstance(node, ast.Tuple) else list)(items(nodes))
        case ast.Dict(keys, values):
            return dict(zip(items(keys), items(values), strict=True))
        case ast.UnaryOp(ast.USub(), ast.Name("inf")):
            return -math.inf
        case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
            a, b = items([left, right])
            if (
                isinstance(a, int | float)
                and isinstance(b, int | float)
                and (b or type(op) in (ast.Add, ast.Sub, ast.Mult))
            ):
                return _ARITHMETIC[type(op)](a, b)
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        raise Invalid(EXPECTED) from None
