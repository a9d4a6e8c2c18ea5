"""The calls in the files of tt-metal's model tracer, of TT-NN's own tracer, and of `record`."""

import re
from typing import Any

from tilecheck._model.values import HIDDEN, ModelCall, Operand, Skipped, value_of
from tilecheck._protocol import Json

_ALIASES = {"mul": "multiply", "sub": "subtract", "mul_": "multiply_", "sub_": "subtract_"}
#: The arguments of a C++ call that follow its first, by Python's names. Any further are left out.
_CPP_PARAMETERS = {
    "linear": ("", "bias", "transpose_a", "transpose_b"),
    "matmul": ("", "transpose_a", "transpose_b"),
    **dict.fromkeys(
        ("layer_norm", "rms_norm"), ("epsilon", "weight", "bias", "residual_input_tensor")
    ),
    **dict.fromkeys(("transpose", "repeat_interleave", "split", "where", "addcmul"), ("", "")),
    **dict.fromkeys(("sum", "mean", "max", "min", "argmax"), ("dim", "keepdim")),
    **dict.fromkeys(("softmax", "permute", "concat", "reshape", "repeat", "embedding"), ("",)),
    **dict.fromkeys(("add", "subtract", "multiply", "divide", "add_", "multiply_"), ("",)),
    **dict.fromkeys(("to_layout", "typecast"), ("",)),
    "slice": ("", "", ""),
}


def function_named(name: str) -> str:
    owner, _, bare = name.replace("::", ".").rpartition(".")
    return f"{owner}.{_ALIASES.get(bare, bare)}"


def operands_in(value: Any) -> list[Operand]:
    if isinstance(value, list):
        return [operand for item in value for operand in operands_in(item)]
    return [value] if isinstance(value, Operand) else []


def from_python(name: str, arguments: Json) -> ModelCall:
    """The keys of its positional arguments are "0" or "arg0", and so on."""
    places = {
        int(key.removeprefix("arg")): key
        for key in arguments
        if re.fullmatch(r"(arg)?\d{1,4}", key)
    }
    kwargs = {key: value_of(each) for key, each in arguments.items() if key not in places.values()}
    args = [
        value_of(arguments[places[i]]) if i in places else None
        for i in range(max(places, default=-1) + 1)
    ]
    return ModelCall(function_named(name), args, kwargs)


def from_cpp(name: str, arguments: list[Any]) -> ModelCall:
    """Older files have the arguments of the C++ function, all by position."""
    call = ModelCall(
        function_named(name), [], {}, remarks=["The file shows only its main arguments."]
    )
    values = [value_of(each) for each in arguments]
    while values and not operands_in(values[0]):
        del values[0]
    if not values:
        raise Skipped("the file does not show its tensors")
    call.args.append(values[0])
    for key, value in zip(_CPP_PARAMETERS.get(call.function[5:], ()), values[1:], strict=False):
        if value == HIDDEN:
            raise Skipped("the file does not show one of its arguments")
        if key:
            call.kwargs[key] = bool(value) if key.startswith(("keep", "transpose")) else value
        else:
            call.args.append(value)
    for value in values[len(call.args) + len(call.kwargs) :]:
        if isinstance(value, dict) and "memory" in value:
            call.kwargs.setdefault("memory_config", value)
        elif isinstance(value, dict) and value.get("enum", "").startswith("DataType"):
            call.kwargs.setdefault("dtype", value)
    return call


def from_configuration(name: str, configuration: Any) -> ModelCall:
    arguments = configuration if isinstance(configuration, list) else configuration["arguments"]
    if isinstance(arguments, list):
        return from_cpp(name, arguments)
    return from_python(name, arguments)


def executions_of(configuration: Any) -> list[Json]:
    return [] if isinstance(configuration, list) else list(configuration.get("executions") or [])


def from_operation(operation: Json) -> ModelCall:
    positional = {str(each["position"]): each["value"] for each in operation["args"]}
    call = from_python(operation["operation_name"], {**positional, **operation["kwargs"]})
    if "return_value" in operation:
        call.results = operands_in(value_of(operation["return_value"]))
    call.hit, call.source = operation.get("program_cache_hit"), str(operation.get("source", ""))
    return call
