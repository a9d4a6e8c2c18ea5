"""TT-NN on tilecheck's own chip, which runs its kernels under the sanitizer."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import ttnn

from tilecheck import _chip, _ttnn_backend, _wire
from tilecheck._declared.op import DeclaredOp
from tilecheck._protocol import Answer, Json, Tensor, UnknownTensor
from tilecheck._ttnn_errors import telling_errors_apart

_ARITHMETIC = "it comes of a compute kernel's arithmetic, which `metal` does not work out"
_SECONDS_OF_A_BUILD = 0.25


class Adapter(_ttnn_backend.Adapter):
    def __init__(self, declared: Mapping[str, DeclaredOp], device: Any = None) -> None:
        self.schedule = 0
        self._lines: list[Json] = []
        self._edges: set[int] = set()
        #: Results that are not known, whatever their bytes' marks say.
        self._unknown: set[str] = set()
        self._doubts = False
        self._chip_events = _chip.Events()
        super().__init__(declared, device)
        self._chip_events.open()

    def close(self) -> None:
        self._chip_events.close()
        super().close()

    def describe(self) -> Json:
        own = {"name": "metal", "previews": True, "setup_errors": ["tilecheck's chip"]}
        return {**super().describe(), **own}

    def _tools(self) -> list[str]:
        return [
            "TT-NN's kernels, built by Clang, on tilecheck's model of the chip and not on silicon"
        ]

    def reset(self) -> None:
        super().reset()
        self._unknown.clear()
        self._take_events()

    def run(self, step: Json, result: Json | None, data: bytes) -> Json | None:
        _chip.set_seed(self.schedule)
        self._doubts = False
        compiled_before = _ttnn_backend.compiler_seconds()
        reply = dict(super().run(step, result, data) or {})
        # Kernels are built and run only when the host waits for them.
        with telling_errors_apart():
            ttnn.synchronize_device(self._device)
        reply["compile_seconds"] = _ttnn_backend.compiler_seconds() - compiled_before
        events = self._events()
        is_faithful = all(event.get("is_faithful", True) for event in events)
        # An op that reads values back and uploads what it makes of them would launder them.
        has_read_unknown = _chip.UNKNOWN in _chip.take_marks_read()
        names = step.get("out", step.get("into", []))
        for name in [names] if isinstance(names, str) else names:
            if (
                self._doubts
                or has_read_unknown
                or not is_faithful
                or self._unknown & {*step.get("in", [])}
            ):
                self._unknown.add(name)
            else:
                self._unknown.discard(name)
        return reply | self._take_coverage()

    def preview(self, step: Json, result: Json | None, data: bytes) -> Json:
        _chip.set_previewing(True)
        try:
            super().run(step, result, data)
            with telling_errors_apart():
                ttnn.synchronize_device(self._device)
        finally:
            _chip.set_previewing(False)
        _chip.take_marks_read()
        events = self._chip_events.take()
        return {
            "coverage": [trait for event in events for trait in event.get("traits", [])],
            "compile_seconds": _SECONDS_OF_A_BUILD * sum(e.get("unbuilt", 0) for e in events),
        }

    def fetch(self, name: str) -> Tensor:
        self._doubts = name in self._unknown
        tensor = super().fetch(name)
        if not self._doubts:
            return tensor
        return UnknownTensor(tensor.shape, tensor.dtype, tensor.data, _ARITHMETIC)

    def _download(self, tensor: ttnn.Tensor) -> torch.Tensor:
        """Garbage in the padding is no fault. It is in an element if altering it changes one."""
        values = super()._download(tensor)
        for mark in _chip.take_marks_read():
            if self._doubts:
                break
            _chip.alter(mark)
            altered = super()._download(tensor)
            _chip.alter(0)
            changed = _wire.changed_elements(values, altered)
            if not len(changed):
                continue
            if mark == _chip.UNKNOWN:
                self._doubts = True
            else:
                self._blame(
                    mark, f"{len(changed)} of {values.numel()} elements", changed[0].tolist()
                )
        _chip.take_marks_read()
        return values

    def _blame(self, mark: int, count: str, first: list[int]) -> None:
        if mark >= _chip.FIRST_ORIGIN:
            _chip.blame(mark)
            self._events()
        message = f"no kernel has written {count} of the result, and the first is at {first}"
        finding = {"kind": "uninitialised", "detail": "result", "message": message}
        raise Answer({"finding": finding, **self._take_coverage()})

    def _events(self) -> list[Json]:
        """Raises the answer for the first finding, or kernel that could not be checked."""
        events = self._take_events()
        for event in events:
            for finding in event.get("findings", []):
                raise Answer({"finding": finding, **self._take_coverage()})
            for kernel in event.get("unchecked", []):
                raise Answer(
                    {"error": f"unchecked {Path(kernel['source']).name}: {kernel['reason']}"}
                )
        return events

    def _take_events(self) -> list[Json]:
        events = self._chip_events.take()
        for event in events:
            self._lines += event.get("lines", [])
            self._edges.update(event.get("edges", []))
        return events

    def _take_coverage(self) -> dict[str, Any]:
        lines, self._lines = self._lines, []
        edges, self._edges = self._edges, set()
        return {"kernel_lines": lines, "coverage": sorted(edges)} if lines else {}
