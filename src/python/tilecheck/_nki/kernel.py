"""Traces one kernel from start to finish."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tilecheck._nki.arguments import Argument, TensorSpec, parameter_names, split
from tilecheck._nki.case import CaseWriter, Json, statements
from tilecheck._nki.errors import Invalid, Source, definition_of, not_modelled
from tilecheck._nki.expression import Shape
from tilecheck._nki.index import Unroll
from tilecheck._nki.launch import on_grid
from tilecheck._nki.loader import Importer, split_spec
from tilecheck._nki.reference import default_tolerance
from tilecheck._nki.tensor import Tensor, view_of
from tilecheck._nki.trace import Trace, recording
from tilecheck._nki.view import Buffer, View, whole


class Output(NamedTuple):
    buffer: str
    shape: Shape
    # The last line that writes to it.
    source: Source


@dataclass
class Traced:
    case: Json
    # The buffer of each argument that is a tensor, by position.
    inputs: dict[int, str]
    outputs: list[Output]
    notes: list[str]
    tolerance: float


def trace_kernel(
    importer: Importer, spec: str, arguments: Sequence[Argument], grid: Shape, arch: str | None
) -> Traced:
    unrolled: set[Source] = set()
    while True:
        try:
            return _attempt(importer, spec, arguments, grid, Trace(arch, unrolled))
        except Unroll as request:
            if request.source is None or request.source in unrolled:
                raise not_modelled("this use of a loop's variable") from None
            unrolled.add(request.source)
            importer.forget()


def _attempt(
    importer: Importer, spec: str, arguments: Sequence[Argument], grid: Shape, trace: Trace
) -> Traced:
    file, function = importer.function(spec)
    start = definition_of(function) or Source(file, 1)
    if len(dialects := importer.dialects()) == 1:
        trace.speak(dialects[0])
    names = parameter_names(function, arguments)
    values = [_given(trace, a.value, name, start) for a, name in zip(arguments, names, strict=True)]
    given, named = split(arguments, values)
    with recording(trace):
        returned = (on_grid(function, grid) if grid else function)(*given, **named)
    if trace.failure:
        raise trace.failure
    inputs = {at: view_of(v).buffer for at, v in enumerate(values) if isinstance(v, Tensor)}
    return _finish(trace, file, split_spec(spec)[1], inputs, _returned(returned, start), start)


def _given(trace: Trace, value: object, name: str, source: Source) -> object:
    if not isinstance(value, TensorSpec):
        return value
    view = trace.declare(value.shape, value.dtype, "hbm", name)
    view.buffer.name, view.buffer.source, view.buffer.keys["data"] = name, source, value.data
    view.buffer.is_shared = True
    return Tensor(view)


def _returned(value: Any, source: Source) -> list[View]:
    if value is None:
        return []
    if isinstance(value, list | tuple):
        return [view for item in value for view in _returned(item, source)]
    if not isinstance(value, Tensor) or view_of(value).on_chip:
        raise Invalid(f"a kernel returns tensors in HBM, and this one returns {value!r}", source)
    view = view_of(value)
    if not view.is_whole:
        stop = not_modelled("returning part of a tensor, or its elements in another order")
        stop.source = source
        raise stop
    if any(loop.spelling != "the launch grid" for loop in view.buffer.nest):
        raise Invalid("an output cannot be declared in a loop", view.buffer.source)
    return [view]


def _finish(
    trace: Trace, file: str, name: str, inputs: dict[int, Buffer], views: list[View], start: Source
) -> Traced:
    """The outputs are what the kernel returns, and then the other arguments that it writes to."""
    written = {statement.dst.buffer: statement.source for statement in statements(trace.top)}
    returned = {view.buffer for view in views}
    views += [whole(b) for b in inputs.values() if b in written and b not in returned]
    if not views:
        raise Invalid(f"{name} returns no tensor and writes to no argument", start)
    for view in views:
        view.buffer.nest, view.buffer.keys["output"] = (), True
    writer = CaseWriter(trace, file)
    outputs = [Output(writer.names[v.buffer], v.shape, written.get(v.buffer, start)) for v in views]
    names = {position: writer.names[buffer] for position, buffer in inputs.items()}
    tolerance = default_tolerance(list(statements(trace.top)))
    return Traced(writer.case(name), names, outputs, list(trace.notes), tolerance)
