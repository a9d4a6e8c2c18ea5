"""Elementwise ops on two and three tensors, and on complex ones."""

from typing import Any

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
from tilecheck._catalogue.unary import FUNCTION
from tilecheck._declared.parts import choice, integer, real, tensor, within

binary = Family("binary", FUNCTION)
ternary = Family("ternary", FUNCTION)
complex_ = Family("complex", FUNCTION)
FAMILIES = (binary, ternary, complex_)

ARITHMETIC = within(roundings=1, ulps=1)
NUMBERS = (*FLOATS, "int32")
BITS = ("int32", "uint32")


def pair(
    dtypes: tuple[str, ...] = FLOATS, low: float | None = None, high: float | None = None, **b: Any
) -> dict[str, Any]:
    """The second broadcasts, and `b` may give it a range of its own."""
    options: dict[str, Any] = {"low": low, "high": high, "broadcast": True, **b}
    return {"a": tensor("...", dtypes, low=low, high=high), "b": tensor("...", dtypes, **options)}


def positive_b(dtypes: tuple[str, ...] = PLAIN) -> dict[str, Any]:
    return {**pair(dtypes), "b": tensor("...", dtypes, low=0.25, high=8, broadcast=True)}


def with_in_place(names: str, reference: str, parts: dict[str, Any], **options: Any) -> None:
    binary(names, "a, b", reference, **parts, **options)
    binary(
        " ".join(f"{name}_" for name in names.split()),
        "a, b",
        reference,
        **parts,
        **options,
        in_place="a",
    )


def alike(names: str, dtypes: tuple[str, ...] = PLAIN, **options: Any) -> dict[str, Any]:
    return dict.fromkeys(names.split(), tiled("...", dtypes, **options))


four_in_rows: dict[str, Any] = dict.fromkeys("abcd", in_rows("h w", PLAIN))

# fmt: off
with_in_place("add subtract multiply", "torch.NAME(a, b)", pair(NUMBERS), accuracy=ARITHMETIC)
with_in_place("rsub", "b - a", pair(NUMBERS), accuracy=ARITHMETIC)
with_in_place("divide", "a / b", positive_b())
with_in_place("eq ne lt le gt ge", "torch.NAME(a, b)", pair(NUMBERS), accuracy=SAME)
with_in_place("logical_and logical_or logical_xor", "torch.NAME(a, b)", pair(NUMBERS),
    accuracy=SAME)
with_in_place("logaddexp logaddexp2", "torch.NAME(a, b)", pair(PLAIN, -30, 30),
    accuracy=within(roundings=1, ulps=2, atol=2**-6))
with_in_place("ldexp", "a * 2 ** b", pair(PLAIN, -16, 16))
with_in_place("squared_difference", "(a - b).square()", pair(PLAIN))
with_in_place("bias_gelu", "F.gelu(a + b)", pair(PLAIN))
binary("add-scalar subtract-scalar multiply-scalar", "x, s", "torch.NAME(x, s)",
    x=tensor("...", FLOATS), s=real(-4, 4), accuracy=ARITHMETIC)
binary("eq-scalar lt-scalar ge-scalar", "x, s", "torch.NAME(x, s)", x=tensor("...", FLOATS),
    s=PLAIN_NUMBER, accuracy=SAME)
binary("add-fused", "a, b, activations=[fused(activation)]", "activated(a + b, activation)",
    **pair(PLAIN, -8, 8), activation=choice("relu", "silu", "softplus"),
    accuracy={"bfloat16": within(roundings=1, ulps=2, atol=2**-6),
        "float32": within(roundings=1, ulps=2)}, golden=False)
binary("maximum minimum", "a, b", "torch.NAME(a, b)", **pair(NUMBERS), accuracy=SAME)
binary("addalpha", "a, b, alpha", "a + alpha * b", **pair(PLAIN), alpha=real(-4, 4))
binary("subalpha", "a, b, alpha", "a - alpha * b", **pair(PLAIN), alpha=real(-4, 4))
binary("div", "a, b, rounding_mode=mode", "torch.div(a, b, rounding_mode=mode)", **positive_b(),
    mode=choice(None, "trunc", "floor"))
binary("floor_div", "a, b", "(a / b).floor()", **positive_b())
binary("div_no_nan", "a, b", "torch.where(b == 0, 0.0, a / b)", **alike("a b"))
binary("fmod remainder", "a, b", "torch.NAME(a, b)", **positive_b())
binary("fmod-scalar remainder-scalar", "x, s", "torch.NAME(x, s)", x=tensor("..."),
    s=choice(2.0, 0.5, 3.0, -1.5))
binary("atan2 hypot", "a, b", "torch.NAME(a, b)", **alike("a b"))
binary("xlogy", "a, b", "torch.xlogy(a, b)", **positive_b())
binary("pow", "b, a", "b ** a", a=tiled(low=-4, high=4), b=tiled(low=0.25, high=8))
binary("nextafter", "a, b", "a + 0 * b", **alike("a b"), accuracy=within(ulps=1), golden=False)
binary("isclose", "a, b, rtol=rtol, atol=atol", "(a - b).abs() <= atol + rtol * b.abs()",
    **alike("a b"), rtol=choice(0.5, 0.0), atol=choice(0.25, 1.0))
binary("outer", "a, b", "a[..., None] * b[..., None, :]", a=tiled("... n"), b=tiled("... m"))
binary("gcd lcm", "a, b", "torch.NAME(a, b)", **pair(INT32, -32767, 32768), exact=True)
binary("bitwise_and bitwise_or bitwise_xor", "a, b", "torch.NAME(a, b)", **pair((*BITS, "uint16")),
    exact=True)
