"""The moreh ops, which serve training."""

from typing import Any

from tilecheck._catalogue.family import (
    BF16,
    INT32,
    PLAIN_NUMBER,
    SAME,
    Family,
    in_rows,
    tiled,
)
from tilecheck._catalogue.reductions import SOFTMAX, STATISTIC
from tilecheck._declared.parts import Input, axis, choice, integer, within

moreh = Family("moreh", STATISTIC)
FAMILIES = (moreh,)


def t(shape: str = "... h w", **options: Any) -> Input:
    return tiled(shape, BF16, **{"low": -4, "high": 4, **options})


AXIS = "dim % len(x.shape)"
REDUCED = t(along=("dim", 1))
POSITIVE = t(low=0.25)
MOMENTS: dict[str, Any] = {
    "p": t(),
    "grad": t(),
    "mean": t(),
    "square": POSITIVE,
    "lr": choice(0.5, 0.125),
    "decay": choice(0.0, 0.25),
    "step": integer(1, 8),
}
ADAM = (
    "p, grad, mean, square, lr=lr, beta1=0.5, beta2=0.75, eps=1e-3, weight_decay=decay, step=step"
)
ROW = t("w", optional=True)
TARGET = tiled("n", INT32, low=0, high="c")

# fmt: off
moreh("moreh_abs_pow", "x, p", "x.abs() ** p", x=t(), p=choice(2.0, 1.0, 2.5, 3.0))
moreh("moreh_sum moreh_mean", f"x, dim={AXIS}, keepdim=True",
    "getattr(torch, 'NAME'[6:])(x, dim, True)", x=t(), dim=axis("x"))
moreh("moreh_norm", f"x, p, dim={AXIS}, keepdim=True", "x.norm(p, dim, True)", x=t(), dim=axis("x"),
    p=choice(2.0, 1.0, 2.5))
moreh("moreh_cumsum", f"x, {AXIS}", "x.cumsum(dim)", x=t("n c h w"), dim=axis("x"))
moreh("moreh_cumsum_backward", f"x, {AXIS}", "x.flip(dim).cumsum(dim).flip(dim)", x=t("n c h w"),
    dim=axis("x"))
moreh("moreh_sum_backward", f"grad, input=x, dim={AXIS}, keepdim=True", "grad.expand(x.shape)",
    x=t(), grad=REDUCED, dim=axis("x"), accuracy=SAME)
moreh("moreh_mean_backward", f"grad, dim={AXIS}, keepdim=True, input_grad_shape=x.shape",
    "grad.expand(x.shape) / x.shape[dim]", x=t(), grad=REDUCED, dim=axis("x"))
moreh("moreh_norm_backward", f"x, y, grad, 2.0, dim={AXIS}, keepdim=True", "grad * x / y", x=t(),
    y=t(along=("dim", 1), low=1), grad=REDUCED, dim=axis("x"), golden=False)
for name, forward in {"softmax": "x.softmax(dim)", "softmin": "(-x).softmax(dim)"}.items():
    moreh(f"moreh_{name}", f"x, {AXIS}", forward, x=t(), dim=axis("x"), accuracy=SOFTMAX)
moreh("moreh_logsoftmax", f"x, {AXIS}", "x.log_softmax(dim)", x=t(), dim=axis("x"),
    accuracy=within(roundings=2, ulps=2, atol=2**-4))
for name, sign in {"softmax": "", "softmin": "-"}.items():
    moreh(f"moreh_{name}_backward", f"x, grad, {AXIS}",
        f"{sign}x * (grad - (x * grad).sum(dim, True))", x=t(low=0, high=1), grad=t(),
        dim=axis("x"))
moreh("moreh_logsoftmax_backward", f"x, grad, {AXIS}", "grad - x.exp() * grad.sum(dim, True)",
    x=t(high=0), grad=t(), dim=axis("x"))
moreh("moreh_dot", "a, b", "(a * b).sum(3, True)", a=t("1 1 1 n"), b=t("1 1 1 n"))
moreh("moreh_dot_backward",
    "grad, a, b, input_grad=ttnn.zeros_like(a), other_grad=ttnn.zeros_like(b)",
    "(grad * b, grad * a)", grad=t("1 1 1 1"), a=t("1 1 1 n"), b=t("1 1 1 n"), memory=False,
    golden=False)
moreh("moreh_matmul", "a, b, transpose_other=True", "a @ b.mT", a=t("... m k"), b=t("... n k"))
moreh("moreh_bmm", "a, b", "a @ b", a=t("c m k"), b=t("c k n"))
for name, first in {"matmul": "input_a_grad=ttnn.zeros_like(a), input_b_grad",
    "bmm": "input_grad=ttnn.zeros_like(a), mat2_grad"}.items():
    moreh(f"moreh_{name}_backward", f"grad, a, b, {first}=ttnn.zeros_like(b)",
        "(grad @ b.mT, a.mT @ grad)", grad=t("c m n"), a=t("c m k"), b=t("c k n"), memory=False,
        golden=False)
