"""The functions that a kernel names as `nl.exp`, `np.add` and so on."""

from collections.abc import Callable, Container
from functools import partial

from tilecheck._nki.errors import expected, not_modelled
from tilecheck._nki.trace import Value, call

Formula = Callable[..., Value]

_OF_ONE = (
    *("negative", "abs", "sign", "floor", "ceil", "square", "sqrt", "rsqrt", "reciprocal", "exp"),
    *("log", "sin", "cos", "tanh", "erf", "relu", "sigmoid", "silu", "softplus", "gelu"),
)
FOLDS = ("add", "multiply", "maximum", "minimum")
PREDICATES = (
    *("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"),
    *("logical_and", "logical_or"),
)
_OF_TWO = (*FOLDS, "subtract", "divide", "power", "mod", *PREDICATES)

UNARY: dict[str, Formula] = {name: partial(call, name) for name in _OF_ONE} | {
    "copy": lambda x: x,
    "gelu_apprx_tanh": partial(call, "gelu_tanh"),
    "gelu_apprx_sigmoid": lambda x: call(
        "multiply", x, call("sigmoid", call("multiply", x, 1.702))
    ),
    "mish": lambda x: call("multiply", x, call("tanh", call("softplus", x))),
    "tan": lambda x: call("divide", call("sin", x), call("cos", x)),
    "trunc": lambda x: call("multiply", call("sign", x), call("floor", call("abs", x))),
    "logical_not": lambda x: call("equal", x, 0.0),
}
BINARY: dict[str, Formula] = {name: partial(call, name) for name in _OF_TWO}

_ALIASES = {
    **dict.fromkeys(("max", "amax"), "maximum"),
    **dict.fromkeys(("min", "amin"), "minimum"),
    "sum": "add",
    "prod": "multiply",
    "absolute": "abs",
    "true_divide": "divide",
    "remainder": "mod",
    "identity": "copy",
}


def name_of(op: object) -> str:
    name = getattr(op, "__name__", None)
    if not isinstance(name, str):
        raise expected("an operator such as nl.add", op)
    return _ALIASES.get(name, name)


def _among(op: object, names: Container[str], role: str) -> str:
    name = name_of(op)
    if name not in names:
        raise not_modelled(f"`{name}` as {role}")
    return name


def unary(op: object) -> Formula:
    return UNARY[_among(op, UNARY, "an activation function")]


def binary_name(op: object) -> str:
    return _among(op, BINARY, "an operator on two operands")


def binary(op: object, reverse: bool = False) -> Formula:
    name = binary_name(op)
    return lambda a, b: call(name, b, a) if reverse else call(name, a, b)


def fold(op: object) -> str:
    return _among(op, FOLDS, "a reduction")
