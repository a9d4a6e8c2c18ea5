"""Reads the text that TT-NN prints for its objects. It is parsed, and never evaluated."""

import ast
import functools
import re
import warnings
from dataclasses import dataclass, field
from typing import Any

_MOST_CHARACTERS = 1 << 22
_CORE = r'(?:\{"x": ?(\d+), ?"y": ?(\d+)\}|\(x=(\d+), ?y=(\d+)\))'
#: They turn C++'s notation into Python's, in this order.
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<![\w)])" + _CORE, r"core(\1\3,\2\4)"),
        (r"(?<![\w.])(\d+)-(\d+)\b", r"core(\1,\2)"),
        # A ShardSpec leaves this brace open.
        (r'\{"start": ?(core\([\d,]+\)), ?"end": ?(core\([\d,]+\))\}?', r"span(\1,\2)"),
        (r"(core\([\d,]+\)) - (core\([\d,]+\))", r"span(\1,\2)"),
        (r"(?<=\w)<[^<>()]*>", ""),
        (r"<[^<>]*>|\[ ?unsupported type.*|\b0x[0-9a-f]+", "opaque()"),
        (r"\b(std::)?nullopt\b", "None"),
        (r'"?\b(?:\w+::)*(\w+)::(\w+)\b"?', r"\1._\2"),
        (r'"(\w+)": ?', r"\1="),
        (r'"(\{[\d, ]*\})"', r"\1"),
        (r"(?<=\w)\{", "("),
        (r"\{", "group("),
        (r"\}", ")"),
    )
]
_WORDS = {"true": True, "false": False, "inf": float("inf"), "nan": float("nan")}


@dataclass(frozen=True)
class Printed:
    """Such as `Tile(32, width=16)`. A member of an enum is called "enum", and `{...}` "group"."""

    name: str
    items: tuple[Any, ...] = ()
    fields: dict[str, Any] = field(default_factory=dict)


OPAQUE = Printed("opaque")


def _value_of(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=None | bool() | int() | float() | str() as value):
            return value
        case ast.Name(id=word):
            return _WORDS.get(word, word)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            number = _value_of(operand)
            return -number if isinstance(number, int | float) else OPAQUE
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_value_of(item) for item in items]
        case ast.Attribute(value=ast.Name(id=owner) | ast.Attribute(attr=owner), attr=member):
            return Printed("enum", (f"{owner}.{member.removeprefix('_')}",))
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            fields = {str(each.arg): _value_of(each.value) for each in node.keywords}
            return Printed(name.removeprefix("_"), tuple(map(_value_of, node.args)), fields)
    return OPAQUE


@functools.lru_cache(maxsize=4096)
def parse(text: str) -> Any:
    """A number, a word, a list or a Printed, which is OPAQUE if the text says nothing."""
    if len(text) > _MOST_CHARACTERS:
        return OPAQUE
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _value_of(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return OPAQUE
