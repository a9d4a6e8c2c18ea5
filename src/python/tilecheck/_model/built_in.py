"""The built-in step that makes the same call, where there is one. Any backend can run that."""

from collections.abc import Callable
from typing import Any

from tilecheck._model.values import Operand
from tilecheck._ops import BINARY, COMPARISONS, PLACEMENT, UNARY
from tilecheck._protocol import Json

Step = dict[str, Any]


def _word(value: Json) -> str:
    """Of an enum's member, or of an activation without parameters."""
    if value.get("parameters"):
        raise TypeError
    return str(value.get("activation") or value["enum"].partition(".")[2]).lower()


def _numbers(value: Any) -> Any:
    return value["shape"] if isinstance(value, dict) else value


def _scalar(value: Any) -> Any:
    return value["number"] if isinstance(value, dict) else value


def _binary(
    input_tensor_a: Any,
    input_tensor_b: Any,
    *,
    dtype: Any = None,
    activations: Any = (),
    input_tensor_a_activations: Any = (),
) -> Step:
    step: Step = {"in": [input_tensor_a, input_tensor_b], "dtype": dtype and _word(dtype)}
    if not isinstance(input_tensor_b, Operand):
        step["scalar"] = _scalar(step["in"].pop())
    if input_tensor_a_activations:
        (step["input_a_activation"],) = map(_word, input_tensor_a_activations)
    return {**step, "activations": [_word(each) for each in activations] or None}


def _where(predicate: Any, true_value: Any, false_value: Any) -> Step:
    values = {"true_value": true_value, "false_value": false_value}
    scalars = {k: _scalar(v) for k, v in values.items() if not isinstance(v, Operand)}
    return {"in": [predicate, *(v for k, v in values.items() if k not in scalars)], **scalars}


def _matmul(
    input_tensor_a: Any, input_tensor_b: Any, *, bias: Any = None, dtype: Any = None, **turns: bool
) -> Step:
    operands = [input_tensor_a, input_tensor_b, *[bias] * (bias is not None)]
    return {"op": "matmul", "in": operands, "dtype": dtype and _word(dtype), **turns}


def _norm(
    input_tensor: Any, *, epsilon: float = 1e-12, weight: Any = None, bias: Any = None
) -> Step:
    operands = [input_tensor, weight, bias]
    while operands[-1] is None:
        operands.pop()
    return {"in": operands, "epsilon": epsilon}


def _reduction(input_tensor: Any, dim: Any = None, keepdim: bool = False) -> Step:
    return {"in": [input_tensor], "dim": dim, "keepdim": keepdim}


def _pad(input_tensor: Operand, padding: Any, value: Any) -> Step:
    whole = [[0, 0]] * (len(input_tensor.shape) - len(padding)) + padding
    return {"in": [input_tensor], "padding": whole, "value": _scalar(value)}


def _slice(input_tensor: Any, slice_start: Any, slice_end: Any, slice_step: Any = None) -> Step:
    return {"in": [input_tensor], "begins": slice_start, "ends": slice_end, "step": slice_step}


