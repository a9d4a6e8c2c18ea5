"""Each step as a TT-NN statement over `device` and the variables t0, t1 and so on.

`old` asks for the API of the releases before 0.81.
"""

from tilecheck._calls import BINARY, PLACEMENT, UNARY, Call, Symbols, is_float, literal
from tilecheck._protocol import Json, Refused

OPS = (
    *PLACEMENT,
    *BINARY,
    *UNARY,
    *("to_layout", "typecast", "reshape", "permute", "transpose", "concat", "slice", "pad"),
    *("repeat", "repeat_interleave", "convert_to_hwc", "upsample", "where", "sum", "mean", "max"),
    *("softmax", "layer_norm", "group_norm", "matmul", "write", "read", "deallocate"),
)
_OLD_OUTPUT_KEYWORDS = {
    **dict.fromkeys((*BINARY, *UNARY, "reshard", "typecast", "slice", "where"), "output_tensor"),
    "matmul": "optional_output_tensor",
}
_OUTPUT_KEYWORDS = _OLD_OUTPUT_KEYWORDS | {
    "concat": "output_tensor",
    "to_memory_config": "output_tensor",
    "repeat": "optional_output_tensor",
    "interleaved_to_sharded": "preallocated_output",
}
#: Those of the ops themselves, with any fast approximation off.
_ACTIVATION_PARAMETERS = {
    "exp": [0.0],
    "gelu": [0.0],
    "sigmoid": [4.0, 0.0],
    "softplus": [1.0, 20.0],
}
#: Up to this, a float32 holds every whole number.
_WHOLE_IN_FLOAT32 = 1 << 24
_OLD_TAKE_A_QUEUE = (
    *BINARY,
    *UNARY,
    *("reshard", "interleaved_to_sharded", "sharded_to_interleaved", "typecast", "reshape"),
    *("permute", "transpose", "concat", "slice", "pad", "repeat", "where"),
)


def memory_config(memory: Json) -> str:
    buffer_type = memory["buffer_type"].upper()
    if memory["memory_layout"] == "interleaved":
        return f"ttnn.{buffer_type}_MEMORY_CONFIG"
    layout = memory["memory_layout"].upper()
    turned = ', "COL_MAJOR"' if memory["orientation"] == "col_major" else ""
    return (
        f'sharded("{layout}", "{buffer_type}", {memory["shard_shape"]}, {memory["grid"]}{turned})'
    )


def _layout(type_: Json) -> str:
    return f"ttnn.{type_['layout'].upper()}_LAYOUT"


def _activation(op: str, old: bool) -> str:
    parameters = _ACTIVATION_PARAMETERS.get(op, [])
    if old and len(parameters) > 1:
        raise Refused(f"a fused {op} takes two parameters, and UnaryWithParam holds one")
    name = "RECIP" if op == "reciprocal" else op.upper()
    return f"ttnn.UnaryWithParam({', '.join([f'ttnn.UnaryOpType.{name}', *map(str, parameters)])})"


def _binary(call: Call, old: bool) -> tuple[str, list[str]]:
    step, arguments = call.step, call.operands("t")
    if "scalar" in step:
        arguments.append(literal(step["scalar"]))
    if any(type_["dtype"] != call.result["dtype"] for type_ in call.types):
        arguments.append(f"dtype=ttnn.{call.result['dtype']}")
    if "input_a_activation" in step:
        before = _activation(step["input_a_activation"], old)
        arguments.append(f"input_tensor_a_activations=[{before}]")
    if "activations" in step:
        after = [_activation(op, old) for op in step["activations"]]
        arguments.append(f"activations=[{', '.join(after)}]")
    if old and "scalar" not in step:
        return "binary", [f"ttnn.{call.op}", *arguments]
    return f"ttnn.{call.op}", arguments


def _norm_options(call: Call) -> list[str]:
    options = [f"epsilon={literal(call.step.get('epsilon', 1e-5))}"]
    if len(call.numbers) == 3:
        options += [f"weight=t{call.numbers[1]}", f"bias=t{call.numbers[2]}"]
    return options


def _attributes(call: Call) -> list[object]:
    """What follows the first input in the op's call."""
    step = call.step
    match call.op:
        case "to_layout":
            return [_layout(call.result)]
        case "typecast":
            return [f"ttnn.{call.result['dtype']}"]
        case "reshape":
            return [step["shape"]]
        case "permute":
            return [step["dims"]]
        case "transpose":
            return [step["dim0"], step["dim1"]]
        case "slice":
            cuts = call.ranges()
            ends = [max(cut.start, cut.stop) for cut in cuts]
            return [[cut.start for cut in cuts], ends, [cut.step for cut in cuts]]
        case "pad":
            return [[tuple(pair) for pair in step["padding"]], literal(step.get("value", 0))]
        case "repeat":
            return [step["repeats"]]
        case "repeat_interleave":
            return [step["repeats"], step["dim"]]
        case "upsample":
            return [step["scale"], f'mode="{step.get("mode", "nearest")}"']
        case "sum" | "mean" | "max":
            return [step["dim"], f"keepdim={step.get('keepdim', False)}"]
        case "softmax":
            return [step["dim"], "numeric_stable=True"]
        case "layer_norm":
            return [*_norm_options(call)]
        case "group_norm":
            return [step["num_groups"], *_norm_options(call)]
    return [*call.operands("t")[1:]]


