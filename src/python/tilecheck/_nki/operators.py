"""The functions that a kernel names as `nl.exp`, `np.add` and so on."""

import math
from collections.abc import Callable, Container
from functools import partial

from tilecheck._nki.errors import expected, not_modelled
from tilecheck._nki.trace import Value, call

Formula = Callable[..., Value]

_OF_ONE = (
    *("negative", "abs", "sign", "floor", "ceil", "square", "sqrt", "rsqrt", "reciprocal", "exp"),
    *("log", "sin", "cos", "tanh", "erf", "relu", "sigmoid", "silu", "softplus", "gelu"),
    "arctan",
)
FOLDS = ("add", "multiply", "maximum", "minimum")
PREDICATES = (
    *("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"),
    *("logical_and", "logical_or"),
)
BITWISE = ("bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift", "invert")
#: Those that a loop kernel has too.
PLAIN = (*FOLDS, "subtract", "divide", "power", "mod", *PREDICATES, *BITWISE[:-1])


def _swish_slope(x: Value) -> Value:
    """Of x times its sigmoid."""
    rest = call("multiply", x, call("sigmoid", call("negative", x)))
    return call("multiply", call("sigmoid", x), call("add", rest, 1.0))


def _bell(x: Value, width: float, height: float) -> Value:
    return call("multiply", call("exp", call("multiply", call("square", x), -width)), height)


def _gelu_slope(x: Value) -> Value:
    share = call("multiply", call("add", call("erf", call("multiply", x, 0.5**0.5)), 1.0), 0.5)
    return call("add", share, call("multiply", x, _bell(x, 0.5, (2 * math.pi) ** -0.5)))


def _by_size(comparison: str) -> Formula:
    return lambda a, b: call("where", call(comparison, call("abs", a), call("abs", b)), a, b)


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
    "invert": lambda x: call("bitwise_xor", x, float(0xFFFFFFFF)),
    "silu_dx": _swish_slope,
    "gelu_apprx_sigmoid_dx": lambda x: _swish_slope(call("multiply", x, 1.702)),
    "gelu_dx": _gelu_slope,
    "erf_dx": lambda x: _bell(x, 1.0, 2 / math.pi**0.5),
}
BINARY: dict[str, Formula] = {name: partial(call, name) for name in PLAIN} | {
    "logical_xor": lambda a, b: call("not_equal", call("equal", a, 0.0), call("equal", b, 0.0)),
    "abs_max": _by_size("greater"),
    "abs_min": _by_size("less"),
    "fmod": lambda a, b: call(
        "multiply", call("sign", a), call("mod", call("abs", a), call("abs", b))
    ),
}

_ALIASES = {
    **dict.fromkeys(("max", "amax"), "maximum"),
    **dict.fromkeys(("min", "amin"), "minimum"),
    "sum": "add",
    "prod": "multiply",
    "absolute": "abs",
    "true_divide": "divide",
    "remainder": "mod",
    "identity": "copy",
    "bitwise_not": "invert",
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
    formula = BINARY[binary_name(op)]
    return (lambda a, b: formula(b, a)) if reverse else formula


def with_operand(op: object, reverse: bool = False) -> Formula:
    """For `tensor_scalar` and its kin, where a function of one argument ignores the operand."""
    name = name_of(op)
    if name == "bypass" or name in UNARY:
        return lambda a, _: UNARY.get(name, UNARY["copy"])(a)
    return binary(op, reverse)


def fold(op: object) -> str:
    return _among(op, FOLDS, "a reduction")
