"""Convolutions, pooling and resampling. Their images are [N, H, W, C]."""

from typing import Any

from tilecheck._catalogue.family import (
    COMPUTE,
    FLAG,
    SAME,
    Family,
    in_rows,
    tiles,
)
from tilecheck._declared.parts import choice, integer, within

convolution = Family("convolution", within(roundings=1, ulps=2))
pooling = Family("pooling", within(roundings=3, ulps=2))
FAMILIES = (convolution, pooling)

SHARDING = choice(None, "HEIGHT_SHARDED", "BLOCK_SHARDED", "WIDTH_SHARDED")
IMAGE = in_rows("n h w c")
WINDOW: dict[str, Any] = {"kh": integer(1, 4), "kw": integer(1, 4), "stride": integer(1, 3)}
SIZES = {"n": integer(1, 3), "h": integer("kh", 40), "w": integer("kw", 40)}
CONVOLVED: dict[str, Any] = {
    "bias": in_rows("1 1 1 o", optional=True),
    "stride": integer(1, 3),
    "padding": integer(0, 2),
}
FILTER = {"kh": integer(1, 5), "kw": integer(1, 5), "c": integer(1, 96), "o": integer(1, 96)}
POOLED = "flat(x), *x.shape"

# fmt: off
convolution("conv2d",
    "convolved(op, x, weight, bias, stride=[stride] * 2, padding=[padding] * 2, "
    "dilation=[dilation] * 2, compute_config=config(x, compute), sharding=sharding)",
    "on_planes(F.conv2d, x, weight, flattened(bias), stride, padding, dilation)", x=IMAGE,
    weight=in_rows("o c kh kw"), **CONVOLVED, dilation=integer(1, 2), compute=COMPUTE,
    sharding=SHARDING,
    dims={**FILTER, **SIZES, "h": integer("dilation*(kh-1)+1", 40),
        "w": integer("dilation*(kw-1)+1", 40)}, golden=False)
convolution("conv2d-grouped",
    "convolved(op, x, weight, bias, stride=[stride] * 2, padding=[padding] * 2, groups=groups)",
    "on_planes(F.conv2d, x, weight, flattened(bias), stride, padding, 1, groups)",
    x=in_rows("n h w groups*c"), weight=in_rows("groups*o c kh kw"),
    **{**CONVOLVED, "bias": in_rows("1 1 1 groups*o", optional=True)}, groups=integer(2, 32),
    dims={**FILTER, **SIZES, "c": integer(1, 8), "o": integer(1, 8)}, golden=False)
convolution("conv_transpose2d",
    "convolved(op, x, weight, bias, transposed=True, stride=[stride] * 2, padding=[padding] * 2)",
    "on_planes(F.conv_transpose2d, x, weight, flattened(bias), stride, padding)", x=IMAGE,
    weight=in_rows("c o k k"), **{**CONVOLVED, "padding": integer(0, "(k-1)/2")},
    dims={"k": integer(1, 4), "c": integer(1, 64), "o": integer(1, 64), "n": integer(1, 2),
        "h": integer(1, 20), "w": integer(1, 20)}, golden=False)
convolution("conv1d",
    "op(input_tensor=x, weight_tensor=weight.cpu(), bias_tensor=bias and bias.cpu(), "
    "device=x.device(), in_channels=x.shape[2], out_channels=weight.shape[0], "
    "batch_size=x.shape[0], input_length=x.shape[1], kernel_size=weight.shape[2], stride=stride, "
    "padding=padding)",
    "F.conv1d(x.mT, weight, flattened(bias), stride, padding).mT.flatten(0, 1)[None, None]",
    x=in_rows("n w c"), weight=in_rows("o c k"), **CONVOLVED,
    dims={"k": integer(1, 5), "w": integer("k", 300), "n": integer(1, 3), "c": integer(1, 96),
        "o": integer(1, 96)}, golden=False)

POOL: dict[str, Any] = {"x": IMAGE, **WINDOW, "ph": integer(0, "kh/2"), "pw": integer(0, "kw/2"),
    "ceil": FLAG, "dims": {**SIZES, "c": integer(1, 300)}, "golden": False, "memory": False}
pooling("max_pool2d", f"{POOLED}, [kh, kw], [stride] * 2, [ph, pw], [1, 1], ceil",
    "on_planes(F.max_pool2d, x, (kh, kw), stride, (ph, pw), 1, ceil)", **POOL, accuracy=SAME)
pooling("avg_pool2d", f"{POOLED}, [kh, kw], [stride] * 2, [ph, pw], ceil, counts_padding",
    "on_planes(F.avg_pool2d, x, (kh, kw), stride, (ph, pw), ceil, counts_padding)", **POOL,
    counts_padding=FLAG)
ADAPTIVE: dict[str, Any] = {"x": in_rows("n a*kh b*kw c"), "a": integer(1, 6), "b": integer(1, 6),
    "dims": {"kh": integer(1, 5), "kw": integer(1, 5), "n": integer(1, 3), "c": integer(1, 300)},
    "golden": False, "memory": False}
pooling("adaptive_avg_pool2d", f"{POOLED}, [a, b]", "on_planes(F.NAME, x, (a, b))", **ADAPTIVE)
pooling("adaptive_max_pool2d", f"{POOLED}, [a, b]", "on_planes(F.NAME, x, (a, b))", **ADAPTIVE,
    accuracy=SAME)
pooling("upsample", "x, [a, b]", "x.repeat_interleave(a, 1).repeat_interleave(b, 2)", x=IMAGE,
    a=integer(1, 4), b=integer(1, 4), exact=True)
pooling("grid_sample", "x, grid, align_corners=corners",
    "F.grid_sample(x.permute(0, 3, 1, 2), grid, align_corners=corners).permute(0, 2, 3, 1)",
    x=IMAGE, grid=in_rows("n a b 2", low=-1.25, high=1.25), corners=FLAG,
    dims={"c": tiles(1, 4), "h": integer(2, 12), "w": integer(2, 12), "a": integer(1, 12),
        "b": integer(1, 12)}, accuracy=within(roundings=2, ulps=2, atol=2**-7))
# fmt: on
