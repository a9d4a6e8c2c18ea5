"""For the catalogue's calls. `export` copies these, so each stands below those it uses."""

from collections.abc import Callable
from typing import Any

import torch
import ttnn


def golden(op: Any) -> Callable[..., Any]:
    """The op's golden function. Those of the backward ops want inputs that track gradients."""
    tracks = op.python_fully_qualified_name.endswith("_bw")

    def call(first: Any, *others: Any, **options: Any) -> Any:
        for x in others:
            if tracks and isinstance(x, torch.Tensor):
                x.requires_grad_()
        return ttnn.get_golden_function(op)(first, *others, **options)

    return call


def config(x: Any, name: str | None) -> Any:
    """A compute config from a name such as "HiFi4+fp32+l1"."""
    if name is None or isinstance(x, torch.Tensor):
        return None
    fidelity, *options = name.split("+")
    return ttnn.init_device_compute_kernel_config(
        x.device().arch(),
        math_fidelity=getattr(ttnn.MathFidelity, fidelity),
        math_approx_mode=False,
        fp32_dest_acc_en="fp32" in options,
        packer_l1_acc="l1" in options,
    )


def fused(name: str) -> Any:
    parameters = (1.0, 20.0) if name == "softplus" else ()
    return ttnn.UnaryWithParam(getattr(ttnn.UnaryOpType, name.upper()), *parameters)


def parts(z: Any) -> list[ttnn.Tensor]:
    return [z.real, z.imag]


def flat(image: ttnn.Tensor) -> ttnn.Tensor:
    return ttnn.reshape(image, [1, 1, -1, image.shape[3]])


def convolved(
    op: Any,
    x: ttnn.Tensor,
    weight: ttnn.Tensor,
    bias: ttnn.Tensor | None,
    transposed: bool = False,
    sharding: str | None = None,
    **options: Any,
) -> Any:
    """The op lays the weights out for itself, on the host."""
    if sharding:
        options["conv_config"] = ttnn.Conv2dConfig(
            shard_layout=getattr(ttnn.TensorMemoryLayout, sharding)
        )
    return op(
        input_tensor=x,
        weight_tensor=weight.cpu(),
        bias_tensor=None if bias is None else bias.cpu(),
        device=x.device(),
        batch_size=x.shape[0],
        input_height=x.shape[1],
        input_width=x.shape[2],
        in_channels=x.shape[3],
        out_channels=weight.shape[int(transposed)],
        kernel_size=[weight.shape[2], weight.shape[3]],
        **options,
    )


def blocks(height: int, width: int, depth: int) -> dict[str, int]:
    sizes = {"per_core_M": height, "per_core_N": width, "in0_block_w": depth}
    return {**sizes, "out_subblock_h": 1 if width > 2 or height % 2 else 2, "out_subblock_w": width}


def multicast_2d(
    a: ttnn.Tensor, b: ttnn.Tensor, height: int, width: int, depth: int, turned: bool
) -> Any:
    grid = (b.shape[3] // 32 // width, a.shape[2] // 32 // height)
    return ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
        compute_with_storage_grid_size=grid[::-1] if turned else grid,
        transpose_mcast=turned,
        fused_activation=None,
        **blocks(height, width, depth),
    )


def multicast_1d(height: int, width: int, depth: int, sends_a: bool) -> Any:
    return ttnn.MatmulMultiCoreReuseMultiCast1DProgramConfig(
        compute_with_storage_grid_size=(8, 7),
        fuse_batch=True,
        fused_activation=None,
        mcast_in0=sends_a,
        **blocks(height, width, depth),
    )


def reuse(a: ttnn.Tensor, b: ttnn.Tensor, x: int, y: int) -> Any:
    sizes = blocks(a.shape[2] // 32, b.shape[3] // 32, a.shape[3] // 32)
    return ttnn.MatmulMultiCoreReuseProgramConfig(compute_with_storage_grid_size=(x, y), **sizes)


def one_batch_a_core(tensor: ttnn.Tensor, x: int, y: int, turned: bool) -> Any:
    cores = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(x - 1, y - 1))])
    order = ttnn.ShardOrientation.COL_MAJOR if turned else ttnn.ShardOrientation.ROW_MAJOR
    spec = ttnn.ShardSpec(cores, list(tensor.padded_shape)[-2:], order)
    memory = ttnn.MemoryConfig(ttnn.TensorMemoryLayout.HEIGHT_SHARDED, ttnn.BufferType.L1, spec)
    return ttnn.to_memory_config(tensor, memory)


def attention_config(q_chunk: int, k_chunk: int) -> Any:
    return ttnn.SDPAProgramConfig(
        compute_with_storage_grid_size=(8, 7), q_chunk_size=q_chunk, k_chunk_size=k_chunk
    )
