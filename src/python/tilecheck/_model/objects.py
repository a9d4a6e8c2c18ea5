"""Makes a recorded argument again: as TT-NN's object, as source for it, or for the reference.

A case is data. So it may name only the classes and enums below, and nothing in it is evaluated.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tilecheck._model.values import Skipped, mapped

_CLASSES = re.compile(
    r"(Matmul|LayerNorm|Softmax|SDPA)\w*ProgramConfig|WormholeComputeKernelConfig|CoreGrid"
    r"|Conv2dConfig|Op2DSliceConfig"
)
_ENUMS = {
    **{name: name for name in ("DataType", "Layout", "TensorMemoryLayout", "ShardOrientation")},
    **{name: name for name in ("MathFidelity", "ThrottleLevel", "UnaryOpType", "PaddingMode")},
    **{name: name for name in ("EmbeddingsType", "GeluVariant", "SigmoidMode", "BufferType")},
    "SliceType": "Op2DSliceConfig.SliceTypeEnum",
}
_SLICE_TYPES = {
    "L1_FULL": "L1Full",
    "DRAM_HEIGHT": "DRAMSliceHeight",
    "DRAM_WIDTH": "DRAMSliceWidth",
}
_NAME = re.compile(r"[A-Za-z]\w*", re.ASCII)
#: C++ prints a switch as 0 or 1, and TT-NN takes only a bool for it.
_SWITCHES = re.compile(
    r"(enable|use|legacy|override|reallocate|deallocate|transpose|force|fuse|reshard)_\w+|inplace"
    r"|\w+_(in0|in1|en|mode|acc|in_dram|accumulation)|untilize_out|full_inner_dim"
)


@dataclass(frozen=True)
class Making:
    """What is at `ttnn.PATH`, called if there are `args`."""

    path: str
    args: Sequence[Any] | None = None
    kwargs: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Given:
    """A parameter of the function that makes the call, and a method to call on it."""

    name: str
    method: str = ""


def checked_name(name: object) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise Skipped(f"{name!r:.40} is not a name")
    return name


def _member(enum: str, member: str) -> Making:
    if enum not in _ENUMS:
        raise Skipped(f"it takes a {enum:.40}, which is not known")
    return Making(f"{_ENUMS[enum]}.{checked_name(_SLICE_TYPES.get(member, member))}")


def _cores(rectangles: list[list[int]]) -> Making:
    corners = [[making_of({"core": xy}) for xy in (each[:2], each[2:])] for each in rectangles]
    return Making("CoreRangeSet", [[Making("CoreRange", pair) for pair in corners]])


def _memory(memory: dict[str, Any]) -> Making:
    buffer = _member("BufferType", memory["buffer_type"].upper())
    layout = _member("TensorMemoryLayout", memory.get("memory_layout", "interleaved").upper())
    if "grid" not in memory:
        return Making("MemoryConfig", [layout, buffer])
    cores, shard = _cores(memory["grid"]), making_of(memory["shard_shape"])
    order = _member("ShardOrientation", memory.get("orientation", "row_major").upper())
    if memory["memory_layout"] == "nd_sharded":
        spec = Making("NdShardSpec", [Making("Shape", [shard]), cores, order])
        return Making("MemoryConfig", [buffer, spec])
    return Making("MemoryConfig", [layout, buffer, Making("ShardSpec", [cores, shard, order])])


def _object(name: str, fields: dict[str, Any]) -> Making:
    if not _CLASSES.fullmatch(checked_name(name)):
        raise Skipped(f"it takes a {name:.40}, which is not known")
    made = {
        checked_name(key): bool(each)
        if _SWITCHES.fullmatch(key) and each in (0, 1)
        else making_of(each)
        for key, each in fields.items()
        if each != []
    }
    return Making(name, [], made)


def _making_of_one(value: Any) -> Any:
    match value:
        case None | bool() | int() | float() | str():
            return value
        case {"tensor": int(number)}:
            return Given(f"t{number}", "cpu" if value.get("host") else "")
        case {"device": _}:
            return Given("t0", "device")
        case {"memory": "result"}:
            return Given("memory_config")
        case {"memory": dict(memory)}:
            return _memory(memory)
        case {"number": str(number)}:
            return float(number)
        case {"enum": str(member)}:
            return _member(*member.split(".", 1))
        case {"shape": list(extents)}:
            return Making("Shape", [making_of(extents)])
        case {"core": [x, y]}:
            return Making("CoreCoord", making_of([x, y]))
        case {"cores": list(rectangles)}:
            return _cores(rectangles)
        case {"activation": str(name), "parameters": list(parameters)}:
            numbers = [float(making_of(each)) for each in parameters]
            return Making("UnaryWithParam", [_member("UnaryOpType", name.upper()), *numbers])
        case {"object": str(name), "fields": dict(fields)}:
            return _object(name, fields)
    raise Skipped("the file does not show one of its arguments")


def making_of(value: Any) -> Any:
    """Raises Skipped."""
    return mapped(value, _making_of_one)


def made(making: Any, given: Mapping[str, Any]) -> Any:
    import ttnn

    if isinstance(making, list):
        return [made(item, given) for item in making]
    if isinstance(making, Given):
        return getattr(given[making.name], making.method)() if making.method else given[making.name]
    if not isinstance(making, Making):
        return making
    found: Any = ttnn
    for name in making.path.split("."):
        found = getattr(found, name)
    if making.args is None:
        return found
    keywords = {key: made(each, given) for key, each in making.kwargs.items()}
    return found(*made(list(making.args), given), **keywords)


def source_of(making: Any) -> str:
    if isinstance(making, list):
        return f"[{', '.join(map(source_of, making))}]"
    if isinstance(making, Given):
        return making.name + f".{making.method}()" * bool(making.method)
    if not isinstance(making, Making):
        is_special = isinstance(making, float) and repr(making) in ("inf", "-inf", "nan")
        return f'float("{making}")' if is_special else repr(making)
    if making.args is None:
        return f"ttnn.{making.path}"
    return f"ttnn.{making.path}({arguments_source(making.args, making.kwargs)})"


def arguments_source(args: Sequence[Any], kwargs: Mapping[str, Any]) -> str:
    keywords = (f"{key}={source_of(each)}" for key, each in kwargs.items())
    return ", ".join([*map(source_of, args), *keywords])


def _meaning_of_one(value: Any) -> Any:
    match value:
        case {"tensor": int(number)}:
            return Given(f"t{number}")
        case {"number": str(number)}:
            return float(number)
        case {"enum": str(member)}:
            return member.rpartition(".")[2].lower()
        case {"shape": list(extents)}:
            return extents
        case {"activation": str(name), "parameters": list(parameters)}:
            return " ".join([name, *map(str, meaning_of(parameters))])
        case dict():
            return None
    return value


def meaning_of(value: Any) -> Any:
    """For a reference: an enum or an activation is words, and what only places data is None."""
    return mapped(value, _meaning_of_one)
