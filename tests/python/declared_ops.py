"""Ops for --ops and for `check`. Each that ends in _wrong has a mistake that its twin lacks."""

import torch
import torch.nn.functional as F

from tilecheck import axis, choice, declare, integer, real, tensor


def twins(name, right, wrong, **declaration):
    return declare(name, run=right, **declaration), declare(
        f"{name}_wrong", run=wrong, **declaration
    )


def scan_in_pieces(x, dim):
    return torch.cat([piece.cumsum(dim) for piece in x.split(1000, dim)], dim)


scan, scan_wrong = twins(
    "scan",
    lambda x, dim: x.cumsum(dim),
    scan_in_pieces,
    inputs={"x": tensor("... n")},
    attributes={"dim": axis("x")},
    reference=lambda x, dim: torch.cumsum(x, dim),
)


def top_from_the_end(x, k):
    """Among equal values it takes others than PyTorch does."""
    values, indices = x.flip(-1).topk(k)
    return values, x.shape[-1] - 1 - indices


def top_with_a_slip(x, k):
    values, indices = x.topk(k)
    if k > 2:
        indices[..., -1] = (indices[..., -1] + 1) % x.shape[-1]
    return values, indices


top, top_wrong = twins(
    "top",
    top_from_the_end,
    top_with_a_slip,
    inputs={"x": tensor("... n")},
    attributes={"k": integer(1, "n")},
    reference=lambda x, k: x.topk(k),
)


def conv_repeating_its_edge(x, weight, bias):
    padded = F.pad(F.pad(x.float(), (0, 1, 0, 0), mode="replicate"), (1, 0, 1, 1))
    return F.conv2d(padded.to(x.dtype), weight, bias)


conv, conv_wrong = twins(
    "conv",
    lambda x, weight, bias: F.conv2d(x, weight, bias, padding=1),
    conv_repeating_its_edge,
    inputs={
        "x": tensor("b c h w"),
        "weight": tensor("o c 3 3"),
        "bias": tensor("o", optional=True),
    },
    dims={"c": integer(1, 16), "o": integer(1, 16)},
    reference=lambda x, weight, bias: F.conv2d(x, weight, bias, padding=1),
)


def attend(q, k, v, scale):
    return (q @ k.mT * scale).softmax(-1) @ v


attention, attention_wrong = twins(
    "attention",
    attend,
    lambda q, k, v, scale: attend(q, k, v, q.shape[-1] ** -0.5),
    inputs={"q": tensor("b h s d"), "k": tensor("b h t d"), "v": tensor("b h t d")},
    attributes={"scale": real(0.05, 2)},
    reference=attend,
)

lookup, lookup_wrong = twins(
    "lookup",
    lambda ids, table: F.embedding(ids, table),
    lambda ids, table: table[ids.clamp(max=99)],
    inputs={"ids": tensor("b s", dtypes=["uint32"], low=0, high="v"), "table": tensor("v d")},
    dims={"d": integer(32, 4096, step=32)},
    reference=lambda ids, table: table[ids],
    exact=True,
)

join, join_wrong = twins(
    "join",
    lambda xs, dim: torch.cat(xs, dim),
    lambda xs, dim: torch.cat(xs[:2] + xs[:1:-1], dim),
    inputs={"xs": tensor("... n", count=integer(1, 5), along=("dim", "_"))},
    attributes={"dim": axis("xs")},
    reference=lambda xs, dim: torch.cat(xs, dim),
    exact=True,
)

update, update_wrong = twins(
    "update",
    lambda cache, x, at: cache.index_copy_(0, at, x),
    lambda cache, x, at: cache.index_copy(0, at, x),
    inputs={
        "cache": tensor("n d"),
        "x": tensor("k d"),
        "at": tensor("k", dtypes=["uint32"], low=0, high="n", distinct=True),
    },
    dims={"k": integer(1, "n")},
    reference=lambda cache, x, at: cache.index_copy(0, at, x),
    in_place="cache",
    exact=True,
)


class Config:
    def __init__(self, block):
        self.block = block


def product_in_blocks(a, b, config, last=0):
    starts = range(0, a.shape[1] - last * (config.block > 64), config.block)
    pieces = [a[:, i : i + config.block].float() @ b[i : i + config.block].float() for i in starts]
    return sum(pieces, torch.zeros(len(a), b.shape[1])).to(a.dtype)


product, product_wrong = twins(
    "product",
    lambda a, b, config: product_in_blocks(a, b, config),
    lambda a, b, config: product_in_blocks(a, b, config, last=1),
    inputs={"a": tensor("m 128*k+1"), "b": tensor("128*k+1 n")},
    attributes={"config": choice(Config(64), Config(128))},
    dims={"k": integer(1, 32), "m": integer(1, 8), "n": integer(1, 8)},
    reference=lambda a, b: a @ b,
)
