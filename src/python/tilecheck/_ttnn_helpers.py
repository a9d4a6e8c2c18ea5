"""Helpers that `export` copies into a test. They may use nothing but torch, ttnn and each other."""

import torch
import ttnn

BINARY_OPTIONS: dict[str, bool] = {}


def cores(grid: list[list[int]]) -> ttnn.CoreRangeSet:
    ranges = [ttnn.CoreRange(ttnn.CoreCoord(*r[:2]), ttnn.CoreCoord(*r[2:])) for r in grid]
    return ttnn.CoreRangeSet(ranges)


def sharded(
    layout: str, buffer: str, shard: list[int], grid: list[list[int]], order: str = "ROW_MAJOR"
) -> ttnn.MemoryConfig:
    spec = ttnn.ShardSpec(cores(grid), shard, getattr(ttnn.ShardOrientation, order))
    kind = getattr(ttnn.TensorMemoryLayout, layout)
    return ttnn.MemoryConfig(kind, getattr(ttnn.BufferType, buffer), spec)


def nd_sharded(
    buffer: str, shard: list[int], grid: list[list[int]], order: str = "ROW_MAJOR"
) -> ttnn.MemoryConfig:
    spec = ttnn.NdShardSpec(ttnn.Shape(shard), cores(grid), getattr(ttnn.ShardOrientation, order))
    return ttnn.MemoryConfig(getattr(ttnn.BufferType, buffer), spec)


def download(tensor: ttnn.Tensor) -> torch.Tensor:
    values: torch.Tensor = ttnn.to_torch(tensor)
    mask = {ttnn.uint16: 0xFFFF, ttnn.uint32: 0xFFFFFFFF}.get(tensor.dtype)
    return values if mask is None else values.long() & mask


def binary(op: "ttnn.Operation", a: ttnn.Tensor, b: ttnn.Tensor, **options: object) -> ttnn.Tensor:
    """Some packages of old releases ship only the older kernels for two tensors."""
    try:
        return op(a, b, **options, **BINARY_OPTIONS)
    except RuntimeError as error:
        if BINARY_OPTIONS or "doesn't exist" not in str(error):
            raise
    BINARY_OPTIONS["use_legacy"] = True
    return op(a, b, **options, **BINARY_OPTIONS)


def convert_to_hwc(x: ttnn.Tensor) -> ttnn.Tensor:
    """TT-NN pads the channels of its result to a multiple of 8, and callers cut that off."""
    padded = ttnn.sharded_to_interleaved(ttnn.experimental.convert_to_hwc(x), ttnn.L1_MEMORY_CONFIG)
    return padded[:, :, :, : x.shape[2]]


def topk(x: ttnn.Tensor, k: int, **options: object) -> tuple[ttnn.Tensor, ttnn.Tensor]:
    """TT-NN chooses the dtype of the indices, and a case has them as uint32."""
    values, indices = ttnn.topk(x, k, **options)
    return values, indices if indices.dtype == ttnn.uint32 else ttnn.typecast(indices, ttnn.uint32)


def group_norm(x: ttnn.Tensor, groups: int, **options: object) -> ttnn.Tensor:
    """A weight and a bias must be laid out for the cores that share the channels."""
    channels, memory = x.shape[-1], x.memory_config()
    grid, across = ttnn.CoreGrid(x=1, y=1), 1
    if memory.shard_spec is not None:
        size = memory.shard_spec.grid.bounding_box().grid_size()
        grid = ttnn.CoreGrid(x=size.x, y=size.y)
        across = -(-channels // memory.shard_spec.shape[1])
    if not channels or groups % across:
        raise RuntimeError("each core must have whole groups")
    for name, plain in (("weight", torch.ones(channels)), ("bias", torch.zeros(channels))):
        row = download(options[name]).flatten().float() if name in options else plain
        rows = ttnn.create_group_norm_weight_bias_rm(row, channels, across)
        dtype = ttnn.float32 if x.dtype == ttnn.float32 else ttnn.bfloat16
        options[name] = ttnn.from_torch(rows, dtype=dtype, device=x.device())
    try:
        mask = ttnn.create_group_norm_input_mask(channels, groups, across, ttnn.bfloat16)
    except TypeError:  # Old releases take no dtype, and give a torch tensor.
        mask = ttnn.create_group_norm_input_mask(channels, groups, across)
        mask = ttnn.from_torch(mask, dtype=ttnn.bfloat8_b, layout=ttnn.TILE_LAYOUT)
    options |= {"input_mask": ttnn.to_device(mask, x.device()), "output_layout": x.layout}
    return ttnn.group_norm(x, num_groups=groups, core_grid=grid, inplace=False, **options)
