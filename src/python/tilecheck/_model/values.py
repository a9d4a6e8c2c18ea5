"""The arguments of a call as plain data, whichever way a file spells them.

docs/models.md lists the forms. Until a call becomes a case, its tensors are `Operand`s.
"""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from tilecheck._model.printed import OPAQUE, Printed, parse
from tilecheck._protocol import Json

#: Stands for an argument that the file does not show.
HIDDEN = {"hidden": True}
_COMPUTE_CONFIG = "WormholeComputeKernelConfig"
_HASHED_OR_DERIVED = ("type", "hash")


class Skipped(Exception):
    """The call cannot become a case, for this reason."""


@dataclass(frozen=True)
class Operand:
    #: As in a case: shape, dtype, layout, tile and memory.
    type: Json
    on_host: bool = False
    #: Equal for two arguments that are one tensor, if the file says so.
    identity: object = field(default=None, compare=False)

    @property
    def shape(self) -> list[int]:
        return list(self.type["shape"])


@dataclass
class ModelCall:
    function: str
    args: list[Any]
    kwargs: dict[str, Any]
    #: Its results, if the file has them.
    results: list[Operand] | None = None
    #: Whether it ran only programs that were cached, if the file says so.
    hit: bool | None = None
    count: int = 1
    #: For the case's note.
    source: str = ""
    remarks: list[str] = field(default_factory=list)


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """Changes what is no list, at any depth."""
    return [mapped(item, change) for item in value] if isinstance(value, list) else change(value)


def _plain(value: Any) -> Any:
    """Text is parsed, and an object of JSON becomes like a printed one."""
    if isinstance(value, str):
        return parse(value)
    if isinstance(value, Mapping):
        return Printed("group", (), dict(value))
    return value


def _field(owner: Any, *path: str) -> Any:
    for name in path:
        owner = _plain(owner)
        owner = owner.fields.get(name) if isinstance(owner, Printed) else None
    return _plain(owner)


def _word(value: Any) -> str:
    value = _plain(value)
    if isinstance(value, Printed) and value.name == "enum":
        value = value.items[0]
    if not isinstance(value, str):
        raise Skipped("the file does not say how one of its tensors is stored")
    return value.rpartition(".")[2].lower()


def integers(value: Any) -> list[int]:
    value = _plain(value)
    if isinstance(value, Printed):
        is_wrapped = len(value.items) == 1 and isinstance(value.items[0], list)
        value = value.items[0] if is_wrapped else list(value.items)
    if not isinstance(value, list) or not all(type(item) is int for item in value):
        raise Skipped("a shape is not a list of whole numbers")
    return value


def _core(value: Any) -> list[int]:
    value = _plain(value)
    has_names = isinstance(value, Printed) and value.fields
    return integers([_field(value, "x"), _field(value, "y")] if has_names else value)


def _rectangles(value: Any) -> list[list[int]]:
    value = _plain(value)
    if isinstance(value, list):
        return [rectangle for item in value for rectangle in _rectangles(item)]
    if not isinstance(value, Printed):
        raise Skipped("a grid of cores is not understood")
    if value.name == "span" or "start" in value.fields:
        start, end = value.items or (value.fields["start"], value.fields.get("end"))
        return [_core(start) + _core(end)]
    return _rectangles(list(value.items))


def memory_of(config: Any) -> Json:
    """As in a case, but a sharded one may leave its shards to the op."""
    memory = {"buffer_type": _word(_field(config, "buffer_type"))}
    layout = _word(_field(config, "memory_layout"))
    if layout == "interleaved":
        return memory
    spec, nd_spec = _field(config, "shard_spec"), _field(config, "nd_shard_spec")
    is_nd = layout == "nd_sharded" or _field(config, "created_with_nd_shard_spec")
    if (
        is_nd
        and nd_spec
        and _word(_field(nd_spec, "shard_distribution_strategy")) == "round_robin_1d"
    ):
        layout, spec = "nd_sharded", nd_spec
    if spec is None:
        return {**memory, "memory_layout": layout}
    return {
        **memory,
        "memory_layout": layout,
        "shard_shape": integers(_field(spec, "shard_shape") or _field(spec, "shape")),
        "grid": _rectangles(_field(spec, "grid")),
        "orientation": _word(_field(spec, "orientation")),
    }


