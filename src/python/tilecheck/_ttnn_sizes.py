"""How TT-NN says that a tensor is stored, in the protocol's terms."""

from typing import Any

import ttnn

_SHARDINGS = ("height_sharded", "width_sharded", "block_sharded")


def place_of(tensor: ttnn.Tensor) -> tuple[Any, int] | None:
    """Its memory and address, if it is on the device."""
    if not ttnn.is_tensor_storage_on_device(tensor) or not tensor.is_allocated():
        return None
    return tensor.memory_config().buffer_type, tensor.buffer_address()


def _memory_of(config: ttnn.MemoryConfig) -> dict[str, Any] | None:
    """None for what the case format cannot say."""
    buffer_type, layout = config.buffer_type.name.lower(), config.memory_layout.name.lower()
    if buffer_type not in ("dram", "l1"):
        return None
    if layout == "interleaved":
        return {"buffer_type": buffer_type}
    # TT-NN calls an ND spec by an older name where it believes that they mean the same.
    if "created_with_nd_shard_spec=1" in str(config) and "ROUND_ROBIN_1D" in str(config):
        layout, spec = "nd_sharded", config.nd_shard_spec
    elif layout not in _SHARDINGS or (spec := config.shard_spec) is None:
        return None
    return {
        "buffer_type": buffer_type,
        "memory_layout": layout,
        "shard_shape": list(spec.shard_shape if layout == "nd_sharded" else spec.shape),
        "grid": [[r.start.x, r.start.y, r.end.x, r.end.y] for r in spec.grid.ranges()],
        "orientation": spec.orientation.name.lower(),
    }


def _reservation(tensor: ttnn.Tensor, live: list[ttnn.Tensor]) -> dict[str, int]:
    memory, address = tensor.memory_config().buffer_type, tensor.buffer_address()
    blocks = ttnn.get_memory_view(tensor.device(), memory).block_table
    taken = sorted((int(b["address"]), int(b["size"])) for b in blocks if b["allocated"] == "yes")
    # The table counts from the allocator's base, so a block is known only by its rank.
    addresses = sorted({place[1] for place in map(place_of, live) if place and place[0] == memory})
    if len(addresses) != len(taken):
        return {}
    return {"reserved_bytes_per_bank": taken[addresses.index(address)][1]}


def sizes_of(tensor: ttnn.Tensor, live: list[ttnn.Tensor]) -> dict[str, Any]:
    """`live` is every tensor of the case, this one too."""
    place = place_of(tensor)
    if place is None or (memory := _memory_of(tensor.memory_config())) is None:
        return {}
    sizes = {"result_layout": tensor.layout.name.lower(), "result_memory": memory}
    # A view has the buffer of the tensor that it was made from.
    if [place_of(other) for other in live].count(place) > 1:
        return sizes
    sizes |= {"padded_shape": list(tensor.padded_shape), "address": place[1]}
    if hasattr(tensor, "buffer_num_pages"):
        sizes |= {
            "page_bytes": tensor.buffer_page_size(),
            "aligned_page_bytes": tensor.buffer_aligned_page_size(),
            "num_pages": tensor.buffer_num_pages(),
        }
    return sizes | _reservation(tensor, live)
