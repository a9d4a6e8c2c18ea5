"""Answers the command's questions about a recorded call."""

import json

from tilecheck._declared.parts import Mistake
from tilecheck._model import resizing
from tilecheck._model.recorded import RecordedCall
from tilecheck._model.values import Skipped
from tilecheck._protocol import Json

#: What a step's own data can raise, as a case may hold anything.
_NONSENSE = (Skipped, Mistake, KeyError, TypeError, ValueError, AttributeError, IndexError)


def _answer(request: Json, data: bytes) -> tuple[Json, bytes]:
    call, types = RecordedCall(request["op"], request["arguments"]), request["tensors"]
    if request["request"] == "shapes":
        call.declared(len(types))
        if next(iter(call.overwritten()), None) != call.arguments.get("overwrites"):
            raise Skipped('"overwrites" must name the input that the call writes over')
        return {"shapes": call.result_shapes(types)}, b""
    if request["request"] == "extents":
        return {"extents": list(resizing.extents_of(call, types).items())}, b""
    if request["request"] == "resize":
        if "extent" in request:
            call, types = resizing.resized(call, types, *request["extent"])
        shapes = [each["shape"] for each in types]
        fitted = {"arguments": call.arguments, "shapes": shapes, "data": call.data(types)}
        return {}, json.dumps(fitted).encode()
    from tilecheck._declared.reference import ReferenceCall

    return ReferenceCall(call.declared(request["inputs"]), request, data).answer()


def answer(request: Json, data: bytes) -> tuple[Json, bytes]:
    try:
        return _answer(request, data)
    except _NONSENSE as error:
        is_clear = isinstance(error, Skipped | Mistake)
        return {"rejected": str(error) if is_clear else "an argument has the wrong type"}, b""
