"""What each op is in PyTorch and in TT-NN. Both adapters and `export` work from this table.

In a template, {0} and {1} stand for the operands, and {dim} for the attribute of that name.
"""

from collections.abc import Callable
from dataclasses import dataclass

from tilecheck import _torch_source as torch
from tilecheck import _ttnn_calls as ttnn
from tilecheck._calls import Call


@dataclass(frozen=True)
class Op:
    in_torch: str | Callable[[Call, list[str]], str]
    #: A call, to which the memory config and the output tensor are added. None if there is none.
    in_ttnn: str | Callable[[Call, bool], str] | None
    #: TT-NN's keyword for a result that is allocated already.
    output: str | None = None
    #: It only moves elements. Any other op works in float32 or int64, as the case format says.
    moves: bool = False


PLACEMENT = ("reshard", "to_memory_config", "interleaved_to_sharded", "sharded_to_interleaved")
BINARY = ("add", "subtract", "multiply", "divide", "maximum", "minimum")
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
UNARY = (
    *("relu", "neg", "abs", "exp", "log", "sqrt", "reciprocal"),
    *("sigmoid", "silu", "gelu", "tanh", "softplus"),
)
_OUTPUT = "output_tensor"
_OPTIONAL_OUTPUT = "optional_output_tensor"

# fmt: off
OPS = {
    "read": Op("{0}", None, moves=True),
    "reshard": Op("{0}", "ttnn.reshard({0})", _OUTPUT, moves=True),
    "to_memory_config": Op("{0}", "ttnn.to_memory_config({0})", _OUTPUT, moves=True),
    "interleaved_to_sharded":
        Op("{0}", "ttnn.interleaved_to_sharded({0})", "preallocated_output", moves=True),
    "sharded_to_interleaved": Op("{0}", "ttnn.sharded_to_interleaved({0})", moves=True),
    "to_layout": Op("{0}", ttnn.to_layout, moves=True),
    "reshape": Op("{0}.reshape({shape})", "ttnn.reshape({0}, {shape})", moves=True),
    "permute": Op("{0}.permute({dims})", "ttnn.permute({0}, {dims})", moves=True),
    "transpose":
        Op("{0}.transpose({dim0}, {dim1})", "ttnn.transpose({0}, {dim0}, {dim1})", moves=True),
    "concat": Op(torch.concat, ttnn.concat, _OUTPUT, moves=True),
    "split":
        Op("{0}.split({split_size}, {dim})", "ttnn.split({0}, {split_size}, {dim})", moves=True),
    "slice": Op(torch.slice_, ttnn.slice_, _OUTPUT, moves=True),
    "pad": Op(torch.pad, ttnn.pad, moves=True),
    "repeat": Op("{0}.repeat({repeats})", "ttnn.repeat({0}, {repeats})", _OPTIONAL_OUTPUT, True),
    "repeat_interleave": Op("{0}.repeat_interleave({repeats}, {dim})",
                            "ttnn.repeat_interleave({0}, {repeats}, {dim})", moves=True),
    "convert_to_hwc": Op("{0}.transpose(2, 3)", ttnn.convert_to_hwc, moves=True),
    "upsample": Op(torch.upsample, 'ttnn.upsample({0}, {scale}, mode="{mode}")', moves=True),
    "embedding": Op("{1}[{0}.long()]", ttnn.embedding, _OUTPUT, moves=True),
    "gather":
        Op("{0}.gather({dim}, {1}.long())", "ttnn.gather({0}, {dim}, {1})", "out", moves=True),

    "typecast": Op("{0}", ttnn.typecast, _OUTPUT),
    **{op: Op(torch.unary(op, "{0}"), f"ttnn.{op}({{0}})", _OUTPUT) for op in UNARY},
    **dict.fromkeys(BINARY, Op(torch.binary, ttnn.binary, _OUTPUT)),
    **dict.fromkeys(COMPARISONS, Op(torch.binary, ttnn.comparison, _OUTPUT)),
    "where": Op(torch.where, ttnn.where, _OUTPUT),
    "repeat_interleave_multiply": Op(torch.repeat_interleave_multiply, None),
    **{op: Op(torch.reduction, f"ttnn.{op}({{0}}, {{dim}}, keepdim={{keepdim}})")
       for op in ("sum", "mean", "max", "min")},
    "cumsum": Op("{0}.cumsum({dim})", "ttnn.cumsum({0}, {dim})", "out"),
    "argmax": Op("{0}.argmax({dim}, keepdim={keepdim})",
                 "ttnn.argmax({0}, dim={dim}, keepdim={keepdim})", _OUTPUT),
    "topk": Op("{0}.topk({k}, {dim}, largest={largest})",
               "topk({0}, {k}, dim={dim}, largest={largest})"),
    "softmax": Op("{0}.softmax({dim})", "ttnn.softmax({0}, {dim}, numeric_stable=True)"),
    "layer_norm": Op(torch.norm, ttnn.norm),
    "rms_norm": Op(torch.norm, ttnn.norm),
    "group_norm": Op(torch.norm, ttnn.group_norm),
    "matmul": Op(torch.matmul, ttnn.matmul, _OPTIONAL_OUTPUT),
}
# fmt: on


def torch_expression(call: Call) -> str:
    """The call's `result`, from the variables h0, h1 and so on."""
    op, operands = OPS[call.op], call.operands("h")
    if not op.moves:
        operands = [
            torch.wide(x, type_["dtype"]) for x, type_ in zip(operands, call.types, strict=True)
        ]
    form = op.in_torch
    source = call.fill(form, operands) if isinstance(form, str) else form(call, operands)
    source += f"[{call.position}]" * call.has_several_results
    return source if op.moves else torch.narrowed(source, call.result["dtype"])
