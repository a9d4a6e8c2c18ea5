"""Turns one of a model's calls into the steps of a case."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tilecheck._model import built_in, meanings
from tilecheck._model.recorded import SUFFIX, RecordedCall
from tilecheck._model.values import HIDDEN, ModelCall, Operand, Skipped, mapped
from tilecheck._protocol import Json

Steps = list[Json]

#: They would free an input, make the call return more than tensors, or name a queue.
_DROPPED = (
    *("deallocate_input", "return_output_dim", "return_weights_and_bias"),
    *("queue_id", "cq_id", "sub_device_id"),
)
_SYNONYMS = {"starts": "slice_start", "ends": "slice_end", "steps": "slice_step"}
_DEFAULTS = {"numeric_stable": True, "use_multicore": True, "sorted": True, "groups": 1}
_POSITIVE = {"low": 0.25, "high": 8}


def _raw_weights(kwargs: dict[str, Any]) -> None:
    """A convolution lays its weights out for itself, so a case gives it plain ones."""
    outputs, groups = kwargs["out_channels"], kwargs.get("groups", 1)
    shapes = {
        "weight_tensor": [outputs, kwargs["in_channels"] // groups, *kwargs["kernel_size"]],
        "bias_tensor": [1, 1, 1, outputs],
    }
    for key, shape in shapes.items():
        if key in kwargs:
            dtype = "float32" if kwargs[key].type["dtype"] == "float32" else "bfloat16"
            type_ = {
                "shape": shape,
                "dtype": dtype,
                "layout": "row_major",
                "memory": {"buffer_type": "dram"},
            }
            kwargs[key] = Operand(type_, on_host=True)
    if fields := kwargs.get("conv_config", {}).get("fields"):
        kwargs["conv_config"] = {
            **kwargs["conv_config"],
            "fields": {**fields, "deallocate_activation": 0},
        }


def tidied(call: ModelCall) -> ModelCall:
    """Without what says nothing, or cannot be kept."""
    kwargs = {
        _SYNONYMS.get(key, key): value
        for key, value in sorted(call.kwargs.items())
        if value not in (None, []) and key not in _DROPPED and value != _DEFAULTS.get(key)
    }
    hidden = [key for key, value in kwargs.items() if value == HIDDEN and key in meanings.OPTIONS]
    kwargs = {key: value for key, value in kwargs.items() if key not in hidden}
    if "device" in kwargs:
        kwargs["device"] = {"device": 0}
    if call.function == "ttnn.conv2d":
        try:
            _raw_weights(kwargs)
        except (KeyError, TypeError, AttributeError, ZeroDivisionError):
            raise Skipped("its channels, kernel size or weights are not given by name") from None
    args = list(call.args)
    while args and args[-1] is None:
        args.pop()
    remarks = [*call.remarks, *(f"The file does not show its {key}." for key in hidden)]
    return replace(call, args=args, kwargs=kwargs, remarks=remarks)


class _Operands:
    """Numbers a call's tensors."""

    def __init__(self) -> None:
        self.all: list[Operand] = []

    def number(self, operand: Operand) -> int:
        for i, earlier in enumerate(self.all):
            if operand.identity is not None and (earlier.identity, earlier) == (
                operand.identity,
                operand,
            ):
                return i
        self.all.append(operand)
        return len(self.all) - 1

    def as_data(self, value: Any) -> Any:
        if not isinstance(value, Operand):
            return value
        return {"tensor": self.number(value), **({"host": True} if value.on_host else {})}

    def uploads(self, data: list[Json]) -> Steps:
        pairs = enumerate(zip(self.all, data, strict=True))
        return [
            {"op": "input", "out": f"t{i}", **x.type, "data": values} for i, (x, values) in pairs
        ]

    def results(self, count: int | None) -> str | list[str]:
        names = [f"t{len(self.all) + i}" for i in range(count or 1)]
        return names if count else names[0]


def _built_in_steps(call: ModelCall, exactly: bool) -> Steps | None:
    kwargs = {
        k: v
        for k, v in call.kwargs.items()
        if exactly or k not in meanings.OPTIONS | meanings.OUTPUTS
    }
    if not exactly and "grid" not in kwargs.get("memory_config", {"memory": {"grid": 0}})["memory"]:
        kwargs["memory_config"] = {
            "memory": {"buffer_type": kwargs["memory_config"]["memory"]["buffer_type"]}
        }
    step = built_in.step_for(call.function, call.args, kwargs, exactly=exactly)
    if step is None:
        return None
    operands = _Operands()
    step["in"] = [f"t{operands.number(each)}" for each in step["in"]]
    step["out"] = operands.results(step.get("out"))
    limit = step.pop("index_limit", 100)
    data: list[Json] = [
        {"seed": i} if "float" in each.type["dtype"] else {"seed": i, "low": 0, "high": limit}
        for i, each in enumerate(operands.all)
    ]
    if step["op"] in ("log", "sqrt", "reciprocal", "divide") and "low" not in data[-1]:
        data[-1] = {**data[-1], **_POSITIVE}
    if step["op"] == "where":
        data[0] = {"fill": "mask"}
    return [*operands.uploads(data), step]


def _recorded_steps(call: ModelCall, places_result: bool) -> Steps:
    operands = _Operands()
    args = mapped(call.args, operands.as_data)
    # The tensor that a call works on must be the first, wherever it stands among the keywords.
    keys = sorted(
        call.kwargs, key=lambda key: (key[:5] not in ("cache", "input"), key[:4] == "bias")
    )
    kwargs = {key: mapped(call.kwargs[key], operands.as_data) for key in keys}
    if all(each.on_host for each in operands.all):
        raise Skipped("it takes no tensor that is on the device")
    step: dict[str, Any] = {"op": call.function + SUFFIX, "args": args}
    if places_result:
        step["memory"], kwargs["memory_config"] = (
            kwargs["memory_config"]["memory"],
            {"memory": "result"},
        )
    step["kwargs"] = {k: v for k, v in kwargs.items() if k not in meanings.OPTIONS}
    step["options"] = {k: v for k, v in kwargs.items() if k in meanings.OPTIONS}
    recorded, types = RecordedCall(step["op"], step), [each.type for each in operands.all]
    recorded.declared(len(types))
    shapes = recorded.result_shapes(types)
    if call.results and [math.prod(x.shape) for x in call.results[: len(shapes)]] != list(
        map(math.prod, shapes)
    ):
        raise Skipped("its results have other shapes than the reference's")
    step |= {"in": [f"t{i}" for i in range(len(types))], "result_shapes": shapes}
    step["out"] = operands.results(len(shapes) if len(shapes) > 1 else None)
    if overwritten := recorded.overwritten():
        step["overwrites"] = overwritten[0]
    plain = _built_in_steps(call, exactly=False)
    if (
        plain
        and len(plain) == len(types) + 1
        and [each["shape"] for each in plain[:-1]] == [x["shape"] for x in types]
    ):
        step["elsewhere"] = plain[-1]
    return [*operands.uploads(recorded.data(types)), step]


def ways_to_say(call: ModelCall) -> Iterator[Steps]:
    """The plainest first. Only the command knows which of them is valid. Raises Skipped."""
    if steps := _built_in_steps(call, exactly=True):
        yield steps
    if (
        isinstance(call.kwargs.get("memory_config"), dict)
        and "memory" in call.kwargs["memory_config"]
    ):
        yield _recorded_steps(call, places_result=True)
    yield _recorded_steps(call, places_result=False)
