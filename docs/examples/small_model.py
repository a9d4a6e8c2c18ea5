"""A few TT-NN calls, recorded as cases. See docs/guide/my-model.md."""

import torch
import ttnn

import tilecheck


def prepare(image):
    padded = ttnn.pad(image, [(0, 0), (0, 0), (1, 1), (1, 1)], value=1.0)
    return ttnn.to_layout(padded, ttnn.TILE_LAYOUT)


device = ttnn.open_device(device_id=0)
image = ttnn.from_torch(torch.rand(1, 1, 30, 30), dtype=ttnn.bfloat16, device=device)
with tilecheck.record("calls"):
    prepare(image)
ttnn.close_device(device)
