"""Writes a finished trace in the form of docs/loop-kernels.md."""

import os
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

from tilecheck._nki.errors import Source
from tilecheck._nki.index import Index, Variable
from tilecheck._nki.trace import Alternatives, Call, Item, Loop, Statement, Trace, Value, views_in
from tilecheck._nki.view import Buffer, View

Json = dict[str, Any]


@cache
def shown_path(file: str) -> str:
    relative = os.path.relpath(file)
    return os.path.abspath(file) if relative.startswith("..") else relative


def _settled(body: list[Item]) -> Iterator[Statement | Loop]:
    for item in body:
        if isinstance(item, Alternatives):
            yield from _settled(item.chosen())
        else:
            yield item


def statements(body: list[Item]) -> Iterator[Statement]:
    for item in _settled(body):
        if isinstance(item, Loop):
            yield from statements(item.body)
        else:
            yield item


class CaseWriter:
    def __init__(self, trace: Trace, file: str) -> None:
        self._trace = trace
        names = trace.names.copy()
        self._file = shown_path(file)
        used = {view.buffer for s in statements(trace.top) for view in views_in(s.dst, *s.src)}
        self.buffers = [
            buffer
            for buffer in trace.buffers
            if buffer in used
            or buffer.keys.get("output")
            or (buffer.name and "data" in buffer.keys)
        ]
        # The user's own names go first, so that they stay as they are.
        ordered = sorted(self.buffers, key=lambda buffer: not buffer.name)
        self.names = {
            buffer: names.unique(buffer.name or buffer.hint, buffer.source) for buffer in ordered
        }
        self._declared: dict[Variable | None, list[Json]] = defaultdict(list)
        for buffer in self.buffers:
            self._declared[buffer.nest[-1] if buffer.nest else None].append(self._buffer(buffer))

    def case(self, name: str) -> Json:
        kernel: Json = {
            "name": name if name.isascii() and name[0].isalpha() and len(name) < 80 else "kernel",
            "file": self._file,
            "dialect": self._trace.dialect or "legacy",
            "buffers": self._declared[None],
            "body": self._body(self._trace.top),
        }
        if remarks := self._trace.remarks.values():
            kernel["remarks"] = [
                {"kind": kind, "detail": detail, "message": message, "warning": is_warning}
                | self._place(source)
                for kind, detail, message, is_warning, source in remarks
            ]
        return {"version": 1, "device": {"arch": self._trace.chip.arch}, "kernel": kernel}

    def _place(self, source: Source) -> Json:
        file = shown_path(source.file)
        return {"line": source.line} | ({} if file == self._file else {"file": file})

    def _buffer(self, buffer: Buffer) -> Json:
        if buffer.objection:
            raise buffer.objection
        return {
            "name": self.names[buffer],
            "space": buffer.space,
            "shape": buffer.shape,
            "dtype": buffer.dtype.stored_as,
            **({"partition_dim": buffer.partition_dim} if buffer.partition_dim else {}),
            **buffer.keys,
            **self._place(buffer.source),
        }

    def _body(self, body: list[Item]) -> list[Json]:
        return [
            self._loop(item) if isinstance(item, Loop) else self._statement(item)
            for item in _settled(body)
        ]

    def _loop(self, loop: Loop) -> Json:
        return {
            "loop": loop.variable.name,
            "kind": loop.kind,
            "extent": loop.variable.extent,
            "buffers": self._declared[loop.variable],
            "body": self._body(loop.body),
            **self._place(loop.variable.source),
        }

    def _statement(self, statement: Statement) -> Json:
        mask = [condition.as_condition() for condition in statement.mask]
        return {
            "op": statement.op,
            "grid": statement.dst.shape,
            "dst": self._text(statement.dst),
            "src": [self._text(value) for value in statement.src],
            **({"mask": mask} if mask else {}),
            **statement.keys,
            **self._place(statement.source),
        }

    def _text(self, value: Value) -> str:
        if isinstance(value, Call):
            return f"{value.function}({', '.join(map(self._text, value.arguments))})"
        if isinstance(value, Index):
            return f"index({value})"
        if not isinstance(value, View):
            return repr(value)
        name = self.names[value.buffer]
        if value.dtype.stored_as != value.buffer.dtype.stored_as:
            name += f".view({value.dtype.stored_as})"
        if value.dims != value.buffer.shape:
            name += f".reshape({', '.join(map(str, value.dims))})"
        return f"{name}[{', '.join(map(str, value.indices))}]"
