"""Reductions, scans, sorting, softmax and the norms."""

from typing import Any

from tilecheck._catalogue.family import (
    BF16,
    COMPUTE,
    FLAG,
    PLAIN,
    SAME,
    Family,
    in_rows,
    tiled,
    tiles,
)
from tilecheck._declared.parts import axis, choice, integer, real, within

#: The default exponential is up to 4.7% off in bfloat16.
SOFTMAX = within(roundings=2, ulps=2, rtol=0.1, atol=2**-14)
STATISTIC = within(roundings=3, ulps=2, atol=2**-9)

reduction = Family("reduction", within(roundings=2, ulps=2))
scan = Family("scan", within(roundings=2, ulps=2))
sorting = Family("sorting", SAME)
softmax = Family("softmax", SOFTMAX)
norm = Family("norm", STATISTIC)
FAMILIES = (reduction, scan, sorting, softmax, norm)

ALONG: dict[str, Any] = {"x": tiled("... h w"), "dim": axis("x")}
KEPT: dict[str, Any] = {**ALONG, "keepdim": FLAG}
PLANES = tiled("n c h w", BF16)
SCORES = tiled("b c h w", low=-8, high=8)
MASK = tiled("b 1 1 w", BF16, low=-8, high=0)
ROW = tiled("w", optional=True)
CHANNEL = tiled("1 c 1 1", optional=True)
WITH_CONFIG = "compute_kernel_config=config(x, compute)"

# fmt: off
reduction("sum mean", f"x, dim, keepdim, scalar=scalar, {WITH_CONFIG}",
    "torch.NAME(x * scalar, dim, keepdim)", **KEPT, scalar=choice(1.0, 2.0, -0.5), compute=COMPUTE,
    golden=False)
reduction("max min", "x, dim, keepdim", "torch.aNAME(x, dim, keepdim)", **KEPT, accuracy=SAME)
reduction("sum-all mean-all", "x", "torch.NAME(x)", x=tiled("... h w"))
reduction("max-all min-all", "x", "torch.NAME(x)", x=tiled("... h w"), accuracy=SAME)
reduction("std var", "x, dim, keepdim, correction=unbiased",
    "torch.NAME(x, dim, unbiased, keepdim)", **KEPT, unbiased=FLAG, accuracy=STATISTIC)
reduction("std_hw var_hw", "x", "getattr(torch, 'NAME'[:3])(x, (2, 3), False, True)", x=PLANES,
    accuracy=STATISTIC)
reduction("prod", "x, dim, keepdim", "x.prod(dim, keepdim)",
    x=tiled("n c h w", low=0.75, high=1.25), dim=axis("x"), keepdim=FLAG,
    accuracy=within(roundings=4, ulps=2))
reduction("argmax", "x, -1, keepdim", "x.argmax(-1, keepdim)", x=in_rows("... h w", PLAIN),
    keepdim=FLAG, accuracy=SAME)
reduction("experimental.fast_reduce_nc", "op(x, dims=[dim])", "x.sum(dim, keepdim=True)", x=PLANES,
    dim=choice(0, 1), dims={"h": tiles(), "w": tiles()})
reduction("experimental.hc_sum_reduce", "x", "x.unflatten(3, (-1, 32)).sum(4)",
    x=tiled("1 1 h w", BF16), dims={"h": tiles(), "w": integer(1024, 8192, 1024)})

scan("cumsum", "x, dim, reverse_order=back", "reversed_if(back, dim, lambda x: x.cumsum(dim), x)",
    x=tiled("... n", (*PLAIN, "int32")), dim=axis("x"), back=FLAG)
scan("cumprod", "x, dim, reverse_order=back", "reversed_if(back, dim, lambda x: x.cumprod(dim), x)",
    x=tiled("... n", low=0.75, high=1.25), dim=axis("x"), back=FLAG)
