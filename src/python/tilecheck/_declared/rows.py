"""Checks a declaration, and puts it as src/case/declaration.cpp reads it."""

import ast
import graphlib
import json
import math
import operator
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tilecheck._declared.parts import (
    Attribute,
    Axis,
    Bound,
    Choice,
    Input,
    Integer,
    Place,
    Real,
    ResultMemory,
)
from tilecheck._protocol import Json

if TYPE_CHECKING:
    from tilecheck._declared.op import DeclaredOp

#: A number, a name, or [operator, left, right].
Formula = Any

COMMANDS = (
    *("input", "write", "deallocate", "record_event", "wait_for_event"),
    *("begin_trace", "end_trace", "execute_trace"),
)
_STEP_KEYS = ("op", "in", "out", "into", "memory", "queue", "note", "result_shapes")
_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "/"}
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.floordiv}
_FREE = "_"
_MOST_DIMS = 8


def formula_of(bound: Bound, place: Place) -> Formula:
    def convert(node: ast.expr) -> Formula:
        match node:
            case ast.Constant(value=int() | float() as number) if math.isfinite(number):
                return number
            case ast.Name(id=name):
                return name
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return ["-", 0, convert(operand)]
            case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _SIGNS:
                return [_SIGNS[type(sign)], convert(left), convert(right)]
        raise SyntaxError

    try:
        return convert(ast.parse(str(bound), mode="eval").body)
    except SyntaxError:
        raise place.mistake(f"{bound!r} is no number, name or formula with + - * /") from None


def value_of(formula: Formula, numbers: Mapping[str, float]) -> float:
    if isinstance(formula, list):
        return float(_OPERATORS[formula[0]](*(value_of(part, numbers) for part in formula[1:])))
    return numbers[formula] if isinstance(formula, str) else float(formula)


def _names_in(*formulas: Formula) -> list[str]:
    names = []
    for formula in formulas:
        if isinstance(formula, list):
            names += _names_in(*formula[1:])
        elif isinstance(formula, str) and formula != _FREE:
            names.append(formula)
    return names


def _label(value: object) -> object:
    """What a case file calls a choice's value, or `...` if it has no name of its own."""
    if isinstance(value, tuple | list):
        labels = [_label(item) for item in value]
        return ... if ... in labels else labels
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if type(value) in (bool, int, float, str, type(None)):
        return value
    for name in (getattr(value, "name", None), getattr(value, "__name__", None)):
        if isinstance(name, str) and name.isidentifier():
            return name
    return (
        str(value) if type(value).__module__ == "torch" and type(value).__name__ == "dtype" else ...
    )


def labels_of(choice: Choice) -> list[Any]:
    labels: list[Any] = []
    for number, value in enumerate(choice.values):
        label = _label(value)
        is_taken = label is not ... and json.dumps(label) in map(json.dumps, labels)
        labels.append(f"{type(value).__name__} {number}" if label is ... or is_taken else label)
    return labels


def position_of(label: object, choice: Choice) -> int:
    return [json.dumps(each) for each in labels_of(choice)].index(json.dumps(label))


def _input_row(op: "DeclaredOp", name: str, input_: Input) -> dict[str, Any]:
    if not isinstance(input_, Input):
        raise op.place.mistake(f"the input {name} must be a tensor(...), not {input_!r}")
    words = input_.shape.split()
    has_leading = words[:1] == ["..."]
    if "..." in words[has_leading:] or len(words) > _MOST_DIMS:
        raise input_.place.mistake(f'a shape has up to {_MOST_DIMS} dims, and "..." only in front')
    along, extent = input_.along or ("", 1)
    if along and not isinstance(op.attributes.get(along), Axis):
        raise input_.place.mistake(f"along needs an attribute that is an axis, and {along} is none")
    if input_.distinct and any("float" in dtype for dtype in input_.dtypes):
        raise input_.place.mistake("distinct is for integers")
    low, high = (
        None if end is None else formula_of(end, input_.place) for end in (input_.low, input_.high)
    )
    return {
        **{key: getattr(input_, key) for key in ("shape", "dtypes", "layouts", "buffer_types")},
        **{key: getattr(input_, key) for key in ("memory_layouts", "broadcast", "distinct")},
        "name": name,
        "leading": has_leading,
        "extents": [formula_of(word, input_.place) for word in words[has_leading:]],
        "along": along,
        "along_extent": formula_of(extent, input_.place),
        "count": name if input_.optional or input_.count else "",
        "low": low,
        "high": high,
        "overwritten": name in op.in_place,
    }


