"""Gathers the distinct calls of some files. The other end is src/model/importing.cpp."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from tilecheck._model import meanings, steps, traces
from tilecheck._model.captures import Capture
from tilecheck._model.values import ModelCall, Operand, Skipped, mapped
from tilecheck._protocol import Json

#: Every case uploads and downloads its tensors anyway.
TRANSFERS = re.compile(
    r"ttnn\.(from_torch|as_tensor|to_torch|to_device|from_device|deallocate|reallocate|move"
    r"|(load|dump)_tensor|allocate_tensor\w*|copy_(host|device)\w*|empty|empty_like|to_dtype"
    r"|convert_python\w*)"
)
_SEVERAL_CHIPS = re.compile(
    r"all_(gather|reduce|broadcast|to_all)|reduce_scatter|mesh_|ring_|point_to"
)
_MOST_DISTINCT_CALLS = 20_000
#: Of the earlier calls that may have made the program that a call found in the cache.
_MOST_EARLIER = 3


class Malformed(Exception):
    """The file is not what it seems to be."""


def _identity(call: ModelCall) -> str:
    seen: dict[object, int] = {}

    def plain(value: Any) -> Any:
        if not isinstance(value, Operand):
            return value
        is_known = value.identity is not None
        return [
            [value.type, value.on_host],
            seen.setdefault(value.identity if is_known else object(), len(seen)),
        ]

    return json.dumps([call.function, mapped([*call.args, *map(list, call.kwargs.items())], plain)])


def _kind(call: ModelCall) -> str:
    """What a program cache surely tells apart."""
    operands = traces.operands_in([*call.args, *call.kwargs.values()])
    return json.dumps([call.function, *((x.type["dtype"], x.type["layout"]) for x in operands)])


class Importer:
    def __init__(self) -> None:
        self._calls: dict[str, ModelCall] = {}
        self._skipped: Counter[tuple[str, str]] = Counter()
        self._transfers = 0
        self._device: dict[str, Any] = {"release": "0.81"}
        self._capture = Capture()
        self._listed: list[ModelCall] = []

    def answer(self, request: Json, data: bytes) -> Json:
        kind = request["kind"]
        if kind == "summary":
            return self._summary()
        if kind == "call":
            return self._ways(request["number"], request["way"])
        for number, record in enumerate(json.loads(data)):
            try:
                getattr(self, f"_add_{kind}")(record, request["name"])
            except (
                KeyError,
                TypeError,
                ValueError,
                AttributeError,
                IndexError,
                RecursionError,
            ) as error:
                cause = (
                    f"it lacks {error}"
                    if isinstance(error, KeyError)
                    else "a value has the wrong type"
                )
                return {"malformed": number, "cause": cause}
            except Malformed as error:
                return {"malformed": number, "cause": str(error)}
        return {}

    def _add(self, name: str, read: Callable[[], ModelCall], count: int = 1) -> None:
        function = traces.function_named(name)
        if TRANSFERS.fullmatch(function):
            self._transfers += count
            return
        try:
            if _SEVERAL_CHIPS.search(function):
                raise Skipped("it needs several chips")
            if not meanings.is_known(function) and function != "ttnn.cumsum":
                raise Skipped("tilecheck has no reference for it")
            call = steps.tidied(read())
        except Skipped as reason:
            self._skipped[name[:100], str(reason)] += count
            return
        key = _identity(call)
        self._calls.setdefault(key, replace(call, count=0)).count += count
        if len(self._calls) > _MOST_DISTINCT_CALLS:
            raise Malformed(
                f"there are more than the limit of {_MOST_DISTINCT_CALLS} distinct calls"
            )

    def _add_scopes(self, scopes: Iterable[Any]) -> None:
        for scope in scopes:
            self._add(scope.name, lambda scope=scope: self._capture.call_of(scope))  # type: ignore[misc]

    def _add_node(self, node: Json, _: str) -> None:
        self._add_scopes(self._capture.add_node(node))

    def _add_end(self, record: None, _: str) -> None:
        self._add_scopes(self._capture.finish())
        self._capture = Capture()

    def _add_arguments(self, record: Json, _: str) -> None:
        self._capture.add_arguments(record)

    def _add_python_call(self, record: Json, _: str) -> None:
        self._add(record["name"], lambda: traces.from_python(record["name"], record["arguments"]))

    def _add_operation(self, record: Json, _: str) -> None:
        self._add(record["operation_name"], lambda: traces.from_operation(record))

    def _add_device(self, record: Json, _: str) -> None:
        self._device["arch"] = record["arch"].lower()
        self._device["grid"] = [record["num_x_compute_cores"], record["num_y_compute_cores"]]

    def _add_configuration(self, record: Any, name: str) -> None:
        executions = traces.executions_of(record)
        if "blackhole" in json.dumps([each.get("machine_info") for each in executions]).lower():
            self._device["arch"] = "blackhole"
        count = sum(max(int(each.get("count", 1)), 1) for each in executions) or 1
        self._add(name, lambda: traces.from_configuration(name, record), count)

    def _summary(self) -> Json:
        self._listed = list(self._calls.values())
        latest: dict[str, list[int]] = {}
        calls = []
        for number, call in enumerate(self._listed):
            alike = latest.setdefault(_kind(call), [])
            calls.append(
                {
                    "function": call.function,
                    "count": call.count,
                    "source": call.source,
                    "remarks": call.remarks,
                    "earlier": alike[-_MOST_EARLIER:] if call.hit else [],
                }
            )
            if not call.hit:
                alike.append(number)
        skipped = [{"op": op, "reason": why, "count": n} for (op, why), n in self._skipped.items()]
        return {
            "calls": calls,
            "skipped": skipped,
            "transfers": self._transfers,
            "device": self._device,
        }

    def _ways(self, number: int, way: int) -> Json:
        """The steps of one way to say a call. An empty answer means that there is no other."""
        try:
            for count, found in enumerate(steps.ways_to_say(self._listed[number])):
                if count == way:
                    return {"steps": found}
        except Skipped as reason:
            return {"reason": str(reason)}
        except (KeyError, TypeError, ValueError, AttributeError, IndexError):
            return {"reason": "one of its arguments has the wrong type"}
        return {}