scan("ema", "x, alpha", "recurrence(torch.full_like(x, alpha), (1 - alpha) * x, x[..., 0], 3)",
    x=tiled("1 b c t", BF16), alpha=choice(0.25, 0.5, 0.875), dims={"t": integer(1, 300)})
scan("experimental.intimg", "op(x)", "x.cumsum(1).cumsum(2)", x=tiled("1 w h c", BF16),
    dims={"c": tiles(2, 8)}, accuracy=within(roundings=8, ulps=2))

sorting("sort", "x, dim, descending", "x.sort(dim, descending)", x=tiled("... h w", BF16),
    dim=axis("x"), descending=FLAG)
sorting("sort-stable", "x, -1, descending, True",
    "x.sort(dim=-1, descending=descending, stable=True)", x=tiled("... h w", BF16), descending=FLAG,
    allows="False")
sorting("topk", "x, k, dim, largest", "x.topk(k, dim, largest)", x=tiled("... h w", BF16),
    dim=axis("x", "e"), k=integer(1, "e"), largest=choice(True, False))

softmax("softmax", f"x, dim, {WITH_CONFIG}", "x.softmax(dim)", **ALONG, compute=COMPUTE)
softmax("softmax_in_place", "x", "x.softmax(-1)", x=SCORES, in_place="x")
# It takes only a scale that float32 holds.
softmax("scale_mask_softmax", "x, scale, mask", "(x * scale + mask).softmax(-1)", x=SCORES,
    mask=MASK, scale=choice(0.5, 0.125, 1.75))
softmax("scale_mask_softmax_in_place", "x, scale, mask", "(x * scale + mask).softmax(-1)", x=SCORES,
    mask=MASK, scale=real(0.1, 2), in_place="x")
softmax("transformer.attention_softmax", "x, head_size=size, attention_mask=mask",
    "(x / size**0.5 + mask).softmax(-1)", x=SCORES, mask=MASK, size=integer(1, 128))
softmax("transformer.attention_softmax_", "x, head_size=size, attention_mask=mask",
    "(x / size**0.5 + mask).softmax(-1)", x=SCORES, mask=MASK, size=integer(1, 128), in_place="x")

for name, centred in {"layer_norm": True, "rms_norm": False}.items():
    norm(name,
        f"x, epsilon=eps, weight=weight, bias=bias, residual_input_tensor=residual, {WITH_CONFIG}",
        f"affine(normalised(x if residual is None else x + residual, -1, eps, {centred}), weight, "
        "bias)", x=tiled("... h w"), weight=ROW, bias=ROW, residual=tiled("... h w", optional=True),
        eps=choice(1e-5, 1e-2, 1.0), compute=COMPUTE)
norm("normalize_hw", "x", "normalised(x, (2, 3), 0)", x=PLANES)
norm("normalize_global", "x", "normalised(x, (0, 1, 2, 3), 0)", x=PLANES)
norm("batch_norm", "x, running_mean=mean, running_var=var, eps=eps, weight=weight, bias=bias",
    "affine((x - mean) / (var + eps).sqrt(), weight, bias)", x=tiled("n c h w"),
    mean=tiled("1 c 1 1"), var=tiled("1 c 1 1", low=0.25, high=4), weight=CHANNEL, bias=CHANNEL,
    eps=choice(1e-5, 0.25))
norm("batch_norm-training", "x, training=True, eps=eps, weight=weight, bias=bias",
    "affine(normalised(x, (0, 2, 3), eps), weight, bias)", x=tiled("n c h w"), weight=CHANNEL,
    bias=CHANNEL, eps=choice(1e-5, 0.25))
norm("group_norm", "x, num_groups=groups, epsilon=1e-5, inplace=False",
    "normalised(x.unflatten(3, (groups, -1)), (2, 4), 1e-5).flatten(3)", x=tiled("n 1 h c", BF16),
    groups=choice(1, 2, 4, 8, 32), dims={"h": tiles(), "c": tiles(), "n": integer(1, 2)},
    memory=False, golden=False)
# fmt: on
