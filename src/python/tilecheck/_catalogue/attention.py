"""Attention, rotary embeddings, the splitting and joining of heads, and caches."""

from typing import Any

from tilecheck._catalogue.family import (
    ATTENTION,
    BF16,
    COMPUTE,
    FLAG,
    INT32,
    SAME,
    Family,
    in_rows,
    tiled,
    tiles,
)
from tilecheck._declared.parts import Input, choice, integer, within

attention = Family("attention", ATTENTION)
rotary = Family("rotary", within(roundings=2, ulps=2))
heads = Family("heads")
cache = Family("cache")
FAMILIES = (attention, rotary, heads, cache)


def small(shape: str, **options: Any) -> Input:
    return tiled(shape, BF16, **{"low": -2.5, "high": 2.5, "buffer_types": ["dram"], **options})


HEADS = {"d": tiles(1, 4), "kv": integer(1, 4), "group": integer(1, 4), "b": integer(1, 3)}
KEYS: dict[str, Any] = {"k": small("b kv s d"), "v": small("b kv s d")}
SCALED: dict[str, Any] = {"scale": choice(None, 0.5, 0.05, 1.0), "compute": COMPUTE}
OPTIONS = "scale=scale, compute_kernel_config=config(q, compute)"
CHUNK = choice(32, 64, 128)
DECODE = {**HEADS, "group": integer(1, "128/kv"), "s": integer(128, 1024, 128)}
POSITIONS = in_rows("b", INT32, low=0, high="s", buffer_types=["dram"])
PAGES = in_rows("1 b*pages", INT32, low=0, high="b*pages", distinct=True, buffer_types=["dram"])
ANGLES: dict[str, Any] = dict.fromkeys(("cos", "sin"), tiled("1 1 s d", BF16, low=-1, high=1))
TILE_HEADS = {"d": tiles(1, 4), "s": tiles(1, 8), "b": integer(1, 3)}
FUSED: dict[str, Any] = {
    "kv": integer(1, 4),
    "group": integer(1, 4),
    "turn": FLAG,
    "dims": TILE_HEADS,
    "exact": True,
}

# fmt: off
attention("transformer.scaled_dot_product_attention",
    f"q, k, v, is_causal=causal, {OPTIONS}, program_config=attention_config(q_chunk, k_chunk)",
    "attended(q, k, v, scale, causal=causal)", q=small("b kv*group s d"), **KEYS,
    causal=choice(True, False), **SCALED, q_chunk=CHUNK, k_chunk=CHUNK,
    dims={**HEADS, "s": integer(1, 512)}, golden=False)
attention("transformer.scaled_dot_product_attention-masked",
    f"q, k, v, attn_mask=mask, is_causal=False, {OPTIONS}", "attended(q, k, v, scale, mask)",
    q=small("b kv*group t d"), **KEYS, mask=small("b 1 t s", low=-8, high=0), **SCALED,
    dims={**HEADS, "s": tiles(1, 8), "t": tiles(1, 8)})
attention("transformer.scaled_dot_product_attention_decode",
    f"q, k, v, cur_pos_tensor=at, {OPTIONS}, program_config=attention_config(32, 128)",
    "decoded(q, k, v, at, scale)", q=small("1 b kv*group d"), **KEYS, at=POSITIONS, **SCALED,
    dims=DECODE, golden=False, memory=False)
attention("transformer.paged_scaled_dot_product_attention_decode",
    f"q, k, v, ttnn.reshape(table, [q.shape[1], -1]), cur_pos_tensor=at, {OPTIONS}, "
    "program_config=attention_config(32, 128)",
    "decoded(q, unpaged(k, table, len(at)), unpaged(v, table, len(at)), at, scale)",
    q=small("1 b kv*group d"), k=small("b*pages kv block d"), v=small("b*pages kv block d"),
    table=PAGES, at=in_rows("b", INT32, low=0, high="pages*block", buffer_types=["dram"]),
    # Over hundreds of keys a small scale averages the values out, and zeros would pass.
    scale=choice(1.0, 2.0, None), compute=COMPUTE,
    dims={**HEADS, "block": choice(32, 64), "pages": integer(8, 16, 8)}, golden=False, memory=False)
attention("transformer.joint_scaled_dot_product_attention",
    "op(q, k, v, q2, k2, v2, joint_strategy='rear', program_config=attention_config(32, 32))",
    "attended(*(torch.cat(pair, 2) for pair in ((q, q2), (k, k2), (v, v2))), "
    "None).split([q.shape[2], q2.shape[2]], 2)", q=small("b kv s d"), **KEYS, q2=small("b kv t d"),
    k2=small("b kv t d"), v2=small("b kv t d"),
    dims={"d": tiles(1, 4), "s": integer(1, 256), "t": integer(1, 256)}, golden=False)
attention("transformer.flash_mla_prefill", "q, k, width, scale=scale, is_causal=True",
    "attended(q, k, k[..., :width], scale, causal=True)", q=small("b h s d"), k=small("b 1 s d"),
    width=integer(32, "d", 32), scale=choice(0.125, 0.5), dims={"d": tiles(1, 4), "s": tiles(1, 8)},
    golden=False)

rotary("experimental.rotate_half", "x", "half_rotated(x)", x=tiled("n c s d", BF16),
    dims={"d": integer(64, 256, 64)}, accuracy=SAME)