def _split(input_tensor: Operand, split_size: int, dim: int = 0) -> Step:
    pieces = min(-(-input_tensor.shape[dim] // split_size), 1 << 13)
    return {"in": [input_tensor], "split_size": split_size, "dim": dim, "out": pieces}


def _topk(
    input_tensor: Any, k: int = 32, dim: int = -1, largest: bool = True, sorted: bool = True
) -> Step:
    if not sorted:
        raise TypeError
    return {"in": [input_tensor], "k": k, "dim": dim, "largest": largest, "out": 2}


def _embedding(input_tensor: Any, weight: Operand, *, layout: Any = None) -> Step:
    if (_word(layout) if layout else weight.type["layout"]) != weight.type["layout"]:
        raise TypeError
    return {"in": [input_tensor, weight], "index_limit": weight.shape[0]}


def _softplus(input_tensor: Any, *, beta: float = 1, threshold: float = 20) -> Step:
    if (beta, threshold) != (1, 20):
        raise TypeError
    return {"in": [input_tensor]}


def _upsample(input_tensor: Any, scale_factor: Any, *, mode: str = "nearest") -> Step:
    scale = scale_factor if isinstance(scale_factor, list) else [scale_factor] * 2
    return {"in": [input_tensor], "scale": scale, "mode": mode}


# fmt: off
_STEPS: dict[str, Callable[..., Step]] = {
    **dict.fromkeys(UNARY, lambda input_tensor: {"in": [input_tensor]}),
    **dict.fromkeys((*BINARY, *COMPARISONS), _binary),
    **dict.fromkeys(PLACEMENT, lambda input_tensor, memory=None: {"in": [input_tensor],
        **({"memory": memory["memory"]} if memory else {})}),
    **dict.fromkeys(("sum", "mean", "max", "min", "argmax"), _reduction),
    **dict.fromkeys(("layer_norm", "rms_norm"), _norm),
    **dict.fromkeys(("matmul", "linear"), _matmul),
    "where": _where, "pad": _pad, "slice": _slice, "split": _split, "topk": _topk,
    "embedding": _embedding, "softplus": _softplus, "upsample": _upsample,
    "to_layout": lambda tensor, layout: {"in": [tensor], "layout": _word(layout)},
    "typecast": lambda input_tensor, dtype: {"in": [input_tensor], "dtype": _word(dtype)},
    "reshape": lambda input_tensor, shape: {"in": [input_tensor], "shape": _numbers(shape)},
    "permute": lambda input_tensor, dims: {"in": [input_tensor], "dims": dims},
    "transpose": lambda input_tensor, dim1, dim2: {"in": [input_tensor],
        "dim0": dim1, "dim1": dim2},
    "concat": lambda tensors, dim=0: {"in": list(tensors), "dim": dim},
    "repeat": lambda input_tensor, repeat_dims: {"in": [input_tensor],
        "repeats": _numbers(repeat_dims)},
    "repeat_interleave": lambda input_tensor, repeats, dim: {"in": [input_tensor],
        "repeats": repeats, "dim": dim},
    "gather": lambda input, dim, index: {"in": [input, index], "dim": dim,
        "index_limit": input.shape[dim]},
    "cumsum": lambda input, dim: {"in": [input], "dim": dim},
    "softmax": lambda input_tensor, dim=-1: {"in": [input_tensor], "dim": dim},
}
#: Other functions that give what a built-in op gives, for a backend that is not TT-NN.
_ALIKE: dict[str, Callable[..., Step]] = {
    **{f"{op}_": lambda *args, op=op, **kwargs: {"op": op, **_binary(*args, **kwargs)}
        for op in BINARY},
    **dict.fromkeys(("tilize", "tilize_with_zero_padding"),
        lambda x: {"op": "to_layout", "in": [x], "layout": "tile"}),
    "untilize": lambda x: {"op": "to_layout", "in": [x], "layout": "row_major"},
    "unsqueeze_to_4D": lambda x: {"op": "reshape", "in": [x], "shape": [1, 1, 1, 1, *x.shape][-4:]},
    "embedding": lambda ids, table, layout: _embedding(ids, table),
    "softmax_in_place": lambda x, dim=-1: {"op": "softmax", "in": [x], "dim": dim},
}
# fmt: on


def step_for(function: str, args: list[Any], kwargs: Json, *, exactly: bool) -> Step | None:
    """Its "in" holds Operands, and its "out" any count of results. It may be no valid step."""
    name, keywords = function.removeprefix("ttnn."), dict(kwargs)
    memory = keywords.pop("memory_config", None)
    for table in (_STEPS,) if exactly else (_STEPS, _ALIKE):
        try:
            step = {"op": name, **({"memory": memory["memory"]} if memory else {})}
            step |= table[name](*args, **keywords)
        except (TypeError, KeyError, ValueError, AttributeError, IndexError, ZeroDivisionError):
            continue
        if all(isinstance(each, Operand) and not each.on_host for each in step["in"]):
            return {key: value for key, value in step.items() if value is not None}
    return None