def _variable_row(op: "DeclaredOp", name: str, part: Attribute) -> dict[str, Any]:
    row = {
        "name": name,
        "least": 0,
        "most": None,
        "step": 1,
        "choices": [],
        "input": 0,
        "extent": "",
    }
    match part:
        case Integer(least, most, step, place):
            row |= {"least": formula_of(least, place), "step": formula_of(step, place)}
            return row | {"kind": "integer", "most": most and formula_of(most, place)}
        case Real(low, high, place):
            return row | {
                "kind": "real",
                "least": formula_of(low, place),
                "most": formula_of(high, place),
            }
        case Choice():
            return row | {"kind": "choice", "choices": labels_of(part)}
        case Axis(input_, extent, place):
            if input_ not in op.inputs:
                raise place.mistake(
                    f"axis({input_!r}) names none of the inputs {', '.join(op.inputs)}"
                )
            return row | {
                "kind": "axis",
                "input": list(op.inputs).index(input_),
                "extent": extent or "",
            }
    raise op.place.mistake(f"{name} must be an integer, real, choice or axis, not {part!r}")


def _variables(op: "DeclaredOp", inputs: list[dict[str, Any]]) -> dict[str, Attribute]:
    variables: dict[str, Attribute] = {}
    counts = {
        name: input_.count or Choice((False, True), op.place)
        for name, input_ in op.inputs.items()
        if input_.count or input_.optional
    }
    for name, part in (*op.attributes.items(), *op.dims.items(), *counts.items()):
        if name in variables or (name in op.inputs and part is not counts.get(name)):
            raise op.place.mistake(f"the name {name} is used twice")
        if not isinstance(part, ResultMemory):
            variables[name] = part
    extents = [part.extent for part in variables.values() if isinstance(part, Axis)]
    in_shapes = [name for row in inputs for name in _names_in(*row["extents"], row["along_extent"])]
    for name in in_shapes:
        if name not in extents:
            variables.setdefault(name, Integer(1, None, 1, op.place))
    return variables


def _in_order(op: "DeclaredOp", rows: dict[str, Json], inputs: list[dict[str, Any]]) -> list[Json]:
    """Each after those that its range depends on."""
    makers = {row["extent"]: name for name, row in rows.items() if row["extent"]}
    makers |= {name: name for name in rows}
    needs = {name: _names_in(row["least"], row["most"], row["step"]) for name, row in rows.items()}
    for name, row in rows.items():
        if row["extent"]:
            needs[name] += _names_in(*inputs[row["input"]]["extents"])
    bounds = [name for row in inputs for name in _names_in(row["low"], row["high"])]
    for name in (*bounds, *(name for names in needs.values() for name in names)):
        if name not in makers:
            raise op.place.mistake(
                f"a range names {name!r}, which is no dim or attribute "
                f"(choices: {', '.join(makers)})"
            )
    for name in op.dims:
        shapes = [_names_in(*row["extents"], row["along_extent"]) for row in inputs]
        if not any(name in names for names in (*shapes, bounds, *needs.values())):
            raise op.place.mistake(f"dims has {name!r}, which no shape or range uses")
    graph = {name: [makers[need] for need in names] for name, names in needs.items()}
    try:
        return [rows[name] for name in graphlib.TopologicalSorter(graph).static_order()]
    except graphlib.CycleError as cycle:
        raise op.place.mistake(
            f"the ranges of {' and '.join(cycle.args[1][1:])} depend on each other"
        ) from None


def row_of(op: "DeclaredOp") -> Json:
    """Raises Mistake."""
    if not isinstance(op.inputs, Mapping):
        raise op.place.mistake('inputs takes a dict, such as {"x": tensor("... n")}')
    inputs = [_input_row(op, name, input_) for name, input_ in op.inputs.items()]
    required = [
        row
        for row, input_ in zip(inputs, op.inputs.values(), strict=True)
        if not input_.optional and (input_.count is None or input_.count.least != 0)
    ]
    if not required:
        raise op.place.mistake("an op needs an input that is always there")
    for name in op.in_place:
        if name not in op.inputs:
            raise op.place.mistake(f"in_place names {name!r}, which is no input")
    shown = [
        e for row in required if not row["broadcast"] and not row["along"] for e in row["extents"]
    ]
    rows: dict[str, Json] = {}
    for name, part in _variables(op, inputs).items():
        is_written = name in op.attributes or name not in shown
        if is_written and name in _STEP_KEYS:
            raise op.place.mistake(
                f"a case file has a key {name!r} of its own; choose another name"
            )
        rows[name] = {**_variable_row(op, name, part), "written": is_written}
    return {
        "name": op.name,
        "family": op.family,
        "place": str(op.place),
        "inputs": inputs,
        "variables": _in_order(op, rows, inputs),
        "has_reference": op.reference is not None,
        "exact": bool(op.exact),
        "places_results": bool(op.memory_keywords()),
        "in_catalogue": bool(op.function),
    }