SHIFT = tensor("...", BITS, low=0, high=32, broadcast=True)
binary("bitwise_left_shift logical_left_shift", "a, b", "a << b", a=tensor("...", BITS), b=SHIFT,
    exact=True)
binary("bitwise_right_shift", "a, b", "a >> b", a=tensor("...", INT32),
    b=tensor("...", INT32, low=0, high=32, broadcast=True), exact=True)
binary("logical_right_shift", "a, b", "(a & 0xFFFFFFFF) >> b", a=tensor("...", BITS), b=SHIFT,
    exact=True)
binary("l1_loss", "a, b", "(a - b).abs()", **alike("a b"))
binary("mse_loss", "a, b", "(a - b).square()", **alike("a b"))
binary("situ_glu", "a, b, p, q", "p * (a / p).tanh() * a.sigmoid() * q * (b / q).tanh()",
    **alike("a b", BF16), p=real(1, 8), q=real(1, 30))
binary("clamped_silu_glu", "a, b, limit", "F.silu(a.clamp(max=limit)) * b.clamp(-limit, limit)",
    **alike("a b", BF16), limit=choice(7.0, 1.0, 10.0))
for form, shape in {"H": "n c 1 w", "W": "n c h 1", "HW": "n c 1 1"}.items():
    binary("bcast" + f"-{form.lower()}" * (form != "HW"),
        f"a, b, getattr(ttnn.BcastOpMath, math), ttnn.BcastOpDim.{form}",
        "getattr(torch, math.lower())(a, b)", a=tiled("n c h w", BF16), b=tiled(shape, BF16),
        math=choice("ADD", "SUB", "MUL"))
binary("quantize", "x, scale, zero", "(x / scale + zero).round().long()", x=tiled(low=-8, high=8),
    scale=real(0.1, 2), zero=integer(-20, 20))
binary("dequantize", "x, scale, zero", "(x - zero) * scale",
    x=tiled("...", INT32, low=-128, high=128), scale=real(0.1, 2), zero=integer(-20, 20),
    accuracy=within(rtol=2**-6))
binary("requantize", "x, 0.5, zero, scale, 3", "((x - zero) * 0.5 / scale + 3).long()",
    x=tiled("...", INT32, low=-30, high=30), scale=choice(0.5, 0.25), zero=integer(-20, 20),
    exact=True)

ternary("where", "c, a, b", "torch.where(c != 0, a, b)", c=tensor("...", INT32, low=0, high=2),
    a=tensor("...", INT32), b=tensor("...", INT32, broadcast=True), exact=True)
ternary("addcmul", "a, b, c, value=value", "a + value * b * c", a=tiled("...", FLOATS),
    b=tiled("...", FLOATS, broadcast=True), c=tiled("...", FLOATS, broadcast=True),
    value=real(-4, 4))
ternary("addcdiv", "a, b, c, value=value", "a + value * b / c", a=tiled(), b=tiled(broadcast=True),
    c=tiled(low=0.25, high=8, broadcast=True), value=real(-4, 4))
ternary("mac", "a, b, c", "a * b + c", a=tiled(), b=tiled(broadcast=True), c=tiled(broadcast=True))
ternary("lerp", "a, b, c", "a + c * (b - a)", a=tiled(), b=tiled(broadcast=True),
    c=tiled(low=0, high=1, broadcast=True))
ternary("lerp-scalar", "a, b, c", "a + c * (b - a)", **alike("a b"), c=real(0, 1))
ternary("clamp-tensors", "a, b, c", "torch.minimum(torch.maximum(a, b), c)", a=tiled(),
    b=tiled(low=-4, high=0), c=tiled(low=0, high=4), accuracy=SAME)
ternary("snake_beta", "x, a, b", "x + (a * x).sin().square() / b",
    x=tiled("... h w", low=-8, high=8), a=tiled("w", low=-2, high=2),
    b=tiled("w", low=0.25, high=4))

Z, PARTS = "ttnn.complex_tensor(a, b)", alike("a b", BF16, low=-8, high=8)
complex_("complex_tensor", "parts(op(a, b))", "(a, b)", **PARTS, exact=True, golden=False)
for name, value in {"real": "a", "imag": "b", "is_real": "b == 0", "is_imag": "a == 0"}.items():
    complex_(name, f"op({Z})", value, **PARTS, accuracy=SAME, golden=False)
complex_("angle", f"op({Z})", "torch.atan2(b, a)", **PARTS, golden=False)
complex_("conj", f"parts(op({Z}))", "(a, -b)", **PARTS, accuracy=SAME, golden=False)
complex_("polar", f"parts(op({Z}))", "(a * b.cos(), a * b.sin())", **PARTS, golden=False)
IN_DRAM = "memory_config=ttnn.DRAM_MEMORY_CONFIG"
for name, value in {"real": "(g, 0 * g)", "imag": "(0 * g, g)"}.items():
    complex_(f"{name}_bw", f"parts(op(g, {Z}, {IN_DRAM})[0])", value, **PARTS, g=tiled("...", BF16),
        golden=False)
complex_("angle_bw", f"parts(op(g, {Z}, {IN_DRAM})[0])",
    "gradients(lambda a, b: torch.atan2(b, a), g, a, b)", **alike("a b g", BF16, low=0.25, high=8),
    golden=False)
complex_("conj_bw", f"parts(op({Z}, {Z}, {IN_DRAM})[0])", "(a, -b)", **PARTS, golden=False)
complex_("experimental.complex_mul", "op(a, b, c, d)", "(a * c - b * d, a * d + b * c)",
    **four_in_rows, dims={"w": tiles()})
# fmt: on