def _require_expressible(call: Call, old: bool) -> None:
    if call.op not in OPS:
        raise Refused(f"TT-NN has no {call.op}")
    if call.op == "where" and any(type_["dtype"] != call.result["dtype"] for type_ in call.types):
        raise Refused("ttnn.where takes no dtype, so its tensors must all have the same")
    if call.op in ("pad", "maximum", "minimum") and not is_float(call.result["dtype"]) and not old:
        number = call.step.get("value", call.step.get("scalar", 0))
        if abs(number) > _WHOLE_IN_FLOAT32:
            raise Refused(f"ttnn.{call.op} takes its number as a float32, which must hold it")


def _function_and_arguments(call: Call, old: bool) -> tuple[str, list[str]]:
    operands = call.operands("t")
    if call.op in BINARY:
        return _binary(call, old)
    if call.op == "concat":
        return "ttnn.concat", [f"[{', '.join(operands)}]", str(call.step["dim"])]
    if call.op == "group_norm" and len(operands) == 1 and not old:
        options = [f"num_groups={call.step['num_groups']}", *_norm_options(call), "inplace=False"]
        return "ttnn.group_norm", operands + options
    if call.op == "convert_to_hwc" and call.result["shape"][-1] % 8 and not old:
        if "memory" in call.step or "into" in call.step or call.step.get("queue"):
            raise Refused("ttnn.experimental.convert_to_hwc pads its result to 8 channels")
        return "convert_to_hwc", operands
    special = {"convert_to_hwc": "ttnn.experimental.convert_to_hwc", "group_norm": "group_norm"}
    return special.get(call.op, f"ttnn.{call.op}"), [operands[0], *map(str, _attributes(call))]


def _op(call: Call, old: bool) -> str:
    _require_expressible(call, old)
    function, arguments = _function_and_arguments(call, old)
    memory = memory_config(call.result["memory"])
    if call.op in PLACEMENT and ("memory" in call.step or "into" in call.step or old):
        arguments.append(memory)
    elif "memory" in call.step:
        # Left out, an op places its result by its own rules, which is another path.
        arguments.append(f"memory_config={memory}")
    if call.step.get("queue"):
        if old and call.op not in _OLD_TAKE_A_QUEUE:
            raise Refused(f"ttnn.{call.op} takes no queue")
        arguments.append("queue_id=1")
    if "into" not in call.step:
        return f"t{call.target} = {function}({', '.join(arguments)})"
    keyword = (_OLD_OUTPUT_KEYWORDS if old else _OUTPUT_KEYWORDS).get(call.op)
    if keyword is None:
        raise Refused(f"ttnn.{call.op} takes no output tensor")
    return f"{function}({', '.join(arguments)}, {keyword}=t{call.target})"


def _upload(call: Call, queue: int) -> str:
    type_ = call.result
    values = f"h{call.target}" + ".int()" * (type_["dtype"] in ("uint16", "uint32"))
    options = f"dtype=ttnn.{type_['dtype']}, layout={_layout(type_)}"
    if type_["tile"] != [32, 32]:
        options += f", tile=ttnn.Tile({type_['tile']})"
    if "padding_value" in type_ and any(extent % 32 for extent in [1, 1, *type_["shape"]][-2:]):
        options += f", pad_value={type_['padding_value']}"
    placed = f"{options}, device=device, memory_config={memory_config(type_['memory'])}"
    if call.op == "input":
        return f"t{call.target} = ttnn.from_torch({values}, {placed}{', cq_id=1' * queue})"
    if type_["layout"] == "row_major" and "shard_shape" in type_["memory"]:
        # from_torch takes a memory config only with a device, and shards decide the pages.
        host = f"ttnn.from_torch({values}, {placed}).cpu()"
    else:
        host = f"ttnn.from_torch({values}, {options})"
    return f"ttnn.copy_host_to_device_tensor({host}, t{call.target}, cq_id={queue})"


def wait_for_queue(call: Call) -> str:
    """An `input` waits until its queue is empty, and `from_torch` does not."""
    return f"ttnn.synchronize_device(device, cq_id={call.step.get('queue', 0)})"


def statement(call: Call, symbols: Symbols, old: bool) -> str:
    """An upload takes its values from the result's host variable. Raises Refused."""
    step, queue = call.step, call.step.get("queue", 0)
    event = f"event{symbols.number(step['event'], 'event')}" if "event" in step else ""
    trace = f"trace{symbols.number(step['trace'], 'trace')}" if "trace" in step else ""
    match call.op:
        case "input" | "write":
            return _upload(call, queue)
        case "read":
            return f"t{call.target} = t{call.numbers[0]}.cpu(blocking=False, cq_id={queue})"
        case "deallocate":
            # An op may return a view, and ttnn.deallocate would free that as well.
            return f"del {', '.join(call.operands('t'))}"
        case "record_event":
            return f"{event} = ttnn.record_event(device, {queue})"
        case "wait_for_event":
            return f"ttnn.wait_for_event({queue}, {event})"
        case "begin_trace":
            return f"{trace} = ttnn.begin_trace_capture(device, cq_id={queue})"
        case "end_trace":
            return f"ttnn.end_trace_capture(device, {trace}, cq_id={queue})"
        case "execute_trace":
            return f"ttnn.execute_trace(device, {trace}, cq_id={queue}, blocking=False)"
    return _op(call, old)