rotary("experimental.rotary_embedding experimental.rotary_embedding_hf", "x, cos, sin",
    "x * cos + half_rotated(x) * sin", x=tiled("1 h s d", BF16), **ANGLES,
    dims={"d": integer(64, 256, 64), "s": tiles()})
rotary("experimental.rotary_embedding-token", "x, cos, sin, token",
    "x * cos[:, :, token] + half_rotated(x) * sin[:, :, token]", x=tiled("1 1 b d", BF16), **ANGLES,
    token=integer(0, "s-1"), dims={"d": integer(64, 256, 64), "b": tiles(1, 2)})
rotary("experimental.rotary_embedding_llama", "x, cos, sin, turn",
    "x * cos + (x.unflatten(3, (-1, 32)) @ turn[0, 0]).flatten(3) * sin", x=tiled("b h s d", BF16),
    **ANGLES, turn=tiled("1 1 32 32", BF16), dims=TILE_HEADS)

SPLIT = "split_heads(x, kv * group, kv, turn)"
heads("transformer.split_query_key_value_and_split_heads",
    "x, num_heads=kv * group, num_kv_heads=kv, transpose_key=turn", SPLIT,
    x=tiled("b s (kv*group+2*kv)*d", BF16), **FUSED)
heads("experimental.nlp_create_qkv_heads",
    "x, num_heads=kv * group, num_kv_heads=kv, transpose_k_heads=turn", SPLIT,
    x=tiled("b 1 s (kv*group+2*kv)*d"), **FUSED)
heads("experimental.nlp_create_qkv_heads_decode", "x, num_heads=kv * group, num_kv_heads=kv",
    "[y.transpose(1, 2) for y in split_heads(x, kv * group, kv, False)]",
    x=tiled("1 1 b (kv*group+2*kv)*d", BF16), kv=integer(1, 8), group=integer(1, 4),
    dims={"d": tiles(1, 4), "b": integer(1, 32)}, exact=True, memory=False)
heads("experimental.nlp_create_qkv_heads_falcon7b", "x", "split_heads(x, 71, 1, False)",
    x=tiled("b 1 s 4672", BF16), dims={"s": tiles(1, 2), "b": integer(1, 2)}, exact=True)
heads("experimental.nlp_create_qkv_heads_vit", "x", "split_heads(x, 12, 12, False)",
    x=tiled("b 1 s 2304", BF16), dims={"s": tiles(1, 2), "b": integer(1, 2)}, exact=True)
heads("experimental.nlp_create_qkv_heads_segformer", "op(x)[0]",
    "x[:, 0].unflatten(2, (-1, 32)).transpose(1, 2)", x=tiled("b 1 s d", BF16), dims=TILE_HEADS,
    exact=True)
heads("transformer.concatenate_heads", "x", "x.transpose(1, 2).flatten(2)", x=tiled("b h s d"),
    dims=TILE_HEADS, exact=True)
heads("experimental.nlp_concat_heads", "x", "x.transpose(1, 2).flatten(2)[:, None]",
    x=tiled("b h s d"), dims=TILE_HEADS, exact=True)

CACHE = tiled("b h s d", BF16)
cache("fill_cache kv_cache.fill_cache_for_user_", "past, x, user",
    "written(past, (user, slice(None), slice(x.shape[2])), x[0])", past=CACHE,
    x=tiled("1 h t d", BF16), user=integer(0, "b-1"),
    dims={**TILE_HEADS, "t": integer(32, "s", 32)}, exact=True, in_place="past")
cache("update_cache kv_cache.update_cache_for_token_", "past, x, at",
    "written(past, (slice(None), slice(None), at), x[0].transpose(0, 1)[: len(past)])", past=CACHE,
    x=tiled("1 h 32 d", BF16), at=integer(0, "s-1"),
    dims={**TILE_HEADS, "b": choice(32, 1, 8), "s": tiles(1, 4), "h": integer(1, 2)}, accuracy=SAME,
    in_place="past")
cache("experimental.paged_update_cache",
    "past, one_batch_a_core(x, x.shape[1], 1, False), update_idxs_tensor=at",
    "written(past, (torch.arange(len(at)), slice(None), at), x[0])", past=CACHE,
    x=tiled("1 b h d", BF16), at=POSITIONS,
    dims={**TILE_HEADS, "b": integer(1, 8), "h": integer(1, 8)}, accuracy=SAME, in_place="past")
cache("experimental.paged_fill_cache", "past, x, table, batch_idx=0",
    "written(past, table[0], x[0].unflatten(1, (table.shape[1], -1)).transpose(0, 1))",
    past=tiled("pages+spare h 32 d", BF16), x=tiled("1 h 32*pages d", BF16),
    table=in_rows("1 pages", INT32, low=0, high="pages+spare", distinct=True),
    dims={"d": tiles(1, 4), "pages": integer(1, 8), "spare": integer(0, 4)}, exact=True,
    in_place="past")
cache("experimental.nlp_kv_cache_load_slice", "op(x, seq_len_start=start, seq_len_end=end)",
    "x[:, :, start:end]", x=CACHE, start=integer(0, "s-32", 32), end=integer("start+32", "s", 32),
    dims={**TILE_HEADS, "h": integer(1, 8)}, exact=True)
# fmt: on
