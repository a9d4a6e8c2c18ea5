"""Elementwise ops on one tensor."""

from tilecheck._catalogue.family import (
    BF16,
    FLOATS,
    INT32,
    PLAIN,
    PLAIN_NUMBER,
    SAME,
    Family,
    in_rows,
    tiled,
    tiles,
)
from tilecheck._declared.parts import Input, choice, integer, real, tensor, within

#: TT-NN states no accuracy for most functions. Many are polynomials whose error is absolute.
FUNCTION = within(roundings=1, ulps=2, atol=2**-10)
unary = Family("unary", FUNCTION)
FAMILIES = (unary,)


def x(
    low: float | None = None, high: float | None = None, dtypes: tuple[str, ...] = FLOATS
) -> Input:
    return tensor("...", dtypes, low=low, high=high)


SIGNED = x(dtypes=(*FLOATS, "int32"))

# fmt: off
unary("abs neg", "x", "torch.NAME(x)", x=SIGNED, accuracy=SAME)
unary("ceil floor trunc frac sign", "x", "torch.NAME(x)", x=x(), accuracy=SAME)
unary("relu relu6", "x", "x.clamp(0, 6 if 'NAME' == 'relu6' else None)", x=SIGNED, accuracy=SAME)
unary("identity", "x", "x", x=x(dtypes=(*FLOATS, "uint32", "uint16")), accuracy=SAME)
unary("isfinite isinf isnan isneginf isposinf logical_not", "x", "torch.NAME(x)", x=x(),
    accuracy=SAME)
unary("logical_not_", "x", "x == 0", x=x(), accuracy=SAME, in_place="x")
unary("signbit", "x", "torch.signbit(x)", x=SIGNED, accuracy=SAME)
for name in ("eq", "ne", "lt", "le", "gt", "ge"):
    unary(f"{name}z", "x", f"torch.{name}(x, 0)", x=SIGNED, accuracy=SAME)
unary("bitwise_not", "x", "~x", x=x(dtypes=INT32), exact=True)
unary("square", "x", "x * x", x=x(),
    accuracy={"bfloat16": within(ulps=0.5), "float32": within(ulps=1)})
unary("atan asinh cos sin erf erfc tanh sigmoid deg2rad rad2deg exp exp2 expm1", "x",
    "torch.NAME(x)", x=x())
unary("sinh cosh", "x", "torch.NAME(x)", x=x(-9, 9))
unary("tan", "x", "torch.tan(x)", x=x(-1.45, 1.45))
unary("acos asin atanh erfinv", "x", "torch.NAME(x)", x=x(-0.99, 0.99))
unary("acosh", "x", "torch.acosh(x)", x=x(1, 100))
unary("log log2 log10 sqrt rsqrt", "x", "torch.NAME(x)", x=x(0.01, 100))
unary("log1p", "x", "torch.log1p(x)", x=x(-0.99, 100))
unary("reciprocal", "x", "1 / x", x=x())
unary("cbrt", "x", "x.sign() * x.abs() ** (1 / 3)", x=x())
unary("i0 i1", "x", "torch.special.NAME(x)", x=x(-10, 10))
unary("lgamma digamma", "x", "torch.NAME(x)", x=x(1, 100, PLAIN))
unary("multigammaln", "x", "torch.mvlgamma(x, 4)", x=x(1.7, 100, PLAIN))
unary("polygamma", "x, k", "torch.polygamma(k, x)", x=x(1, 10, BF16), k=integer(1, 10))
unary("silu gelu mish hardsigmoid hardswish softsign tanhshrink selu", "x", "F.NAME(x)", x=x())
unary("swish", "x", "F.silu(x)", x=x())
unary("sigmoid_accurate", "x", "x.sigmoid()", x=x())
unary("log_sigmoid", "x", "F.logsigmoid(x)", x=x())
unary("hardmish", "x", "x * (x + 2).clamp(0, 2) / 2", x=x())
unary("elu celu", "x, alpha=alpha", "F.NAME(x, alpha)", x=x(), alpha=real(0.25, 3))
unary("leaky_relu", "x, slope", "F.leaky_relu(x, slope)", x=x(), slope=real(-1, 2))
unary("prelu", "x, slope", "F.leaky_relu(x, slope)", x=x(), slope=real(-1, 2), golden=False)
unary("hardshrink softshrink", "x, lambd=lambd", "F.NAME(x, lambd)", x=x(),
    lambd=choice(0.5, 1.0, 0.0, 2.5))
