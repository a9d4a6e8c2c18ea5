"""Between torch tensors and the protocol's bytes."""

import ctypes

import torch

from tilecheck._calls import is_float
from tilecheck._protocol import Json, Tensor
from tilecheck._torch_source import host_dtype


def decode(data: bytes, type_: Json) -> torch.Tensor:
    dtype = type_["dtype"]
    word = torch.float32 if is_float(dtype) else torch.int32
    values = torch.frombuffer(bytearray(data), dtype=word) if data else torch.empty(0, dtype=word)
    if dtype == "uint32":
        values = values.long() & 0xFFFFFFFF
    host: torch.Tensor = values.reshape(type_["shape"]).to(getattr(torch, host_dtype(dtype)))
    return host


def encode(values: torch.Tensor, dtype: str) -> Tensor:
    words = values.to(torch.float32 if values.is_floating_point() else torch.int32).contiguous()
    # Going through NumPy would make that one more thing to install.
    data = ctypes.string_at(words.data_ptr(), 4 * words.numel()) if words.numel() else b""
    return Tensor(list(values.shape), dtype, data)


def changed_elements(before: torch.Tensor, after: torch.Tensor) -> torch.Tensor:
    """Their indices. One NaN is as good as another."""
    return ((before != after) & ~(before.isnan() & after.isnan())).nonzero()