def _operand(tensor: Printed) -> Operand:
    if spec := _field(tensor, "tensor_spec"):
        shape, stored = _field(spec, "logical_shape"), _field(spec, "tensor_layout")
        tile = _field(stored, "page_config", "config", "tile", "tile_shape")
        page = _field(stored, "page_config", "config")
        is_tiled = tile is not None and getattr(page, "name", "") != "RowMajorPageConfig"
        layout = (
            "tile" if is_tiled and integers(_field(stored, "alignment")) != [1] else "row_major"
        )
        dtype = _field(stored, "dtype")
    else:
        shape, stored = _field(tensor, "original_shape") or _field(tensor, "shape"), tensor
        tile, layout = _field(tensor, "tile"), _word(_field(tensor, "layout"))
        dtype = _field(tensor, "original_dtype") or _field(tensor, "dtype")
    type_ = {"shape": integers(shape), "dtype": _word(dtype), "layout": layout}
    if layout == "tile" and tile and integers(tile) != [32, 32]:
        type_["tile"] = integers(tile)
    storage = _field(tensor, "storage_type") or _field(tensor, "storage")
    on_host = "host" in str(storage).lower()
    memory = {"buffer_type": "dram"} if on_host else memory_of(_field(stored, "memory_config"))
    return Operand({**type_, "memory": memory}, on_host, tensor.fields.get("tensor_id"))


def _activation(value: Printed) -> Json:
    if "base" in value.fields:
        return _activation(value.fields["base"])
    if "op_type" not in value.fields:
        return HIDDEN
    given = _field(value, "params") or _field(value, "param") or []
    parameters = list(given.items) if isinstance(given, Printed) else given
    return {"activation": _word(value.fields["op_type"]), "parameters": value_of(parameters)}


def _config(name: str, fields: Mapping[str, Any]) -> Json:
    values = {key: value_of(each) for key, each in fields.items() if key not in _HASHED_OR_DERIVED}
    if isinstance(fidelity := values.get("math_fidelity"), str):
        values["math_fidelity"] = {"enum": f"MathFidelity.{fidelity}"}
    if not values or HIDDEN in values.values():
        return HIDDEN
    return {"object": name, "fields": {k: v for k, v in values.items() if v is not None}}


def _of_printed(value: Printed) -> Any:
    name, fields = value.name, value.fields
    kind = fields.get("type")
    if name == "Tensor" or kind == "ttnn.Tensor":
        return _operand(value) if "torch" not in str(fields.get("dtype")) else HIDDEN
    if "MeshDevice" in (name, kind):
        return {"device": 0}
    if text := fields.get("repr") or fields.get("value") or fields.get("element_info"):
        return value_of(text)
    if len(fields) == 1 and re.fullmatch(
        r"Tensor|UnparsedElement|arg\d+|MemoryConfig", key := next(iter(fields))
    ):
        inner = _plain(fields[key])
        return value_of(Printed(key, (), inner.fields) if key == "Tensor" else inner)
    if "memory_layout" in fields:
        return {"memory": memory_of(value)}
    if "math_fidelity" in fields:
        return _config(_COMPUTE_CONFIG, fields)
    if name.endswith("UnaryWithParam") or "op_type" in fields:
        return _activation(value)
    if name == "enum":
        return {"enum": value.items[0]}
    if name == "Shape":
        return {"shape": integers(value)}
    if name == "core" or (name == "group" and set(fields) == {"x", "y"}):
        return {"core": _core(value)}
    if name == "span" or "start" in fields or (name == "group" and "span" in str(value.items[:1])):
        return {"cores": _rectangles(value)}
    if name in ("group", "array", "SmallVector") and not fields:
        return value_of(value.items[0] if name == "SmallVector" else list(value.items))
    return _config(kind if isinstance(kind, str) else name, fields)


def value_of(given: Any) -> Any:
    """Raises Skipped."""
    if isinstance(given, list):
        items = [value_of(item) for item in given]
        if items and all(isinstance(item, dict) and "cores" in item for item in items):
            return {"cores": [rectangle for item in items for rectangle in item["cores"]]}
        return items
    value = _plain(given)
    if isinstance(value, list):
        return value_of(value)
    if isinstance(value, float) and not math.isfinite(value):
        return {"number": str(value)}
    if value == OPAQUE:
        return HIDDEN
    return _of_printed(value) if isinstance(value, Printed) else value
