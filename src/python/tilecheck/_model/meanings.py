"""The functions of TT-NN that a recorded call may name, and how each is judged."""

import functools
import math
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from tilecheck import _catalogue
from tilecheck._catalogue.family import ATTENTION, SAME
from tilecheck._catalogue.reductions import SOFTMAX, STATISTIC
from tilecheck._catalogue.unary import FUNCTION
from tilecheck._declared.op import DEFAULT_ACCURACY, DeclaredOp
from tilecheck._declared.parts import Accuracy, within
from tilecheck._protocol import Json

#: Gives the data of some tensors, from the shapes of all and the other arguments, by parameter.
Ranges = Callable[[Json], Mapping[str, Json]]

#: Keywords that change how a result is worked out, and not what it is. The shrinker drops them.
OPTIONS = frozenset(
    (
        *("program_config", "compute_kernel_config", "compute_config", "conv_config", "core_grid"),
        *("sub_core_grids", "use_multicore", "numeric_stable", "slice_config", "dram_slice_config"),
        *("fast_and_approximate_mode", "use_legacy", "applied_shard_scheme", "keep_l1_aligned"),
        *("reallocate_halo_output", "config_tensor_in_dram", "overlap_qk_coregrid", "use_low_perf"),
        *("pad_value", "use_pack_untilize", "vector_mode", "skip_padding_fill", "variant"),
    )
)
#: Keywords that say where or in what form a result is wanted.
PLACINGS = frozenset(("memory_config", "dtype", "output_dtype", "output_layout", "device"))
OUTPUTS = frozenset(
    (
        "output_tensor",
        "optional_output_tensor",
        "optional_tensor",
        "preallocated_output",
        "out",
        "output",
    )
)

_SUMS = within(roundings=2, ulps=2)


@dataclass(frozen=True)
class Meaning:
    #: The reference's name, and the arguments that go in front of the call's.
    reference: str
    leading: tuple[object, ...] = ()
    accuracy: Accuracy = SAME
    ranges: Ranges = field(default=lambda given: {})
    #: It writes its result over its first tensor.
    in_place: bool = False


def _below(limit: int) -> Json:
    return {"low": 0, "high": limit}


def _distinct(shape: list[int], limit: int, rows: int = 1) -> Json:
    chance = random.Random(0)
    count = math.prod(shape) // rows
    return {"values": [n for _ in range(rows) for n in chance.sample(range(limit), count)]}


