"""Matrix products, with their program configs and compute configs."""

from typing import Any

from tilecheck._catalogue.family import (
    BF16,
    COMPUTE,
    FLAG,
    Family,
    tiled,
    tiles,
)
from tilecheck._declared.parts import choice, integer

matmul = Family("matmul")
FAMILIES = (matmul,)

A, B = tiled("... m k"), tiled("k n")
CONFIGS = "compute_kernel_config=config(a, compute)"
#: Each core gets `height` x `width` tiles of the result, in blocks of `depth` tiles along K.
BLOCKS: dict[str, Any] = {
    "height": integer(1, 4),
    "width": integer(1, 4),
    "depth": integer(1, 4),
    "compute": COMPUTE,
}

# fmt: off
matmul("matmul", f"a, b, {CONFIGS}", "a @ b", a=A, b=B, compute=COMPUTE)
matmul("matmul-batched", f"a, b, transpose_b=True, {CONFIGS}", "a @ b.mT", a=tiled("... m k"),
    b=tiled("... n k"), compute=COMPUTE)
matmul("matmul-grid", "a, b, core_grid=ttnn.CoreGrid(x=x, y=y)", "a @ b", a=A, b=B, x=integer(1, 8),
    y=integer(1, 7), golden=False)
matmul("matmul-block_float", f"a, b, dtype=ttnn.bfloat16, {CONFIGS}", "a @ b",
    a=tiled("... m k", ("bfloat16", "bfloat8_b")), b=tiled("k n", ("bfloat8_b", "bfloat4_b")),
    compute=choice("HiFi2", "HiFi4+fp32"), golden=False)
matmul("linear", f"a, b, bias=bias, activation=activation, {CONFIGS}",
    "activated(affine(a @ b, None, bias), activation)", a=A, b=B, bias=tiled("1 n", optional=True),
    activation=choice(None, "relu", "silu"), compute=COMPUTE)
matmul("addmm", "c, a, b, alpha=alpha, beta=beta", "beta * c + alpha * (a @ b)", c=tiled("m n"),
    a=tiled("m k"), b=B, alpha=choice(1.0, 2.0, -0.5), beta=choice(1.0, 0.0, 3.0))
matmul("matmul-multicast_2d",
    f"a, b, program_config=multicast_2d(a, b, height, width, depth, turned), {CONFIGS}", "a @ b",
    a=tiled("1 1 32*height*y 32*depth*blocks", BF16),
    b=tiled("1 1 32*depth*blocks 32*width*x", BF16), **BLOCKS, turned=FLAG,
    dims={"x": integer(1, 7), "y": integer(1, 7)}, golden=False)
matmul("matmul-multicast_1d",
    f"a, b, program_config=multicast_1d(height, width, depth, True), {CONFIGS}", "a @ b",
    a=tiled("1 1 32*height 32*depth*blocks", BF16), b=tiled("1 1 32*depth*blocks n", BF16),
    **BLOCKS, dims={"n": integer("32*width", "32*width*56", 32)}, golden=False)
matmul("matmul-multicast_1d_tall",
    f"a, b, program_config=multicast_1d(height, width, depth, False), {CONFIGS}", "a @ b",
    a=tiled("1 1 m 32*depth*blocks", BF16), b=tiled("1 1 32*depth*blocks 32*width", BF16), **BLOCKS,
    dims={"m": integer("32*height", "32*height*56", 32)}, golden=False)
matmul("matmul-reuse", f"a, b, program_config=reuse(a, b, x, y), {CONFIGS}", "a @ b",
    a=tiled("1 c m k", BF16), b=tiled("1 c k n", BF16), x=integer(1, 8), y=integer(1, 7),
    compute=COMPUTE,
    dims={"m": tiles(1, 4), "k": tiles(1, 4), "n": tiles(1, 4), "c": integer(1, 24)}, golden=False)
matmul("matmul-reuse_sharded",
    "one_batch_a_core(a, x, y, turned), one_batch_a_core(b, x, y, turned), "
    f"program_config=reuse(a, b, x, y), dtype=ttnn.bfloat16, {CONFIGS}", "a @ b",
    a=tiled("x y m k", ("bfloat16", "bfloat8_b")), b=tiled("x y k n", ("bfloat16", "bfloat8_b")),
    x=integer(1, 8), y=integer(1, 7), turned=FLAG, compute=choice("HiFi2", "HiFi4+fp32"),
    dims={"m": tiles(1, 4), "k": tiles(1, 4), "n": tiles(1, 4)}, golden=False, memory=False)
matmul("experimental.minimal_matmul", "a, b, bias_tensor=bias", "affine(a @ b, None, bias)",
    a=tiled("m k", BF16), b=tiled("k n", BF16), bias=tiled("1 n", BF16, optional=True))
matmul("experimental.minimal_matmul_split", "a, b, chunks=3", "(a @ b).chunk(3, -1)",
    a=tiled("m k", BF16), b=tiled("k 3*n", BF16), dims={"n": tiles()})
# These two default to LoFi, which is rougher than the allowance for a product.
for name in ("experimental.attn_matmul", "experimental.group_attn_matmul"):
    matmul(name,
        "op(a, b, compute_with_storage_grid_size=a.device().compute_with_storage_grid_size(), "
        "compute_kernel_config=config(a, 'HiFi2'))",
        "(a.transpose(0, 2) @ b).transpose(0, 2)", a=tiled("1 h 32 k", BF16),
        b=tiled("32 1 k n", BF16), dims={"k": tiles(1, 4), "n": tiles(1, 4), "h": integer(1, 16)})
# fmt: on
