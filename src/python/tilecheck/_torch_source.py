"""Each op as a PyTorch expression over the variables h0, h1 and so on.

Arithmetic is done in float32 or int64 and then narrowed, as the case format defines it. Dtypes
that PyTorch lacks are held in a wider one.
"""

from tilecheck._calls import BINARY, PLACEMENT, UNARY, Call, is_float, literal

NATIVE_DTYPES = ("bfloat16", "float32", "int32", "uint8")
_MASKS = {"uint16": "0xFFFF", "uint32": "0xFFFFFFFF"}
_FUNCTIONAL = "torch.nn.functional"


def host_dtype(dtype: str) -> str:
    """The name of the torch dtype that holds a tensor's values."""
    if dtype in NATIVE_DTYPES:
        return dtype
    return "float32" if is_float(dtype) else "int64"


def narrowed(source: str, dtype: str) -> str:
    if dtype in _MASKS:
        return f"({source}.long() & {_MASKS[dtype]})"
    return f"{source}.to(torch.{host_dtype(dtype)})"


def _wide(source: str, dtype: str) -> str:
    return f"{source}.float()" if is_float(dtype) else f"{source}.long()"


def _unary(op: str, source: str) -> str:
    module = _FUNCTIONAL if op in ("silu", "gelu", "softplus") else "torch"
    return f"{module}.{op}({source})"


def _binary(call: Call, operands: list[str]) -> str:
    step, dtype = call.step, call.types[0]["dtype"]

    def wrapped(source: str) -> str:
        return source if is_float(dtype) else _wide(narrowed(source, dtype), dtype)

    value = operands[0]
    if "input_a_activation" in step:
        value = wrapped(_unary(step["input_a_activation"], value))
    if "scalar" in step:
        other = _wide(f"torch.tensor({literal(step['scalar'])})", dtype)
    else:
        other = operands[1]
    value = wrapped(f"torch.{call.op}({value}, {other})")
    for activation in step.get("activations", []):
        value = wrapped(_unary(activation, value))
    return value


def _repeat_interleave_multiply(call: Call, a: str, b: str) -> str:
    repeats, dim = call.step["repeats"], call.step["dim"]
    a_shape, b_shape = call.types[0]["shape"], call.types[1]["shape"]
    from_end = dim % len(a_shape) - len(a_shape)
    if len(b_shape) >= -from_end and b_shape[from_end] == repeats:
        counts = [1] * len(b_shape)
        counts[from_end] = a_shape[dim]
        b = f"{b}.repeat({counts})"
    return f"({a}.repeat_interleave({repeats}, {dim}) * {b})"


def _norm(call: Call, operands: list[str]) -> str:
    x, *affine = operands
    rest = "".join(f"{operand}.flatten(), " for operand in affine)
    rest += f"eps={literal(call.step.get('epsilon', 1e-5))}"
    if 0 in call.result["shape"]:
        return x
    if call.op == "layer_norm":
        return f"{_FUNCTIONAL}.layer_norm({x}, {call.result['shape'][-1:]}, {rest})"
    # The functional form refuses a group of one element, as that cannot be trained.
    groups = call.step["num_groups"]
    return f"torch.group_norm({x}.transpose(1, 3).contiguous(), {groups}, {rest}).transpose(1, 3)"


def _arithmetic(call: Call) -> str:
    step, op = call.step, call.op
    names = call.operands("h")
    operands = [_wide(name, type_["dtype"]) for name, type_ in zip(names, call.types, strict=True)]
    x = operands[0]
    if op in UNARY:
        return _unary(op, x)
    if op in BINARY:
        return _binary(call, operands)
    match op:
        case "typecast":
            return x
        case "where":
            return f"torch.where({x} != 0, {operands[1]}, {operands[2]})"
        case "repeat_interleave_multiply":
            return _repeat_interleave_multiply(call, x, operands[1])
        case "sum" | "mean" | "max":
            method = "amax" if op == "max" else op
            return f"{x}.{method}({step['dim']}, keepdim={step.get('keepdim', False)})"
        case "softmax":
            return f"{x}.softmax({step['dim']})"
        case "layer_norm" | "group_norm":
            return _norm(call, operands)
        case "upsample":
            if 0 in call.result["shape"]:
                return f"torch.zeros({call.result['shape']})"
            options = f'size={call.result["shape"][1:3]}, mode="bilinear"'
            planes = f"{_FUNCTIONAL}.interpolate({x}.permute(0, 3, 1, 2), {options})"
            return f"{planes}.permute(0, 2, 3, 1)"
    return f"torch.matmul({x}, {operands[1]})"


def _pad(call: Call, x: str) -> str:
    if 0 in call.result["shape"]:
        # PyTorch's pad will not make an empty result.
        return f"{x}.new_empty({call.result['shape']})"
    amounts = [amount for pair in reversed(call.step["padding"]) for amount in pair]
    dtype, value = call.result["dtype"], call.step.get("value", 0)
    return narrowed(
        f"{_FUNCTIONAL}.pad({_wide(x, dtype)}, {amounts}, value={literal(value)})", dtype
    )


def _movement(call: Call) -> str | None:
    step, x = call.step, call.operands("h")[0]
    if call.op in (*PLACEMENT, "to_layout", "read"):
        return x
    match call.op:
        case "reshape":
            return f"{x}.reshape({step['shape']})"
        case "permute":
            return f"{x}.permute({step['dims']})"
        case "transpose":
            return f"{x}.transpose({step['dim0']}, {step['dim1']})"
        case "convert_to_hwc":
            return f"{x}.transpose(2, 3)"
        case "concat":
            return f"torch.cat([{', '.join(call.operands('h'))}], {step['dim']})"
        case "slice":
            cuts = [f"{r.start}:{r.stop}" + f":{r.step}" * (r.step > 1) for r in call.ranges()]
            return f"{x}[{', '.join(cuts) or '...'}]"
        case "pad":
            return _pad(call, x)
        case "repeat":
            return f"{x}.repeat({step['repeats']})"
        case "repeat_interleave":
            return f"{x}.repeat_interleave({step['repeats']}, {step['dim']})"
        case "upsample" if step.get("mode", "nearest") == "nearest":
            height, width = step["scale"]
            return f"{x}.repeat_interleave({height}, 1).repeat_interleave({width}, 2)"
    return None


def expression(call: Call) -> str:
    """The result of a step that has inputs and a result."""
    return _movement(call) or narrowed(_arithmetic(call), call.result["dtype"])
