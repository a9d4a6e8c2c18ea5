"""The TT-NN calls that are too long for the table of ops.

`old` asks for the API of the releases before 0.81. Each may raise Refused.
"""

from tilecheck._calls import Call, is_float, literal
from tilecheck._protocol import Json, Refused

#: Those of the ops themselves, with any fast approximation off.
_ACTIVATION_PARAMETERS = {
    "exp": [0.0],
    "gelu": [0.0],
    "sigmoid": [4.0, 0.0],
    "softplus": [1.0, 20.0],
}
#: Up to this, a float32 holds every whole number.
_WHOLE_IN_FLOAT32 = 1 << 24
_INTEGER_RANGES = {
    "int8": range(-(1 << 7), 1 << 7),
    "uint8": range(1 << 8),
    "uint16": range(1 << 16),
    "uint32": range(1 << 32),
    "int32": range(-(1 << 31), 1 << 31),
}


def layout(type_: Json) -> str:
    return f"ttnn.{type_['layout'].upper()}_LAYOUT"


def _invocation(function: str, *arguments: object) -> str:
    return f"{function}({', '.join(map(str, arguments))})"


def _dtype_option(call: Call) -> list[str]:
    dtype = call.result["dtype"]
    return [f"dtype=ttnn.{dtype}"] if any(type_["dtype"] != dtype for type_ in call.types) else []


def _number(call: Call, number: float | str, old: bool) -> str:
    """For the ops that take any number as a float32."""
    if not old and not is_float(call.result["dtype"]) and abs(float(number)) > _WHOLE_IN_FLOAT32:
        raise Refused(f"ttnn.{call.op} takes its number as a float32, which must hold it")
    return literal(number)


def _activation(op: str, old: bool) -> str:
    parameters = _ACTIVATION_PARAMETERS.get(op, [])
    if old and len(parameters) > 1:
        raise Refused(f"a fused {op} takes two parameters, and UnaryWithParam holds one")
    name = "RECIP" if op == "reciprocal" else op.upper()
    return f"ttnn.UnaryWithParam({', '.join([f'ttnn.UnaryOpType.{name}', *map(str, parameters)])})"


def binary(call: Call, old: bool) -> str:
    step, arguments = call.step, call.operands("t")
    if "scalar" in step and call.op in ("maximum", "minimum"):
        arguments.append(_number(call, step["scalar"], old))
    elif "scalar" in step:
        arguments.append(literal(step["scalar"]))
    arguments += _dtype_option(call)
    if "input_a_activation" in step:
        before = _activation(step["input_a_activation"], old)
        arguments.append(f"input_tensor_a_activations=[{before}]")
    if "activations" in step:
        after = [_activation(op, old) for op in step["activations"]]
        arguments.append(f"activations=[{', '.join(after)}]")
    if old and "scalar" not in step:
        return _invocation("binary", f"ttnn.{call.op}", *arguments)
    return _invocation(f"ttnn.{call.op}", *arguments)


def comparison(call: Call, old: bool) -> str:
    dtype, scalar = call.types[0]["dtype"], call.step.get("scalar", 0)
    if dtype in _INTEGER_RANGES and int(scalar) not in _INTEGER_RANGES[dtype]:
        raise Refused(f"ttnn.{call.op} takes its number as a {dtype}, which must hold it")
    if dtype == call.result["dtype"] == "uint8":
        raise Refused(f"ttnn.{call.op} widens uint8, so its result is a uint16")
    return binary(call, old)


def where(call: Call, old: bool) -> str:
    if _dtype_option(call):
        raise Refused("ttnn.where takes no dtype, so its tensors must all have the same")
    condition, *tensors = call.operands("t")
    values = [
        _number(call, call.step[key], old) if key in call.step else tensors.pop(0)
        for key in ("true_value", "false_value")
    ]
    return _invocation("ttnn.where", condition, *values)


def _norm_options(call: Call) -> list[str]:
    affine = map("{}={}".format, ("weight", "bias"), call.operands("t")[1:])
    return [call.fill("epsilon={epsilon}", []), *affine]


def norm(call: Call, old: bool) -> str:
    return _invocation(f"ttnn.{call.op}", call.operands("t")[0], *_norm_options(call))


def group_norm(call: Call, old: bool) -> str:
    x, groups, options = call.operands("t")[0], call.step["num_groups"], _norm_options(call)
    if old or len(call.numbers) > 1:
        return _invocation("group_norm", x, groups, *options)
    return _invocation("ttnn.group_norm", x, f"num_groups={groups}", *options, "inplace=False")


def matmul(call: Call, old: bool) -> str:
    a, b, *bias = call.operands("t")
    options = [f"{key}=True" for key in ("transpose_a", "transpose_b") if call.step.get(key)]
    if call.result["dtype"] != call.types[0]["dtype"]:
        options += _dtype_option(call)
    if bias and len(call.types[2]["shape"]) > len(call.result["shape"]):
        raise Refused(
            "ttnn.linear broadcasts its bias, so that may have no more dims than the product"
        )
    if bias:
        return _invocation("ttnn.linear", a, b, f"bias={bias[0]}", *options)
    return _invocation("ttnn.matmul", a, b, *options)


def to_layout(call: Call, old: bool) -> str:
    return f"ttnn.to_layout(t{call.numbers[0]}, {layout(call.result)})"


def typecast(call: Call, old: bool) -> str:
    return f"ttnn.typecast(t{call.numbers[0]}, ttnn.{call.result['dtype']})"


def concat(call: Call, old: bool) -> str:
    return f"ttnn.concat([{', '.join(call.operands('t'))}], {call.step['dim']})"


def slice_(call: Call, old: bool) -> str:
    cuts = call.ranges()
    begins, ends = [cut.start for cut in cuts], [max(cut.start, cut.stop) for cut in cuts]
    return _invocation("ttnn.slice", *call.operands("t"), begins, ends, [cut.step for cut in cuts])


def pad(call: Call, old: bool) -> str:
    padding = [tuple(pair) for pair in call.step["padding"]]
    value = _number(call, call.step.get("value", 0), old)
    return _invocation("ttnn.pad", *call.operands("t"), padding, value)


def convert_to_hwc(call: Call, old: bool) -> str:
    if old or call.result["shape"][-1] % 8 == 0:
        return f"ttnn.experimental.convert_to_hwc(t{call.numbers[0]})"
    if "memory" in call.step or "into" in call.step or call.step.get("queue"):
        raise Refused("ttnn.experimental.convert_to_hwc pads its result to 8 channels")
    return f"convert_to_hwc(t{call.numbers[0]})"


def embedding(call: Call, old: bool) -> str:
    options = f"layout={layout(call.result)}", f"dtype=ttnn.{call.result['dtype']}"
    return _invocation("ttnn.embedding", *call.operands("t"), *options)
