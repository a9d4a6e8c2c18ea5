"""Traces one kernel from start to finish."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tilecheck._nki.allowance import Arithmetic, arithmetic_of
from tilecheck._nki.arguments import Argument, TensorSpec, parameter_names, resolved, split
from tilecheck._nki.case import CaseWriter, Json, statements
from tilecheck._nki.chips import Chip
from tilecheck._nki.dtypes import DType
from tilecheck._nki.errors import Invalid, Source, definition_of, not_modelled
from tilecheck._nki.expression import Shape
from tilecheck._nki.index import Unroll
from tilecheck._nki.launch import on_grid
from tilecheck._nki.loader import Importer, split_spec
from tilecheck._nki.tensor import Tensor, view_of
from tilecheck._nki.trace import Trace, chip_at_import, recording
from tilecheck._nki.view import Buffer, View, whole


class Call(NamedTuple):
    #: FILE.py:FUNCTION
    kernel: str
    arguments: Sequence[Argument]
    grid: Shape
    chip: Chip | None


class Output(NamedTuple):
    buffer: str
    shape: Shape
    dtype: DType
    # The last line that writes to it.
    source: Source


@dataclass
class Traced:
    case: Json
    arguments: list[Argument]
    # The buffer of each argument that is a tensor, by position.
    inputs: dict[int, str]
    outputs: list[Output]
    notes: list[str]
    arithmetic: Arithmetic


class InKernel(BaseException):
    """Its cause was raised while the kernel ran, so other arguments may fare better."""


#: Runs a case, and gives what it leaves in the buffer of this name.
Probe = Callable[[Json, str], int | None]


def trace_kernel(importer: Importer, call: Call, probe: Probe) -> Traced:
    def value_of(trace: Trace, register: Buffer) -> int | None:
        register.keys["output"] = True
        writer = CaseWriter(trace, split_spec(call.kernel)[0])
        case = writer.case("so_far")
        del register.keys["output"]
        return probe(case, writer.names[register])

    chip_at_import[0] = call.chip
    unrolled: set[Source] = set()
    while True:
        try:
            return _attempt(importer, call, Trace(call.chip, unrolled, value_of))
        except Unroll as request:
            if request.source is None or request.source in unrolled:
                raise not_modelled("this use of a loop's variable") from None
            unrolled.add(request.source)
            importer.forget()


def _attempt(importer: Importer, call: Call, trace: Trace) -> Traced:
    file, function = importer.function(call.kernel)
    start = definition_of(function) or Source(file, 1)
    if len(dialects := importer.dialects()) == 1:
        trace.speak(dialects[0])
    arguments = [resolved(each, importer.namespaces(file)) for each in call.arguments]
    names = parameter_names(function, arguments)
    values = [_given(trace, a.value, name, start) for a, name in zip(arguments, names, strict=True)]
    given, named = split([each.keyword for each in arguments], values)
    try:
        with recording(trace):
            returned = (on_grid(function, call.grid) if call.grid else function)(*given, **named)
    except Unroll:
        raise
    except BaseException as error:
        raise InKernel from error
    if trace.failure:
        raise trace.failure
    inputs = {at: view_of(v).buffer for at, v in enumerate(values) if isinstance(v, Tensor)}
    name = split_spec(call.kernel)[1]
    outputs = _outputs(trace, name, list(inputs.values()), _returned(returned, start), start)
    writer = CaseWriter(trace, file)
    return Traced(
        writer.case(name),
        arguments,
        {position: writer.names[buffer] for position, buffer in inputs.items()},
        [Output(writer.names[v.buffer], v.shape, v.dtype, source) for v, source in outputs],
        list(trace.notes),
        arithmetic_of(list(statements(trace.top))),
    )


def _given(trace: Trace, value: object, name: str, source: Source) -> object:
    if not isinstance(value, TensorSpec):
        return value
    view = trace.declare(value.shape, value.dtype, "hbm", name)
    view.buffer.name, view.buffer.source, view.buffer.keys["data"] = name, source, value.data
    view.buffer.is_shared = True
    return Tensor(view.viewed(value.packed_as) if value.packed_as else view)


def _returned(value: Any, source: Source) -> list[View]:
    if value is None:
        return []
    if isinstance(value, list | tuple):
        return [view for item in value for view in _returned(item, source)]
    if not isinstance(value, Tensor) or view_of(value).on_chip:
        raise Invalid(f"a kernel returns tensors in HBM, and this one returns {value!r}", source)
    view = view_of(value)
    if not view.is_whole or view.dtype.stored_as != view.buffer.dtype.stored_as:
        stop = not_modelled("returning part of a tensor, or it in another order or dtype")
        stop.source = source
        raise stop
    if any(loop.spelling != "the launch grid" for loop in view.buffer.nest):
        raise Invalid("an output cannot be declared in a loop", view.buffer.source)
    return [view]


def _outputs(
    trace: Trace, name: str, inputs: list[Buffer], views: list[View], start: Source
) -> list[tuple[View, Source]]:
    """What the kernel returns, and then the other arguments that it writes to."""
    written = {statement.dst.buffer: statement.source for statement in statements(trace.top)}
    scattered = {it.dst.buffer for it in statements(trace.top) if it.op == "scatter"}
    returned = {view.buffer for view in views}
    views += [whole(buffer) for buffer in inputs if buffer in written and buffer not in returned]
    if not views:
        raise Invalid(f"{name} returns no tensor and writes to no argument", start)
    for buffer in (view.buffer for view in views):
        buffer.nest, buffer.keys["output"] = (), True
        if trace.depends_on_data or buffer in scattered:
            buffer.keys["partial"] = True
        if trace.dialect == "current" and not buffer.is_shared and "data" not in buffer.keys:
            message = "a kernel's output must be in nl.shared_hbm"
            trace.remark("tile_limit", "private_output", message, at=buffer.source)
    return [(view, written.get(view.buffer, start)) for view in views]
