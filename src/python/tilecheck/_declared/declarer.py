"""The Python side of declared ops. The other end is src/backend/declarer.cpp."""

import json
import sys
from collections.abc import Mapping

from tilecheck import _catalogue, _ttnn_release
from tilecheck._declared import loading, rows
from tilecheck._declared.op import DeclaredOp
from tilecheck._declared.parts import Mistake
from tilecheck._model import recorded, requests
from tilecheck._model.importer import Importer
from tilecheck._protocol import Json, Refused


def _as_bytes(content: Json) -> tuple[Json, bytes]:
    """For what may be too long for a line."""
    return {}, json.dumps(content).encode()


class Declarer:
    def __init__(self, ops: Mapping[str, DeclaredOp] | None = None) -> None:
        """Without `ops`, it runs the files that it is asked to."""
        self._ops = None if ops is None else dict(ops)
        self._importer = Importer()
        #: The last one, with its traceback.
        self.mistake: Mistake | None = None

    def answer(self, request: Json, data: bytes) -> tuple[Json, bytes]:
        try:
            head, values = self._answer(request, data)
        except Mistake as mistake:
            self.mistake = mistake
            head, values = {"mistake": str(mistake)}, b""
        except ImportError as error:
            advice = "Install what is missing, or name another interpreter with --python."
            head, values = {"error": f"{sys.executable}: {error}\n{advice}"}, b""
        return {**head, "bytes": len(values)}, values

    def _answer(self, request: Json, data: bytes) -> tuple[Json, bytes]:
        if request["request"] == "load":
            if self._ops is None:
                self._ops = loading.load(request["files"])
                self._ops |= _catalogue.ops() if request["catalogue"] else {}
            _, listed = _as_bytes({"ops": [rows.row_of(op) for op in self._ops.values()]})
            return {"uses_ttnn": "ttnn" in sys.modules}, listed
        if request["request"] == "import":
            return _as_bytes(self._importer.answer(request, data))
        if request.get("op", "").endswith(recorded.SUFFIX):
            return requests.answer(request, data)
        assert self._ops is not None
        if request["request"] == "survey":
            return _as_bytes(_catalogue.survey())
        if request["request"] == "arithmetic":
            is_ttnn = request["target"] == "ttnn"
            return _as_bytes({"arithmetic": _ttnn_release.arithmetic() if is_ttnn else "float32"})
        if request["request"] == "export":
            from tilecheck._declared.export import pytest_source

            try:
                source = pytest_source(json.loads(request["brief"]), request["target"], self._ops)
            except Refused as refusal:
                return _as_bytes({"cannot": str(refusal)})
            return _as_bytes({"source": source})
        from tilecheck._declared.reference import ReferenceCall

        return ReferenceCall(self._ops[request["op"]], request, data).answer()
