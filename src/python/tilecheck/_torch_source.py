"""The PyTorch expressions that are too long for the table of ops.

Each takes a call and its operands, which are float32 or int64 if the op calculates. Dtypes that
PyTorch lacks are held in a wider one.
"""

from tilecheck._calls import Call, is_float, literal

NATIVE_DTYPES = ("bfloat16", "float32", "int32", "uint8", "int8")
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


def wide(source: str, dtype: str) -> str:
    return f"{source}.float()" if is_float(dtype) else f"{source}.long()"


def _number(value: float | str, dtype: str) -> str:
    return wide(f"torch.tensor({literal(value)})", dtype)


def unary(op: str, source: str) -> str:
    module = _FUNCTIONAL if op in ("silu", "gelu", "softplus") else "torch"
    return f"{module}.{op}({source})"


def binary(call: Call, operands: list[str]) -> str:
    step, dtype = call.step, call.types[0]["dtype"]

    def wrapped(source: str) -> str:
        return source if is_float(dtype) else wide(narrowed(source, dtype), dtype)

    value = operands[0]
    if "input_a_activation" in step:
        value = wrapped(unary(step["input_a_activation"], value))
    other = _number(step["scalar"], dtype) if "scalar" in step else operands[1]
    value = wrapped(f"torch.{call.op}({value}, {other})")
    for activation in step.get("activations", []):
        value = wrapped(unary(activation, value))
    return value


def where(call: Call, operands: list[str]) -> str:
    condition, *tensors = operands
    dtype = call.types[1]["dtype"] if tensors else call.result["dtype"]
    values = [
        _number(call.step[key], dtype) if key in call.step else tensors.pop(0)
        for key in ("true_value", "false_value")
    ]
    return f"torch.where({condition} != 0, {', '.join(values)})"


def repeat_interleave_multiply(call: Call, operands: list[str]) -> str:
    (a, b), repeats, dim = operands, call.step["repeats"], call.step["dim"]
    a_shape, b_shape = call.types[0]["shape"], call.types[1]["shape"]
    from_end = dim % len(a_shape) - len(a_shape)
    if len(b_shape) >= -from_end and b_shape[from_end] == repeats:
        counts = [1] * len(b_shape)
        counts[from_end] = a_shape[dim]
        b = f"{b}.repeat({counts})"
    return f"({a}.repeat_interleave({repeats}, {dim}) * {b})"


def reduction(call: Call, operands: list[str]) -> str:
    method = {"max": "amax", "min": "amin"}.get(call.op, call.op)
    dims = call.step.get("dim", list(range(len(call.types[0]["shape"]))))
    return call.fill(f"{{0}}.{method}({dims}, keepdim={{keepdim}})", operands)


def norm(call: Call, operands: list[str]) -> str:
    x, *affine = operands
    rows = [f"{operand}.flatten()" for operand in affine]
    epsilon = call.fill("{epsilon}", [])
    if 0 in call.result["shape"]:
        return x
    if call.op == "rms_norm":
        normal = f"{x} / ({x}.double().square().mean(-1, keepdim=True) + {epsilon}).sqrt()"
        return f"({normal}{''.join(map(' {} {}'.format, '*+', rows))})"
    rest = ", ".join([*rows, f"eps={epsilon}"])
    if call.op == "layer_norm":
        return f"{_FUNCTIONAL}.layer_norm({x}, {call.result['shape'][-1:]}, {rest})"
    # The functional form refuses a group of one element, as that cannot be trained.
    # Four dims could count as channels-last, whose kernel loses the variance beside a large mean.
    planes, groups = f"{x}.squeeze(1).mT.contiguous()", call.step["num_groups"]
    return f"torch.group_norm({planes}, {groups}, {rest}).mT.unsqueeze(1)"


def matmul(call: Call, operands: list[str]) -> str:
    a, b, *bias = operands
    a += ".mT" * call.step.get("transpose_a", False)
    b += ".mT" * call.step.get("transpose_b", False)
    return f"({a} @ {b} + {bias[0]}.flatten())" if bias else f"torch.matmul({a}, {b})"


def upsample(call: Call, operands: list[str]) -> str:
    x, shape, dtype = operands[0], call.result["shape"], call.result["dtype"]
    if "mode" not in call.step:
        height, width = call.step["scale"]
        return f"{x}.repeat_interleave({height}, 1).repeat_interleave({width}, 2)"
    if 0 in shape:
        return f"{x}.new_empty({shape})"
    options = f'size={shape[1:3]}, mode="bilinear"'
    planes = f"{_FUNCTIONAL}.interpolate({x}.float().permute(0, 3, 1, 2), {options})"
    return narrowed(f"{planes}.permute(0, 2, 3, 1)", dtype)


def pad(call: Call, operands: list[str]) -> str:
    if 0 in call.result["shape"]:
        # PyTorch's pad will not make an empty result.
        return f"{operands[0]}.new_empty({call.result['shape']})"
    amounts = [amount for pair in reversed(call.step["padding"]) for amount in pair]
    dtype, value = call.result["dtype"], literal(call.step.get("value", 0))
    return narrowed(
        f"{_FUNCTIONAL}.pad({wide(operands[0], dtype)}, {amounts}, value={value})", dtype
    )


def concat(call: Call, operands: list[str]) -> str:
    return f"torch.cat([{', '.join(operands)}], {call.step['dim']})"


def slice_(call: Call, operands: list[str]) -> str:
    cuts = [f"{r.start}:{r.stop}" + f":{r.step}" * (r.step > 1) for r in call.ranges()]
    return f"{operands[0]}[{', '.join(cuts) or '...'}]"
