"""The calls in a graph capture, whose nodes come one by one."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from tilecheck._model import inferred, meanings, traces
from tilecheck._model.inferred import Launch
from tilecheck._model.printed import parse
from tilecheck._model.values import HIDDEN, ModelCall, Operand, Skipped, value_of
from tilecheck._protocol import Json


@dataclass(eq=False)
class Scope:
    """A function, and all that it called."""

    name: str
    node: Json
    #: Python's arguments, if the capture came with those.
    arguments: Json | None = None
    children: list["Scope"] = field(default_factory=list)
    #: The numbers of its results' nodes.
    results: list[int] = field(default_factory=list)
    #: A function that raised has no end in the capture, and later calls seem to be its children.
    has_ended: bool = False

    @property
    def is_ttnn(self) -> bool:
        return self.name.startswith(("ttnn.", "ttnn::")) and "::prim::" not in self.name

    def descendants(self) -> Iterator["Scope"]:
        for child in self.children:
            yield child
            yield from child.descendants()


class Capture:
    def __init__(self) -> None:
        self._arguments: dict[str, deque[Json]] = defaultdict(deque)
        self._texts: dict[str, str] = {}
        self._open: list[Scope] = []
        self._ended: Scope | None = None
        #: Of the outermost function only, or they would fill the memory.
        self._tensors: dict[int, Json] = {}

    def add_arguments(self, record: Json) -> None:
        """These come before the nodes. Most texts differ only in a tensor's number."""
        numbers: dict[str, str] = {}
        arguments = {
            key: inferred.renumbered(str(text), numbers)
            for key, text in record["arguments"].items()
        }
        shared = {key: self._texts.setdefault(text, text) for key, text in arguments.items()}
        self._arguments[record["name"]].append(shared)

    def add_node(self, node: Json) -> Iterator[Scope]:
        """Gives the calls that are complete. Use each before the next node is added."""
        kind = node["node_type"]
        if kind in ("function_start", "capture_end") and not self._open:
            yield from self.finish()
        if kind == "tensor":
            self._tensors[node["counter"]] = node["params"]
        elif kind == "function_start":
            name = node["params"]["name"]
            waiting = self._arguments.get(name)
            scope = Scope(name, node, waiting.popleft() if waiting else None)
            if self._open:
                self._open[-1].children.append(scope)
            self._open.append(scope)
        elif kind == "function_end" and self._open:
            name = (node.get("params") or {}).get("name")
            scope = next((it for it in reversed(self._open) if it.name == name), self._open[-1])
            del self._open[self._open.index(scope) :]
            scope.results, scope.has_ended = list(node["connections"]), True
            self._ended = None if self._open else scope

    def finish(self) -> Iterator[Scope]:
        if outermost := self._open[0] if self._open else self._ended:
            yield from self._outermost_known(outermost)
        self._ended = None
        self._tensors.clear()

    def _outermost_known(self, scope: Scope) -> Iterator[Scope]:
        if not scope.has_ended:
            yield from [scope] * scope.is_ttnn
            for child in scope.children:
                if child.is_ttnn or not child.has_ended:
                    yield from self._outermost_known(child)
            return
        has_parts = any(each.is_ttnn for each in scope.descendants())
        is_whole = not has_parts or meanings.is_known(traces.function_named(scope.name))
        if (scope.is_ttnn and is_whole) or "program_cache_hit" in scope.node["params"]:
            yield scope
        else:
            for child in scope.children:
                yield from self._outermost_known(child)

    def _operands(self, numbers: list[int]) -> list[Operand]:
        nodes = [self._tensors[number] for number in numbers if number in self._tensors]
        return [value_of({**node, "type": "ttnn.Tensor"}) for node in nodes if "layout" in node]

    def _launch(self, scope: Scope) -> Launch:
        texts = scope.node.get("arguments") or [""]
        inputs, results = (
            self._operands(scope.node.get("input_tensors") or []),
            self._operands(scope.results),
        )
        return Launch(scope.name, parse(texts[0]), inputs, results)

    def call_of(self, scope: Scope) -> ModelCall:
        """Raises Skipped."""
        if not scope.has_ended:
            raise Skipped("it did not return")
        programs = [
            each for each in scope.descendants() if "program_cache_hit" in each.node["params"]
        ]
        if scope.arguments is not None:
            call = traces.from_python(scope.name, scope.arguments)
            for key in ("compute_kernel_config", "compute_config"):
                if call.kwargs.get(key) == HIDDEN:
                    call.kwargs[key] = inferred.compute_config(list(map(self._launch, programs)))
        elif scope.node.get("arguments") and scope.is_ttnn:
            call = traces.from_cpp(scope.name, scope.node["arguments"])
        else:
            parts = [
                each
                for each in scope.descendants()
                if each in programs or each.name == "Tensor::reshape"
            ]
            call = inferred.call_of(
                traces.function_named(scope.name), list(map(self._launch, parts))
            )
        hits: list[Any] = [each.node["params"]["program_cache_hit"] for each in programs]
        call.hit = all(hit in (True, "true") for hit in hits) if hits else None
        return call
