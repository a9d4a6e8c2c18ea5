"""For the catalogue's references. `export` copies these, so each stands below those it uses."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F


def gradients(forward: Callable[..., Any], grad: torch.Tensor, *inputs: torch.Tensor) -> Any:
    leaves = [x.detach().requires_grad_() for x in inputs]
    with torch.enable_grad():
        return torch.autograd.grad(forward(*leaves), leaves, grad)


def affine(x: torch.Tensor, weight: torch.Tensor | None, bias: torch.Tensor | None) -> torch.Tensor:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def activated(x: torch.Tensor, name: str | None) -> Any:
    return x if name is None else getattr(F, name)(x)


def normalised(x: torch.Tensor, dims: Any, epsilon: float, centred: bool = True) -> torch.Tensor:
    x = x - x.mean(dims, keepdim=True) if centred else x
    return x * (x.square().mean(dims, keepdim=True) + epsilon).rsqrt()


def norm_gradient(
    grad: torch.Tensor, x: torch.Tensor, mean: torch.Tensor, rstd: torch.Tensor
) -> torch.Tensor:
    y = (x - mean) * rstd
    return rstd * (grad - grad.mean(-1, keepdim=True) - y * (grad * y).mean(-1, keepdim=True))


def reversed_if(back: bool, dim: int, scan: Callable[..., Any], x: torch.Tensor) -> Any:
    return scan(x.flip(dim)).flip(dim) if back else scan(x)


def recurrence(a: torch.Tensor, b: torch.Tensor, start: torch.Tensor, dim: int) -> torch.Tensor:
    """y[t] = a[t] * y[t - 1] + b[t]"""
    values = [start]
    for factor, term in zip(a.unbind(dim), b.unbind(dim), strict=True):
        values.append(factor * values[-1] + term)
    return torch.stack(values[1:], dim)


def flattened(x: torch.Tensor | None) -> torch.Tensor | None:
    return None if x is None else x.flatten()


def on_planes(function: Callable[..., Any], x: torch.Tensor, *arguments: object) -> Any:
    """From [N, H, W, C] to the [1, 1, NHW, C] that TT-NN gives."""
    return function(x.permute(0, 3, 1, 2), *arguments).permute(0, 2, 3, 1).flatten(0, 2)[None, None]


def attended(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    scale: float | None,
    mask: torch.Tensor | None = None,
    causal: bool = False,
) -> torch.Tensor:
    k, v = (x.repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (k, v))
    scores = affine(q @ k.mT * (scale or q.shape[-1] ** -0.5), None, mask)
    if causal:
        scores = scores.masked_fill(torch.ones(scores.shape[-2:]).triu(1) == 1, -torch.inf)
    return scores.softmax(-1) @ v


def decoded(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, at: torch.Tensor, scale: float | None
) -> torch.Tensor:
    """One token for each user, who sees the keys up to and with their position."""
    mask = torch.zeros(len(at), k.shape[2]).masked_fill(
        torch.arange(k.shape[2]) > at[:, None], -torch.inf
    )
    queries = q[0].unflatten(1, (k.shape[1], -1))
    return attended(queries, k, v, scale, mask[:, None, None]).flatten(1, 2)[None]


def unpaged(pages: torch.Tensor, table: torch.Tensor, users: int) -> torch.Tensor:
    return pages[table.reshape(users, -1)].transpose(1, 2).flatten(2, 3)


def half_rotated(x: torch.Tensor) -> torch.Tensor:
    first, second = x.chunk(2, -1)
    return torch.cat([-second, first], -1)


def split_heads(x: torch.Tensor, heads: int, kv: int, turn: bool) -> list[torch.Tensor]:
    each = x.reshape(len(x), x.shape[-2], heads + 2 * kv, -1).transpose(1, 2)
    q, k, v = each.split_with_sizes([heads, kv, kv], 1)
    return [q, k.mT if turn else k, v]


def written(cache: torch.Tensor, where: Any, values: torch.Tensor) -> torch.Tensor:
    cache[where] = values
    return cache


def adam(
    p: torch.Tensor,
    grad: torch.Tensor,
    mean: torch.Tensor,
    square: torch.Tensor,
    lr: float,
    step: int,
) -> list[torch.Tensor]:
    """With betas of 0.5 and 0.75, and an epsilon of 0.001."""
    mean, square = 0.5 * mean + 0.5 * grad, 0.75 * square + 0.25 * grad * grad
    size = (square / (1 - 0.75**step)).sqrt() + 1e-3
    return [p - lr / (1 - 0.5**step) * mean / size, mean, square]
