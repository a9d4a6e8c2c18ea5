"""Works a call out from the programs that it ran, for a capture that lacks Python's arguments."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tilecheck._model import meanings
from tilecheck._model.printed import Printed
from tilecheck._model.values import HIDDEN, ModelCall, Operand, Skipped, integers, value_of

_ADVICE = "the capture lacks its arguments; use end_graph_capture_to_file or tilecheck.record"
_REMARK = "The capture lacks its arguments, so they are worked out from the programs that it ran."
_TRANSPOSES = {"WH": (-2, -1), "HC": (-3, -2), "CN": (-4, -3)}
#: A capture does not show a scalar. Like a weight, it does not choose the program.
_ANY_SCALAR = 0.5


@dataclass(frozen=True)
class Launch:
    """A program, or a new view of a tensor."""

    name: str
    attributes: Any
    inputs: list[Operand]
    results: list[Operand]

    @property
    def is_view(self) -> bool:
        return self.name == "Tensor::reshape"


def renumbered(text: str, numbers: dict[str, str]) -> str:
    return re.sub(
        r"tensor_id=\d+",
        lambda found: numbers.setdefault(found[0], f"tensor_id={len(numbers)}"),
        text,
    )


def compute_config(launches: list[Launch]) -> Any:
    configs = [
        item
        for launch in launches
        for item in getattr(launch.attributes, "items", ())
        if isinstance(item, Printed) and item.name == "ComputeKernelConfig"
    ]
    return value_of(configs[-1]) if configs else HIDDEN


def _inputs_of(launches: list[Launch]) -> list[Operand]:
    """The tensors that came from outside, in the order in which the programs take them."""
    sources: dict[object, Operand | None] = {}
    inputs: list[Operand] = []
    for launch in launches:
        taken = [sources.get(each.identity, each) for each in launch.inputs]
        for result in launch.results:
            sources[result.identity] = taken[0] if launch.is_view else None
        if not launch.is_view:
            known = [each.identity for each in inputs]
            inputs += [each for each in taken if each and each.identity not in known]
    return inputs or launches[0].inputs


class _Evidence:
    def __init__(self, launches: list[Launch]) -> None:
        self.launches = launches
        self.inputs = _inputs_of(launches)
        self.x = self.inputs[0]
        # A capture leaves out the results of a program that has several.
        self.result = next(iter(launches[-1].results), self.x)

    def attributes(self, program: str) -> tuple[Any, ...]:
        found = next(each for each in self.launches if program in each.name)
        return tuple(found.attributes.items)

    def changed_dim(self) -> int:
        (dim,) = [
            i
            for i, pair in enumerate(zip(self.x.shape, self.result.shape, strict=True))
            if pair[0] != pair[1]
        ]
        return dim

    def ratios(self) -> list[int]:
        before = [1] * (len(self.result.shape) - len(self.x.shape)) + self.x.shape
        return [after // extent for extent, after in zip(before, self.result.shape, strict=True)]

    def enum(self, key: str) -> dict[str, str]:
        return {
            "enum": f"{'DataType' if key == 'dtype' else 'Layout'}.{self.result.type[key].upper()}"
        }

    def other_dtype(self) -> dict[str, Any]:
        return (
            {"dtype": self.enum("dtype")}
            if self.result.type["dtype"] != self.x.type["dtype"]
            else {}
        )


Arguments = tuple[list[Any], dict[str, Any]]


def _binary(seen: _Evidence) -> Arguments:
    keys = ("input_tensor_a_activations", "input_tensor_b_activations", "activations")
    fused = dict(zip(keys, map(value_of, seen.attributes("Binary")[1:4]), strict=True))
    return [*seen.inputs, _ANY_SCALAR][:2], {**fused, **seen.other_dtype()}


def _matmul(seen: _Evidence) -> Arguments:
    a, b, *bias = seen.inputs
    turns = {"transpose_b": True} if a.shape[-1] != b.shape[-2] else {}
    config = compute_config(seen.launches)
    return [a, b], {
        "bias": next(iter(bias), None),
        "compute_kernel_config": config,
        **turns,
        **seen.other_dtype(),
    }


def _norm(seen: _Evidence) -> Arguments:
    rows = [each for each in seen.inputs[1:] if each.shape != seen.x.shape or len(seen.inputs) == 2]
    residual = next((each for each in seen.inputs[1:] if each not in rows), None)
    affine = dict(zip(("weight", "bias"), rows, strict=False))
    return [seen.x], {
        "epsilon": seen.attributes("LayerNorm")[2],
        "residual_input_tensor": residual,
        **affine,
    }


def _reduction(seen: _Evidence) -> Arguments:
    before, after = seen.x.shape, seen.result.shape
    if len(before) == len(after):
        return [seen.x], {
            "dim": [i for i, n in enumerate(before) if n != after[i]],
            "keepdim": True,
        }
    return [seen.x], {
        "dim": max(i for i in range(len(before)) if before[:i] + before[i + 1 :] == after)
    }


def _permutation(seen: _Evidence) -> list[int]:
    order = list(range(len(seen.x.shape)))
    for launch in seen.launches:
        if "Permute" in launch.name:
            order = [order[i] for i in integers(launch.attributes.items[0])]
        elif "Transpose" in launch.name:
            a, b = _TRANSPOSES[launch.attributes.items[0].items[0].partition(".")[2]]
            order[a], order[b] = order[b], order[a]
    return order


def _window(seen: _Evidence, program: str) -> tuple[int, list[int], dict[str, Any]]:
    batch, _, size, kernel, stride, padding, _, dilation = seen.attributes(program)[0].items[:8]
    margins = integers(padding)
    lists = {"kernel_size": kernel, "stride": stride, "dilation": dilation}
    even = margins[::2] if margins[::2] == margins[1::2] else margins
    return batch, integers(size), {"padding": even, **{k: integers(v) for k, v in lists.items()}}


def _conv2d(seen: _Evidence) -> Arguments:
    batch, (height, width), window = _window(seen, "Conv2d")
    _, outputs, groups, _, has_bias, *_ = seen.attributes("Conv2d")
    sizes = {"batch_size": batch, "input_height": height, "input_width": width, "groups": groups}
    channels = {"in_channels": seen.x.shape[-1], "out_channels": outputs}
    tensors = {
        "input_tensor": seen.x,
        "weight_tensor": seen.x,
        "bias_tensor": seen.x if has_bias else None,
    }
    config = compute_config(seen.launches)
    return [], {
        **tensors,
        **sizes,
        **channels,
        **window,
        "device": {"device": 0},
        "compute_config": config,
    }


def _max_pool2d(seen: _Evidence) -> Arguments:
    batch, size, window = _window(seen, "Pool2D")
    return [seen.x, batch, *size, seen.x.shape[-1]], window


def _attention(seen: _Evidence) -> Arguments:
    scale, _, _, is_causal, *_ = seen.attributes("SDPA")
    mask = next(iter(seen.inputs[3:]), None)
    return seen.inputs[:3], {"is_causal": bool(is_causal), "scale": scale, "attn_mask": mask}


def _heads(seen: _Evidence) -> Arguments:
    heads, kv_heads, _, turns, *_ = seen.attributes("CreateHeads")
    return [seen.x], {
        "num_heads": heads,
        "num_kv_heads": kv_heads,
        "transpose_k_heads": bool(turns),
    }


def _split(seen: _Evidence) -> Arguments:
    seen.result = next(each for each in seen.launches if "Slice" in each.name).results[0]
    return [seen.x, seen.result.shape[seen.changed_dim()], seen.changed_dim()], {}


# fmt: off
_RULES: dict[str, Callable[[_Evidence], Arguments]] = {
    **{name: _binary for name, meaning in meanings.MEANINGS.items()
        if meaning.reference == "like_binary"},
    **{f"ttnn.{name}": rule for name, rule in {
        "matmul": _matmul, "linear": _matmul, "layer_norm": _norm, "rms_norm": _norm,
        **dict.fromkeys(("sum", "mean", "max", "min"), _reduction),
        "argmax": lambda seen: ([seen.x, seen.attributes("ArgMax")[1],
            bool(seen.attributes("ArgMax")[2])], {}),
        "softmax": lambda seen: (
            [seen.x, seen.attributes("Softmax")[1] - max(len(seen.x.shape), 4)], {}),
        "conv2d": _conv2d, "max_pool2d": _max_pool2d, "split": _split,
        "transformer.scaled_dot_product_attention": _attention,
        "experimental.nlp_create_qkv_heads": _heads,
        "fill_cache": lambda seen: ([*seen.inputs, seen.attributes("Cache")[0]], {}),
        "embedding": lambda seen: (seen.inputs, {"layout": seen.enum("layout")}),
        "reshape": lambda seen: ([seen.x, seen.result.shape], {}),
        "permute": lambda seen: ([seen.x, _permutation(seen)], {}),
        "transpose": lambda seen: (
            [seen.x, *(i for i, n in enumerate(_permutation(seen)) if i != n)], {}),
        "slice": lambda seen: ([seen.x, *map(integers, seen.attributes("Slice")[:3])], {}),
        "concat": lambda seen: ([seen.inputs, seen.changed_dim()], {}),
        "repeat": lambda seen: ([seen.x, seen.ratios()], {}),
        "repeat_interleave": lambda seen: ([seen.x, max(seen.ratios()), seen.changed_dim()], {}),
        "typecast": lambda seen: ([seen.x, seen.enum("dtype")], {}),
        "to_layout": lambda seen: ([seen.x, seen.enum("layout")], seen.other_dtype()),
        **dict.fromkeys(
            ("to_memory_config", "reshard", "interleaved_to_sharded", "sharded_to_interleaved"),
            lambda seen: ([seen.x, {"memory": seen.result.type["memory"]}], {})),
    }.items()},
}
# fmt: on
#: Their tensors alone would make a call of them, but perhaps not the same.
_NEED_MORE = re.compile(
    r"clamp|clip|squeeze$|topk|softmax|attention|cache|rotary_embedding$|stack|chunk"
)


def call_of(function: str, launches: list[Launch]) -> ModelCall:
    """Raises Skipped."""
    if not meanings.is_known(function):
        return ModelCall(function, [], {})
    if function not in _RULES and _NEED_MORE.search(function):
        raise Skipped(_ADVICE)
    try:
        seen = _Evidence(launches)
        args, kwargs = _RULES.get(function, lambda seen: (seen.inputs, {}))(seen)
    except (IndexError, KeyError, ValueError, StopIteration, AttributeError, ZeroDivisionError):
        raise Skipped(_ADVICE) from None
    memory = seen.result.type["memory"]
    is_placed = any(isinstance(each, dict) and "memory" in each for each in args)
    if (
        memory != seen.x.type["memory"]
        and not is_placed
        and not re.search("conv|pool|cache", function)
    ):
        kwargs["memory_config"] = {"memory": memory}
    return ModelCall(function, args, kwargs, remarks=[_REMARK])
