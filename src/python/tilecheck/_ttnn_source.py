"""Each step as a TT-NN statement over `device` and the variables t0, t1 and so on.

`old` asks for the API of the releases before 0.81.
"""

from tilecheck._calls import Call, Symbols
from tilecheck._ops import BINARY, OPS, PLACEMENT, UNARY
from tilecheck._protocol import Json, Refused
from tilecheck._ttnn_calls import layout

#: The adapter for old releases stays at the protocol's first op set.
_OLD_OPS = (
    *PLACEMENT,
    *BINARY,
    *UNARY,
    *("to_layout", "typecast", "reshape", "permute", "transpose", "concat", "slice", "pad"),
    *("repeat", "repeat_interleave", "convert_to_hwc", "upsample", "where", "sum", "mean", "max"),
    *("softmax", "layer_norm", "group_norm", "matmul"),
)
_OLD_TAKE_AN_OUTPUT = (*BINARY, *UNARY, "reshard", "typecast", "slice", "where", "matmul")
_OLD_TAKE_A_QUEUE = (
    *BINARY,
    *UNARY,
    *("reshard", "interleaved_to_sharded", "sharded_to_interleaved", "typecast", "reshape"),
    *("permute", "transpose", "concat", "slice", "pad", "repeat", "where"),
)


def ops(old: bool) -> tuple[str, ...]:
    """Without events and traces."""
    calls = _OLD_OPS if old else tuple(name for name, op in OPS.items() if op.in_ttnn)
    return (*calls, "write", "read", "deallocate")


def memory_config(memory: Json) -> str:
    buffer_type = memory["buffer_type"].upper()
    if memory["memory_layout"] == "interleaved":
        return f"ttnn.{buffer_type}_MEMORY_CONFIG"
    layout = memory["memory_layout"].upper()
    turned = ', "COL_MAJOR"' if memory["orientation"] == "col_major" else ""
    if layout == "ND_SHARDED":
        return f'nd_sharded("{buffer_type}", {memory["shard_shape"]}, {memory["grid"]}{turned})'
    return (
        f'sharded("{layout}", "{buffer_type}", {memory["shard_shape"]}, {memory["grid"]}{turned})'
    )


def _options(call: Call, old: bool) -> list[str]:
    """What says where an op's result goes, and on which queue."""
    options, memory = [], memory_config(call.result["memory"])
    if call.op in PLACEMENT and ("memory" in call.step or "into" in call.step or old):
        options.append(memory)
    elif "memory" in call.step:
        # Left out, an op places its result by its own rules, which is another path.
        options.append(f"memory_config={memory}")
    if call.step.get("queue"):
        if old and call.op not in _OLD_TAKE_A_QUEUE:
            raise Refused(f"ttnn.{call.op} takes no queue")
        options.append("queue_id=1")
    if "into" in call.step:
        keyword = OPS[call.op].output
        if keyword is None or (old and call.op not in _OLD_TAKE_AN_OUTPUT):
            raise Refused(f"ttnn.{call.op} takes no output tensor")
        options.append(f"{keyword}=t{call.target}")
    return options


def _op(call: Call, old: bool) -> str:
    form = OPS[call.op].in_ttnn
    if form is None:
        raise Refused(f"TT-NN has no {call.op}")
    if old and call.op not in _OLD_OPS:
        raise Refused(f"{call.op} is tested only on TT-NN 0.81 and later")
    bare = call.fill(form, call.operands("t")) if isinstance(form, str) else form(call, old)
    source = ", ".join([bare.removesuffix(")"), *_options(call, old)]) + ")"
    if "into" in call.step:
        return source
    targets = ", ".join(f"t{target}" for target in call.targets)
    return f"[{targets}] = {source}" if call.has_several_results else f"{targets} = {source}"


def _upload(call: Call, queue: int) -> str:
    type_ = call.result
    values = f"h{call.target}" + ".int()" * (type_["dtype"] in ("uint16", "uint32"))
    options = f"dtype=ttnn.{type_['dtype']}, layout={layout(type_)}"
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