unary("softplus", "x, beta=beta, threshold=limit", "F.softplus(x, beta, limit)", x=x(),
    beta=choice(1.0, 0.5, 2.0), limit=choice(20.0, 10.0),
    accuracy=within(roundings=1, ulps=2, atol=2**-6))
unary("softcap", "x, beta", "beta * (x / beta).tanh()", x=x(), beta=real(0.5, 50))
unary("xielu", "x, alpha_p=p, alpha_n=n",
    "torch.where(x > 0, p * x * x, n * (x.clamp(max=-1e-6).expm1() - x)) + x / 2",
    x=x(dtypes=PLAIN), p=real(0.1, 2), n=real(0.1, 2))
unary("logit", "x, eps=eps", "torch.logit(x, eps)", x=x(0.01, 0.99), eps=choice(None, 0.125, 0.25))
unary("heaviside", "x, value", "torch.where(x == 0, value, (x > 0).double())", x=x(),
    value=PLAIN_NUMBER, accuracy=SAME)
unary("threshold", "x, limit, value", "F.threshold(x, limit, value)", x=x(), limit=PLAIN_NUMBER,
    value=PLAIN_NUMBER, accuracy=SAME)
unary("fill", "x, value", "torch.full_like(x, value)", x=x(), value=PLAIN_NUMBER, accuracy=SAME)
unary("hardtanh", "x, min_val=low, max_val=high", "x.clamp(low, high)", x=x(),
    low=choice(-1.0, -3.0, 0.0), high=choice(1.0, 0.5, 6.0), accuracy=SAME)
unary("clamp clip", "x, low, high", "x.clamp(low, high)", x=x(), low=PLAIN_NUMBER,
    high=choice(3.0, None, 0.5), accuracy=SAME)
unary("relu_max", "x, limit", "x.clamp(max=limit).relu()", x=x(), limit=choice(1.0, 0.5, 6.0),
    accuracy=SAME)
unary("relu_min", "x, limit", "x.clamp(min=limit)", x=x(), limit=choice(1.0, 0.5, 6.0),
    accuracy=SAME)
unary("round", "x, decimals=decimals", "torch.round(x, decimals=decimals)", x=x(dtypes=PLAIN),
    decimals=choice(0, 1, 2, -1))
unary("pow-scalar", "x, power", "x ** power", x=x(0.01, 8),
    power=choice(2, 3, 0, 1, 0.5, 2.5, -1.0))
unary("rpow", "x, base", "base ** x", x=x(-8, 8, BF16), base=real(0.5, 4))
unary("rdiv", "x, value", "value / x", x=x(dtypes=PLAIN), value=real(0.5, 8))
unary("polyval", "x, list(terms)", "sum(c * x ** i for i, c in enumerate(terms[::-1]))",
    x=x(-3, 3, PLAIN), terms=choice((1.0, 2.0), (0.5, -1.0, 3.0), (1.0, 0.0, -2.0, 0.25)))
unary("tril triu", "x, diagonal=diagonal", "torch.NAME(x, diagonal)", x=tiled("... h w", FLOATS),
    diagonal=integer(-40, 40), accuracy=SAME)
unary("alt_complex_rotate90", "x", "torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)",
    x=tiled("... 2*n", FLOATS), accuracy=SAME)
unary("unary_chain",
    "x, [ttnn.UnaryWithParam(ttnn.UnaryOpType.NEG), ttnn.UnaryWithParam(ttnn.UnaryOpType.RELU), "
    "ttnn.UnaryWithParam(ttnn.UnaryOpType.SQUARE)]", "(-x).relu().square()", x=x(), golden=False)
unary("plus_one", "x", "x + 1", x=in_rows("... n", ("int32", "uint32"), low=0, high=1 << 30),
    exact=True, in_place="x")
for name, gate in {"glu": "torch.sigmoid", "reglu": "F.relu", "geglu": "F.gelu",
    "swiglu": "F.silu"}.items():
    unary(name, "x, -1", f"x.chunk(2, -1)[0] * {gate}(x.chunk(2, -1)[1])",
        x=tiled("n c h 2*w", BF16, low=-8, high=8), dims={"w": tiles()},
        accuracy=within(roundings=1, ulps=2, atol=2**-7))
# fmt: on