moreh("moreh_linear", "x, weight, bias=bias", "affine(x @ weight.mT, None, bias)", x=t("... m k"),
    weight=t("n k"), bias=t("1 n", optional=True))
moreh("moreh_linear_backward",
    "grad, x, weight, bias=bias, input_grad=ttnn.zeros_like(x), "
    "weight_grad=ttnn.zeros_like(weight), bias_grad=ttnn.zeros_like(bias)",
    "gradients(lambda x, w, b: x @ w.mT + b, grad, x, weight, bias)", grad=t("m n"), x=t("m k"),
    weight=t("n k"), bias=t("1 n"), memory=False, golden=False)
moreh("moreh_layer_norm", "op(x, 1, 1e-5, gamma, beta)[0]",
    "affine(normalised(x, -1, 1e-5), gamma, beta)", x=t(), gamma=ROW, beta=ROW)
moreh("moreh_layer_norm_backward", "op(grad, x, mean, rstd, 1, input_grad=ttnn.zeros_like(x))[0]",
    "norm_gradient(grad, x, mean[..., None], rstd[..., None])", grad=t("c h w"), x=t("c h w"),
    mean=t("c h"), rstd=t("c h", low=0.25, high=1), golden=False)
moreh("moreh_group_norm", "op(x, groups, 1e-5)[0]",
    "normalised(x.unflatten(1, (groups, -1)), (2, 3, 4), 1e-5).flatten(1, 2)",
    x=t("n groups*c h w"), groups=integer(1, 4))
moreh("moreh_group_norm_backward",
    "op(grad, x, mean, rstd, mean.shape[3], input_grad=ttnn.zeros_like(x))[0]",
    "norm_gradient(*(y.reshape(*mean.shape[2:], -1) for y in (grad, x, mean, "
    "rstd))).reshape(x.shape)", grad=t("n g*c h w"), x=t("n g*c h w"), mean=t("1 1 n g"),
    rstd=t("1 1 n g", low=0.25, high=1), dims={"n": integer(1, 4), "g": integer(1, 4)},
    golden=False)
moreh("moreh_adam", ADAM, "adam(p, grad + decay * p, mean, square, lr, step)", **MOMENTS)
moreh("moreh_adamw", ADAM, "adam(p - lr * decay * p, grad, mean, square, lr, step)", **MOMENTS)
moreh("moreh_sgd",
    "p, grad, speed, lr=lr, momentum=0.5, weight_decay=decay, momentum_initialized=True",
    "(p - lr * (0.5 * speed + grad + decay * p), 0.5 * speed + grad + decay * p)", p=t(), grad=t(),
    speed=t(), lr=choice(0.5, 0.125), decay=choice(0.0, 0.25), memory=False)
moreh("moreh_clip_grad_norm", "[x], limit", "x * (limit / (x.norm() + 1e-6)).clamp(max=1)", x=t(),
    limit=choice(1.0, 100.0), in_place="x", golden=False,
    accuracy=within(roundings=3, ulps=2, rtol=2**-4))
moreh("moreh_nll_loss", "x, target, 'none'", "F.nll_loss(x, target, reduction='none')[None]",
    x=t("n c"), target=TARGET)
moreh("moreh_nll_loss_backward", "target, grad, False, input_grad_tensor=ttnn.zeros_like(x)",
    "-grad * F.one_hot(target, x.shape[1])", x=t("n c"), target=TARGET, grad=t("1"), memory=False,
    golden=False)
moreh("moreh_nll_loss_unreduced_backward", "target, grad, input_grad_tensor=ttnn.zeros_like(x)",
    "-grad[:, None] * F.one_hot(target, x.shape[1])", x=t("n c"), target=TARGET, grad=t("n"),
    memory=False, golden=False)
moreh("moreh_getitem", "x, [index], [dim]", "x.index_select(dim, index)", x=in_rows("a b w"),
    index=in_rows("k", INT32, low=0, high="a*(1-dim)+b*dim"), dim=choice(0, 1), exact=True)
moreh("moreh_fold", "op(x, None, [h, w], [k, k])", "F.fold(x, (h, w), k)",
    x=in_rows("n c*k*k (h-k+1)*(w-k+1)"), k=integer(1, 3), h=integer("k", 12), w=integer("k", 12))
moreh("moreh_full_like", "x, value", "torch.full_like(x, value)", x=t(), value=PLAIN_NUMBER,
    exact=True)
moreh("moreh_full", "op(list(x.shape), value, x.device())", "torch.full_like(x, value)", x=t(),
    value=PLAIN_NUMBER, exact=True, golden=False)
moreh("moreh_arange", "op(start, start + x.shape[0], step, x.device())",
    "torch.arange(start, start + len(x), step).double()[None]", x=t("n"), start=integer(-40, 40),
    step=integer(1, 4), accuracy=within(rtol=2**-7), golden=False)
# fmt: on
