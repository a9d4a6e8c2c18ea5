"""A declared op, and the calls of its functions."""

import inspect
import re
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from tilecheck._declared import parts, rows
from tilecheck._declared.parts import Accuracy, Attribute, Choice, Input, Mistake, Place
from tilecheck._ops import OPS
from tilecheck._protocol import Json
from tilecheck._users_code import is_library

Function = Callable[..., Any]
_Tensor = TypeVar("_Tensor")

DEFAULT_ACCURACY = parts.within(roundings=1, ulps=1)

#: While a file of --ops runs, the ops that it declares.
collected: list["DeclaredOp"] | None = None


def mistake_in(error: BaseException, what: str, fallback: Place) -> Mistake:
    """Names the last line of the user's own that the exception passed through."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not is_library(f.filename)]
    place = Place(frames[-1].filename, frames[-1].lineno or 0) if frames else fallback
    if isinstance(error, SyntaxError) and error.filename:
        place = Place(error.filename, error.lineno or 0)
    return place.mistake(f"{what} raised {type(error).__name__}: {str(error)[:1000]}")


def named_by(function: Function, values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the values that the function has a parameter for."""
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):
        return dict(values)
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return dict(values)
    return {name: value for name, value in values.items() if name in parameters}


@dataclass(frozen=True)
class DeclaredOp:
    """What `declare` gives. Its members are internal."""

    name: str
    place: Place
    inputs: Mapping[str, Input]
    run: Function
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    dims: Mapping[str, Attribute] = field(default_factory=dict)
    reference: Function | None = None
    exact: bool = False
    accepts: Function | None = None
    accuracy: Accuracy | Mapping[str, Accuracy] | Function | None = None
    in_place: tuple[str, ...] = ()
    allows: Function | None = None
    family: str = ""
    #: For one of TT-NN's own: its function's name, and a call of its golden function.
    function: str = ""
    golden: Function | None = None

    def __repr__(self) -> str:
        return f"<the op {self.name} of {self.place}>"

    def grouped(self, tensors: Sequence[_Tensor], arguments: Json) -> list[Any]:
        """A step's tensors as the inputs: each one tensor, a list, or None."""
        left = list(tensors)
        inputs: list[Any] = []
        for name, input_ in self.inputs.items():
            if input_.count:
                inputs.append([left.pop(0) for _ in range(arguments[name])])
            else:
                inputs.append(left.pop(0) if not input_.optional or arguments[name] else None)
        return inputs

    def keywords(self, arguments: Json) -> dict[str, Any]:
        """The attributes' values, without the result's memory."""
        values = {}
        for name, attribute in self.attributes.items():
            if isinstance(attribute, Choice):
                values[name] = attribute.values[rows.position_of(arguments[name], attribute)]
            elif isinstance(attribute, parts.Real):
                values[name] = float(arguments[name])
            elif not isinstance(attribute, parts.ResultMemory):
                values[name] = arguments[name]
        return values

    def memory_keywords(self) -> list[str]:
        return [name for name, a in self.attributes.items() if isinstance(a, parts.ResultMemory)]

    def overwritten(self, inputs: Sequence[Any]) -> list[Any]:
        return [inputs[list(self.inputs).index(name)] for name in self.in_place]

    @contextmanager
    def blamed(self, what: str, call: str) -> Iterator[None]:
        """An exception in here is the declaration's mistake, and never the library's."""
        try:
            yield
        except Mistake:
            raise
        except Exception as error:
            mistake = mistake_in(error, f"the {what} of {self.name}", self.place)
            raise Mistake(f"{mistake}\nThe call had {call}.") from error


def _require_fit(op: DeclaredOp, what: str, function: object, keywords: Mapping[str, Any]) -> None:
    if not callable(function):
        raise op.place.mistake(f"{what} must be a function, not {function!r}")
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return
    try:
        signature.bind(*op.inputs, **keywords)
    except TypeError as error:
        call = ", ".join([*op.inputs, *(f"{name}=" for name in keywords)])
        raise op.place.mistake(f"{what} cannot be called as {what}({call}): {error}") from None


def declare(
    name: str,
    *,
    inputs: Mapping[str, Input],
    run: Function,
    reference: Function | None = None,
    attributes: Mapping[str, Attribute] | None = None,
    dims: Mapping[str, Attribute] | None = None,
    exact: bool = False,
    accepts: Function | None = None,
    accuracy: Accuracy | Mapping[str, Accuracy] | Function | None = None,
    in_place: str | Sequence[str] = (),
    allows: Function | None = None,
    family: str = "",
) -> DeclaredOp:
    """Declares an op for `check` and for --ops. Raises ValueError for a mistake in it.

    `run` and `reference` take the inputs by position and the attributes by keyword:

        cumsum = declare(
            "my_cumsum",
            inputs={"x": tensor("... n")},
            attributes={"dim": axis("x")},
            run=lambda x, dim: ttnn.cumsum(x, dim),
            reference=lambda x, dim: torch.cumsum(x, dim),
        )
    """
    __tracebackhide__ = True
    place = parts.caller()
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_][\w.-]{0,79}", name, re.ASCII):
        raise place.mistake(f"an op's name has up to 80 letters, digits, _, . and -, not {name!r}")
    if name in (*OPS, *rows.COMMANDS) or name.startswith("ttnn."):
        raise place.mistake(f"{name} is one of tilecheck's own ops; try 'my_{name}'")
    if exact and accuracy is not None:
        raise place.mistake("give exact or accuracy, not both")
    overwritten = (in_place,) if isinstance(in_place, str) else tuple(in_place)
    op = DeclaredOp(
        *(name, place, inputs, run, attributes or {}, dims or {}, reference, exact, accepts),
        *(accuracy, overwritten, allows, family),
    )
    rows.row_of(op)
    _require_fit(op, "run", run, op.attributes)
    if reference is not None:
        values = {name: None for name in op.attributes if name not in op.memory_keywords()}
        _require_fit(op, "reference", reference, named_by(reference, values))
    if collected is not None:
        collected.append(op)
    return op