def _scattered(given: Json) -> Json:
    shape, dim = given["index"], given["dim"] % len(given["index"])
    limit, inner = given["input"][dim], math.prod(shape[dim + 1 :])
    lines = _distinct(shape, limit, math.prod(shape) // shape[dim])["values"]
    line_of = [i // (inner * shape[dim]) * inner + i % inner for i in range(len(lines))]
    values = [lines[line * shape[dim] + i // inner % shape[dim]] for i, line in enumerate(line_of)]
    return {"index": {"values": values}}


def _paged(table: str, cache: str, positions: str = "") -> Ranges:
    def ranges(given: Json) -> Json:
        pages, _, block, _ = given[cache]
        if table not in given:
            return {positions: _below(block)}
        return {table: _distinct(given[table], pages), positions: _below(given[table][-1] * block)}

    return ranges


def _unary() -> dict[str, Meaning]:
    names = ("relu", "neg", "abs", "exp", "sigmoid", "silu", "gelu", "tanh", "square", "relu6")
    positive = {"input_tensor": {"low": 0.01, "high": 8}}
    return {
        **{name: Meaning("like_unary", (name,), FUNCTION) for name in names},
        **{
            name: Meaning("like_unary", (name,), FUNCTION, lambda given: positive)
            for name in ("log", "sqrt", "rsqrt", "reciprocal")
        },
    }


def _binary() -> dict[str, Meaning]:
    names = ("add", "subtract", "multiply", "divide", "maximum", "minimum")
    divisor = {"input_tensor_b": {"low": 0.25, "high": 8}}
    return {
        name + suffix: Meaning(
            "like_binary",
            (name,),
            FUNCTION,
            (lambda given: divisor) if name == "divide" else (lambda given: {}),
            in_place=bool(suffix),
        )
        for name in (*names, "eq", "ne", "lt", "le", "gt", "ge")
        for suffix in ("", "_")
    }


_COPIES = (
    "clone to_memory_config reshard interleaved_to_sharded sharded_to_interleaved tilize untilize "
    "tilize_with_zero_padding tilize_with_val_padding fill_implicit_tile_padding"
)
_MOVES = (
    "to_layout typecast reshape squeeze unsqueeze permute transpose concat stack split chunk slice "
    "pad repeat repeat_interleave untilize_with_unpadding argmax topk max_pool2d"
)

# fmt: off
_MEANINGS = {
    **_unary(), **_binary(),
    **dict.fromkeys(_COPIES.split(), Meaning("like_copy")),
    **{name: Meaning(f"like_{name}") for name in _MOVES.split()},
    **dict.fromkeys(("view", "experimental.view"), Meaning("like_reshape")),
    **dict.fromkeys(("clamp", "clip"), Meaning("like_clamp", (), within(ulps=1))),
    **dict.fromkeys(("matmul", "linear"), Meaning("like_matmul", (), DEFAULT_ACCURACY)),
    **{name: Meaning("like_reduction", (name,), _SUMS) for name in ("sum", "mean")},
    **{name: Meaning("like_reduction", (f"a{name}",)) for name in ("max", "min")},
    "unsqueeze_to_4D": Meaning("like_unsqueeze_to_4d"),
    "zeros_like": Meaning("like_filled", (0,)),
    "ones_like": Meaning("like_filled", (1,)),
    "softplus": Meaning("like_softplus", (), within(roundings=1, ulps=2, atol=2**-6)),
    "where": Meaning("like_where", (), within(ulps=1),
        lambda given: {"predicate": {"fill": "mask"}}),
    "addcmul": Meaning("like_addcmul", (), FUNCTION),
    "plus_one": Meaning("like_plus_one", ranges=lambda given: {"input_tensor": _below(1 << 15)},
        in_place=True),
    "layer_norm": Meaning("like_norm", (True,), STATISTIC),
    "rms_norm": Meaning("like_norm", (False,), STATISTIC),
    "batch_norm": Meaning("like_batch_norm", (), STATISTIC,
        lambda given: {"running_var": {"low": 0.25, "high": 4}}),
    "softmax": Meaning("like_softmax", (), SOFTMAX),
    "softmax_in_place": Meaning("like_softmax", (), SOFTMAX, in_place=True),
    "scale_mask_softmax": Meaning("like_scale_mask_softmax", (), SOFTMAX),
    "scale_mask_softmax_in_place": Meaning("like_scale_mask_softmax", (), SOFTMAX, in_place=True),
    "transformer.attention_softmax_": Meaning("like_attention_softmax", (), SOFTMAX, in_place=True),
    "experimental.fast_reduce_nc": Meaning("like_fast_reduce_nc", (), _SUMS),
    "upsample": Meaning("like_upsample", (), _SUMS),
    "embedding": Meaning("like_embedding",
        ranges=lambda given: {"input_tensor": _below(given["weight"][-2])}),
    "gather": Meaning("like_gather",
        ranges=lambda given: {"index": _below(given["input"][given["dim"]])}),
    "scatter": Meaning("like_scatter", ranges=_scattered),
    "conv2d": Meaning("like_conv2d", (), within(roundings=1, ulps=2)),
    "avg_pool2d": Meaning("like_avg_pool2d", (), within(roundings=3, ulps=2)),
    "transformer.scaled_dot_product_attention": Meaning("like_attention", (), ATTENTION,
        lambda given: {f"input_tensor_{x}": {"low": -2.5, "high": 2.5} for x in "qkv"}),
    "transformer.scaled_dot_product_attention_decode": Meaning("like_decode", (), ATTENTION,
        lambda given: {"cur_pos_tensor": _below(given["input_tensor_k"][2]),
            **{f"input_tensor_{x}": {"low": -2.5, "high": 2.5} for x in "qkv"}}),
    "transformer.paged_scaled_dot_product_attention_decode": Meaning("like_paged_decode", (),
        ATTENTION, lambda given: {
            **_paged("page_table_tensor", "input_tensor_k", "cur_pos_tensor")(given),
            **{f"input_tensor_{x}": {"low": -2.5, "high": 2.5} for x in "qkv"}}),
    "transformer.split_query_key_value_and_split_heads": Meaning("like_split_heads"),
    "transformer.concatenate_heads": Meaning("like_concatenate_heads"),
    "experimental.nlp_create_qkv_heads": Meaning("like_create_heads"),
    "experimental.nlp_create_qkv_heads_decode": Meaning("like_create_heads_decode"),
    "experimental.nlp_concat_heads": Meaning("like_concat_heads"),
    "experimental.nlp_concat_heads_decode": Meaning("like_concat_heads_decode"),
    "experimental.rotary_embedding_llama": Meaning("like_rotary_llama", (), _SUMS),
    "experimental.rotary_embedding": Meaning("like_rotary", (), _SUMS),
    **dict.fromkeys(("fill_cache", "kv_cache.fill_cache_for_user_"),
        Meaning("like_fill_cache", in_place=True)),
    **dict.fromkeys(("update_cache", "kv_cache.update_cache_for_token_"),
        Meaning("like_update_cache", in_place=True)),
    "experimental.paged_update_cache": Meaning("like_paged_update_cache",
        ranges=_paged("page_table", "cache_tensor", "update_idxs_tensor"), in_place=True),
    "experimental.paged_fill_cache": Meaning("like_paged_fill_cache",
        ranges=_paged("page_table", "cache_tensor"), in_place=True),
}
# fmt: on
MEANINGS = {f"ttnn.{name}": meaning for name, meaning in _MEANINGS.items()}


@functools.cache
def declared_forms() -> dict[str, list[DeclaredOp]]:
    """The catalogue's elementwise ops, whose references hold for any shapes."""
    forms: dict[str, list[DeclaredOp]] = {}
    for op in _catalogue.ops().values():
        if op.family in ("unary", "binary", "ternary") and op.function not in MEANINGS:
            forms.setdefault(op.function, []).append(op)
    return forms


def is_known(function: str) -> bool:
    return function in MEANINGS or function in declared_forms()
