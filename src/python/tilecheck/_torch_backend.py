"""Every op on PyTorch's CPU. Layouts and placements are accepted, and mean nothing here."""

from typing import Any

import torch

from tilecheck import _ops, _torch_source, _wire
from tilecheck._calls import Call, Symbols
from tilecheck._protocol import Json, Tensor


class Adapter:
    def __init__(self) -> None:
        # Cases are small, and --jobs starts more processes.
        torch.set_num_threads(1)
        # oneDNN's gelu is wrong at the top of the range: inf gives NaN, and 3e38 gives inf.
        torch.backends.mkldnn.enabled = False  # type: ignore[assignment, attr-defined, unused-ignore]
        self.reset()

    def describe(self) -> Json:
        # Indices are uint32.
        dtypes = (*_torch_source.NATIVE_DTYPES, "uint32")
        return {"name": f"torch {torch.__version__}", "op_set": 2, "dtypes": dtypes}

    def reset(self) -> None:
        self._symbols = Symbols()
        self._variables: dict[str, Any] = {"torch": torch}
        self._traces: dict[str, list[Call]] = {}
        self._capture: list[Call] | None = None

    def run(self, step: Json, result: Json | None, data: bytes) -> None:
        call = self._symbols.call(step, result)
        if call.op in ("input", "write"):
            self._variables[f"h{call.target}"] = _wire.decode(data, call.result)
        elif call.op == "begin_trace":
            self._capture = self._traces[step["trace"]] = []
        elif call.op == "end_trace":
            self._capture = None
        elif call.op == "execute_trace":
            for captured in self._traces[step["trace"]]:
                self._evaluate(captured)
        elif result is not None and self._capture is not None:
            self._capture.append(call)
        elif result is not None:
            self._evaluate(call)

    def fetch(self, name: str) -> Tensor:
        values = self._variables[f"h{self._symbols.number(name)}"]
        dtype = str(values.dtype).removeprefix("torch.")
        return _wire.encode(values, "uint32" if dtype == "int64" else dtype)

    def _evaluate(self, call: Call) -> None:
        for each in call.each_result():
            self._variables[f"h{each.target}"] = eval(_ops.torch_expression(each), self._variables)
