"""The gradients of elementwise ops. PyTorch's autograd gives each reference from the forward op."""

from typing import Any

from tilecheck._catalogue.family import (
    BF16,
    PLAIN_NUMBER,
    SAME,
    Family,
    in_rows,
    tiled,
    tiles,
)
from tilecheck._declared.parts import Input, axis, choice, integer, real, within

#: Each is a chain of functions, whose absolute errors the gradient multiplies.
backward = Family("backward", within(roundings=2, ulps=2, atol=2**-7))
FAMILIES = (backward,)

GRADIENT = tiled("...", BF16, low=-4, high=4)


def x(low: float = -8, high: float = 8) -> Input:
    return tiled("...", BF16, low=low, high=high)


def of(names: str, forward: str, more: str = "", **parts: Any) -> None:
    """`more` are the arguments after the tensors."""
    tensors = ", ".join(key for key, part in parts.items() if isinstance(part, Input))
    backward(
        " ".join("{}_bw{}{}".format(*name.partition("-")) for name in names.split()),
        ", ".join(filter(None, ("grad", tensors, more))),
        f"gradients(lambda {tensors}: {forward}, grad, {tensors})",
        grad=GRADIENT,
        **parts,
    )


POSITIVE = x(0.25, 8)

# fmt: off
of(
    "abs neg atan asinh cos sin erf erfc tanh sigmoid deg2rad rad2deg exp exp2 expm1 sinh cosh "
    "square ceil floor trunc frac round sign i0", "torch.NAME(x)", x=x())
of("relu relu6 silu gelu selu hardsigmoid hardswish softsign tanhshrink", "F.NAME(x)", x=x())
of("acos asin atanh erfinv", "torch.NAME(x)", x=x(-0.95, 0.95))
of("log log2 log10 log1p sqrt rsqrt reciprocal", "torch.NAME(x)", x=POSITIVE)
of("acosh lgamma digamma", "torch.NAME(x)", x=x(1.25, 10))
of("tan", "torch.tan(x)", x=x(-1.4, 1.4))
of("multigammaln", "torch.mvlgamma(x, 4)", x=x(2.6, 10))
of("polygamma", "torch.polygamma(n, x)", "n", x=x(1, 10), n=integer(1, 5))
of("log_sigmoid", "F.logsigmoid(x)", x=x())
of("logit", "torch.logit(x)", x=x(0.05, 0.95))
of("logiteps", "torch.logit(x, eps)", "eps=eps", x=x(0.05, 0.95), eps=choice(0.125, 0.25))
of("assign", "x + 0", x=x())
of("fill fill_zero", "x * 0", x=x())
of("elu celu", "F.NAME(x, alpha)", "alpha=alpha", x=x(), alpha=real(0.5, 3))
of("leaky_relu", "F.leaky_relu(x, slope)", "negative_slope=slope", x=x(), slope=real(0, 2))
of("hardshrink softshrink", "F.NAME(x, lambd)", "lambd=lambd", x=x(), lambd=choice(0.5, 1.5))
of("hardtanh", "F.hardtanh(x, low, high)", "min=low, max=high", x=x(), low=choice(-1.0, -3.0),
    high=choice(1.0, 0.5))
of("clamp clip", "x.clamp(low, high)", "low, high", x=x(), low=choice(-1.0, -3.0),
    high=choice(1.0, None))
of("threshold", "F.threshold(x, limit, 1.0)", "limit, 1.0", x=x(), limit=PLAIN_NUMBER)
of("softplus", "F.softplus(x, beta, 20.0)", "beta=beta, threshold=20.0", x=x(),
    beta=choice(1.0, 0.5, 2.0))
of("pow", "x ** power", "power", x=POSITIVE, power=choice(2.0, 3.0, 0.5, 1.0, 0.0))
of("rpow", "base ** x", "base", x=x(-4, 4), base=real(0.5, 4))
of("rdiv", "s / x", "s", x=POSITIVE, s=real(0.5, 4))
of("div_no_nan div-scalar", "x / s", "s", x=x(), s=real(0.5, 4))
of("add-scalar sub-scalar mul-scalar", "torch.NAME(x, s)", "s", x=x(), s=real(-4, 4))
of("fmod-scalar remainder-scalar", "torch.NAME(x, s)", "s", x=x(), s=real(0.5, 4))

of("add sub mul logaddexp logaddexp2 max min", "torch.NAME(a, b)", a=x(), b=x())
of("div atan2 hypot xlogy fmod remainder", "torch.NAME(a, b)", a=x(), b=POSITIVE)
of("rsub", "b - a", a=x(), b=x())
of("ldexp", "a * 2 ** b", a=x(), b=x(-4, 4))
of("squared_difference", "(a - b).square()", a=x(), b=x())
of("bias_gelu", "F.gelu(a + b)", a=x(), b=x())
of("addalpha", "a + alpha * b", "alpha", a=x(), b=x(), alpha=real(-4, 4))
of("subalpha", "a - alpha * b", "alpha", a=x(), b=x(), alpha=real(-4, 4))
of("addcmul", "a + alpha * b * c", "alpha", a=x(), b=x(), c=x(), alpha=real(-4, 4))
of("addcdiv", "a + alpha * b / c", "alpha", a=x(), b=x(), c=POSITIVE, alpha=real(-4, 4))
of("lerp", "a + c * (b - a)", a=x(), b=x(), c=x(0, 1))
backward("where_bw", "grad, ttnn.gtz(c), a, b", "(grad * (c > 0), grad * (c <= 0))", grad=GRADIENT,
    c=x(), a=x(), b=x(), accuracy=SAME)
backward("concat_bw", "grad, a, b, dim", "grad.chunk(2, dim)",
    grad=tiled("n c h w", BF16, along=("dim", "2*e")), a=tiled("n c h w", BF16),
    b=tiled("n c h w", BF16), dim=axis("a", "e"), exact=True)
backward("repeat_bw", "grad, x, ttnn.Shape([grad.shape[0], 1, 1, 1])", "grad.sum(0, keepdim=True)",
    grad=tiled("r c h w", BF16), x=tiled("1 c h w", BF16), dims={"r": integer(2, 8)}, golden=False)
backward("prod_bw", "grad, x, dim=0", "gradients(lambda x: x.prod(0, keepdim=True), grad, x)",
    grad=tiled("1 c h w", BF16), x=tiled("n c h w", BF16, low=0.5, high=2),
    dims={"n": integer(1, 6)})
# It truncates to bfloat16 after each row that it adds.
backward("embedding_bw", "ids, table, grad",
    "torch.zeros_like(table).index_add(0, ids.flatten(), grad[0, 0])[None, None]",
    ids=in_rows("b s", ("uint32",), low=0, high="v"), table=in_rows("v d"),
    grad=tiled("1 1 b*s d", BF16), dims={"s": tiles(), "v": tiles(), "d": tiles()},
    accuracy=lambda b, s, v: within(roundings=4 + b * s / v / 2, ulps=2))
# fmt: on
