"""Changes one extent of a recorded call, and whatever must change with it."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from tilecheck._model.recorded import RecordedCall
from tilecheck._model.values import Skipped, mapped
from tilecheck._protocol import Json

#: An image may come flattened, with its extents as these parameters.
_IMAGE = ("batch_size", "input_height", "input_h", "input_width", "input_w")
#: They repeat an extent.
_EXTENTS = ("in_channels", "out_channels", "channels", "shape", "slice_end")
_MOST_TRIES = 64

Axis = tuple[int, int]


def extents_of(call: RecordedCall, types: Sequence[Json]) -> dict[str, int]:
    """By names such as "t0.2" and "batch_size"."""
    parameters = call.parameters()
    image = {name: parameters[name] for name in _IMAGE if name in parameters}
    return image | {
        f"t{i}.{axis}": extent
        for i, each in enumerate(types)
        for axis, extent in enumerate(each["shape"])
        if not (image and i == 0 and axis < 3)
    }


def _with_parameters(call: RecordedCall, changes: Json) -> RecordedCall:
    args, kwargs = list(call.arguments.get("args", [])), dict(call.arguments.get("kwargs", {}))
    positional = [name for name in call.parameters() if name not in kwargs]
    for name, value in changes.items():
        owner: Any = kwargs if name in kwargs else args
        key = name if name in kwargs else positional.index(name) - len(positional) + len(args)
        owner[key] = {"shape": value} if isinstance(owner[key], dict) else value
    return RecordedCall(call.name, {**call.arguments, "args": args, "kwargs": kwargs})


def _sets_of_axes(shapes: list[list[int]], tensor: int, axis: int) -> Iterator[list[Axis]]:
    """Axes of the same extent that might be one dim, the likeliest first."""
    own = shapes[tensor]
    others = [
        (i, each)
        for i, shape in enumerate(shapes)
        for each, extent in enumerate(shape)
        if extent == own[axis] and i != tensor
    ]
    aligned = [(i, each) for i, each in others if len(shapes[i]) - each == len(own) - axis]
    if own[axis] == 1:
        yield [(tensor, axis), *((i, each) for i, each in aligned if shapes[i] == own)]
    yield [(tensor, axis), *aligned]
    for size in range(len(others) + 1):
        for chosen in itertools.combinations(others, size):
            yield [(tensor, axis), *chosen]


def _candidates(
    call: RecordedCall, shapes: list[list[int]], name: str, value: int
) -> Iterator[tuple[RecordedCall, list[list[int]]]]:
    parameters = call.parameters()
    if name in _IMAGE:
        sizes = [
            value if each == name else parameters[each] for each in _IMAGE if each in parameters
        ]
        front = [1, 1, math.prod(sizes)] if shapes[0][:2] == [1, 1] else sizes
        yield _with_parameters(call, {name: value}), [[*front, shapes[0][-1]], *shapes[1:]]
        return
    tensor, axis = map(int, name[1:].split("."))
    before = shapes[tensor][axis]
    repeats = {
        key: mapped(parameters[key], lambda each: value if each == before else each)
        for key in _EXTENTS
        if key in parameters
    }
    for axes in _sets_of_axes(shapes, tensor, axis):
        changed = [
            [value if (i, each) in axes else extent for each, extent in enumerate(shape)]
            for i, shape in enumerate(shapes)
        ]
        for keys in (*itertools.combinations(repeats, 1), (), tuple(repeats)):
            yield _with_parameters(call, {key: repeats[key] for key in keys}), changed


def resized(
    call: RecordedCall, types: Sequence[Json], name: str, value: int
) -> tuple[RecordedCall, list[Json]]:
    """Raises Skipped if no such call makes sense."""
    candidates = _candidates(call, [list(each["shape"]) for each in types], name, value)
    for changed, shapes in itertools.islice(candidates, _MOST_TRIES):
        new_types: list[Json] = [
            {**each, "shape": shape} for each, shape in zip(types, shapes, strict=True)
        ]
        try:
            changed.result_shapes(new_types)
        except Skipped:
            continue
        return changed, new_types
    raise Skipped(f"nothing fits {value} for {name}")
