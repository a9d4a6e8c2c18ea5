"""As references.py, for attention, heads, rotary embeddings and caches."""

from typing import Any

import torch
import torch.nn.functional as F

from tilecheck._catalogue.torch_helpers import affine, half_rotated, split_heads, unpaged
from tilecheck._model.references import like_repeat_interleave


def weighted(q: Any, k: Any, v: Any, scale: Any, mask: Any, hidden: Any, sink: Any) -> Any:
    """A sink is one more score, which weights no value."""
    scale = scale or q.shape[-1] ** -0.5
    scores = affine(q @ k.mT * scale, None, mask).masked_fill(hidden, -torch.inf)
    if sink is None:
        return scores.softmax(-1) @ v
    sinks = (sink * scale).expand(*scores.shape[:-1], 1)
    return torch.cat([scores, sinks], -1).softmax(-1)[..., :-1] @ v


def like_attention(
    input_tensor_q: Any,
    input_tensor_k: Any,
    input_tensor_v: Any,
    *,
    attn_mask: Any = None,
    is_causal: bool = True,
    scale: Any = None,
    sliding_window_size: Any = None,
    attention_sink: Any = None,
) -> Any:
    q = input_tensor_q
    k, v = (
        like_repeat_interleave(x, q.shape[1] // x.shape[1], 1)
        for x in (input_tensor_k, input_tensor_v)
    )
    assert q.shape[:2] == k.shape[:2] == v.shape[:2]
    assert q.shape[2] == k.shape[2] if is_causal else not sliding_window_size
    age = (torch.arange(q.shape[2])[:, None] - torch.arange(k.shape[2])).to(q.device)
    hidden = ((age < 0) | (age >= (sliding_window_size or k.shape[2]))) & is_causal
    return weighted(q, k, v, scale, attn_mask, hidden, attention_sink)


def like_decode(
    input_tensor_q: Any,
    input_tensor_k: Any,
    input_tensor_v: Any,
    *,
    is_causal: bool = True,
    cur_pos: Any = None,
    cur_pos_tensor: Any = None,
    attention_sink: Any = None,
    scale: Any = None,
    sliding_window_size: Any = None,
) -> Any:
    k, v = input_tensor_k, input_tensor_v
    at = torch.tensor(cur_pos) if cur_pos_tensor is None else cur_pos_tensor
    assert is_causal and input_tensor_q.shape[:2] == (1, len(k)) and len(at) == len(k) == len(v)
    q = input_tensor_q[0].unflatten(1, (k.shape[1], -1))
    age = at.to(q.device)[:, None, None, None] - torch.arange(k.shape[2]).to(q.device)
    hidden = (age < 0) | (age >= (sliding_window_size or k.shape[2]))
    heads = input_tensor_q.shape[2]
    sink = None if attention_sink is None else attention_sink[:heads, 0].reshape(k.shape[1], -1, 1)
    return weighted(q, k, v, scale, None, hidden, sink).flatten(1, 2)[None]


def like_paged_decode(
    input_tensor_q: Any,
    input_tensor_k: Any,
    input_tensor_v: Any,
    page_table_tensor: Any,
    **others: Any,
) -> Any:
    assert page_table_tensor.numel() <= len(input_tensor_k) == len(input_tensor_v)
    assert input_tensor_k.shape[2] % 32 == 0
    users = len(page_table_tensor)
    k, v = (unpaged(x, page_table_tensor, users) for x in (input_tensor_k, input_tensor_v))
    return like_decode(input_tensor_q, k, v, **others)


def like_create_heads(
    input: Any, *, num_heads: int, num_kv_heads: Any = None, transpose_k_heads: bool = True
) -> Any:
    assert input.dim() == 4 and input.shape[1] == 1
    return split_heads(input, num_heads, num_kv_heads or num_heads, transpose_k_heads)


def like_split_heads(
    input_tensor: Any, *, num_heads: int, num_kv_heads: Any = None, transpose_key: bool = True
) -> Any:
    return split_heads(input_tensor, num_heads, num_kv_heads or num_heads, transpose_key)


def like_create_heads_decode(input_tensor: Any, *, num_heads: int, num_kv_heads: Any = None) -> Any:
    assert input_tensor.shape[:2] == (1, 1)
    parts = split_heads(input_tensor, num_heads, num_kv_heads or num_heads, False)
    return [part.transpose(1, 2) for part in parts]


def like_concatenate_heads(input_tensor: Any) -> Any:
    return input_tensor.transpose(1, 2).flatten(2)


def like_concat_heads(input_tensor: Any) -> Any:
    return like_concatenate_heads(input_tensor)[:, None]


def like_concat_heads_decode(input_tensor: Any, *, num_heads: int) -> Any:
    """It has rows for 32 users, and those past the last may hold anything."""
    assert len(input_tensor) == 1 and num_heads <= input_tensor.shape[2]
    rows = input_tensor[:, :, :num_heads].flatten(2)[None]
    return F.pad(rows, (0, 0, 0, max(32 - rows.shape[2], 0)), value=torch.nan)


def like_rotary_llama(
    input_tensor: Any,
    cos_cache: Any,
    sin_cache: Any,
    trans_mat: Any,
    *,
    is_decode_mode: bool = False,
) -> Any:
    x = input_tensor
    assert cos_cache.shape == sin_cache.shape
    if not is_decode_mode:
        cos_cache, sin_cache = (cache[:, :, : x.shape[2]] for cache in (cos_cache, sin_cache))
    assert x.shape[1 if is_decode_mode else 2] == cos_cache.shape[1 if is_decode_mode else 2]
    # In decode mode each core has a copy of the matrix, and those could differ.
    assert list(trans_mat.shape) == [1, 1, 32, 32] or is_decode_mode
    turns = trans_mat.reshape(-1, 32, 32)[: x.shape[1] if is_decode_mode else 1]
    turned = x.unflatten(3, (-1, 32)) @ turns[:, None]
    return x * cos_cache + turned.flatten(3) * sin_cache


def like_rotary(input_tensor: Any, cos_cache: Any, sin_cache: Any, token_index: Any = None) -> Any:
    rows = slice(input_tensor.shape[2]) if token_index is None else [token_index]
    assert input_tensor.shape[2] % 32 == 0 and cos_cache.shape[:2] == (1, 1)
    return input_tensor * cos_cache[:, :, rows] + half_rotated(input_tensor) * sin_cache[:, :, rows]


def like_fill_cache(cache_tensor: Any, input_tensor: Any, batch_idx: int) -> Any:
    assert input_tensor.shape[:2] == (1, cache_tensor.shape[1]) and input_tensor.shape[2] % 32 == 0
    cache_tensor[batch_idx, :, : input_tensor.shape[2]] = input_tensor[0]
    return cache_tensor


def like_update_cache(cache: Any, input: Any, update_idx: int, *, batch_offset: int = 0) -> Any:
    assert input.shape[:2] == (1, cache.shape[1]) and len(cache) + batch_offset <= input.shape[2]
    cache[:, :, update_idx] = input[0].transpose(0, 1)[batch_offset:][: len(cache)]
    return cache


def like_paged_update_cache(
    cache_tensor: Any, input_tensor: Any, *, update_idxs_tensor: Any, page_table: Any = None
) -> Any:
    at, block = update_idxs_tensor, cache_tensor.shape[2]
    assert input_tensor.shape[:2] == (1, len(at)) and input_tensor.shape[2] >= cache_tensor.shape[1]
    assert block % 32 == 0
    users = torch.arange(len(at)).to(at.device)
    assert len(at) == len(cache_tensor if page_table is None else page_table)
    assert page_table is None or page_table.numel() <= len(cache_tensor)
    pages = users if page_table is None else page_table[users, at // block]
    cache_tensor[pages, :, at % block] = input_tensor[0, :, : cache_tensor.shape[1]]
    return cache_tensor


def like_paged_fill_cache(
    cache_tensor: Any, input_tensor: Any, page_table: Any, *, batch_idx: int = 0
) -> Any:
    blocks = input_tensor[0].unflatten(1, (-1, cache_tensor.shape[2])).transpose(0, 1)
    assert len(input_tensor) == 1 and blocks.shape[1:] == cache_tensor.shape[1:]
    assert cache_tensor.shape[2] % 32 == 0
    assert len(blocks) <= page_table.shape[1] and page_table.numel() <= len(cache_tensor)
    cache_tensor[page_table[batch_idx, : len(blocks)]] = blocks
    return cache_tensor
