"""Every op on PyTorch's CPU. Layouts and placements are accepted, and mean nothing here."""

from collections.abc import Mapping
from typing import Any

import torch

from tilecheck import _ops, _torch_helpers, _torch_source, _wire
from tilecheck._calls import Call, Symbols
from tilecheck._declared.op import DeclaredOp
from tilecheck._declared.running import run_declared
from tilecheck._protocol import Json, Refused, Tensor

#: For the dtypes that a declared op may give, and a case lacks.
_NEAREST_DTYPES = {"bool": "uint8", "float16": "float32", "float64": "float32"}


def _refusal(error: Exception) -> Exception:
    return Refused(f"{type(error).__name__}: {error}"[:300])


class Adapter:
    def __init__(self, declared: Mapping[str, DeclaredOp]) -> None:
        self._declared = declared
        self.reset()

    def describe(self) -> Json:
        return {
            "name": f"torch {torch.__version__}",
            "op_set": 3,
            # Indices are uint32.
            "dtypes": (*_torch_source.NATIVE_DTYPES, "uint32"),
            "declared_ops": list(self._declared),
        }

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
        if dtype in ("int16", "int64"):
            dtype = "uint32" if self._symbols.types[name]["dtype"] == "uint32" else "int32"
        return _wire.encode(values.detach(), _NEAREST_DTYPES.get(dtype, dtype))

    def _evaluate(self, call: Call) -> None:
        if op := self._declared.get(call.op):
            tensors = [self._variables[name] for name in call.operands("h")]
            results = run_declared(op, call, tensors, None, torch.Tensor, _refusal)
            results = results if op.reference else [_torch_helpers.joined(results)]
            self._variables |= {f"h{n}": x for n, x in zip(call.targets, results, strict=True)}
            return
        # oneDNN's gelu is wrong at the top of the range: inf gives NaN, and 3e38 gives inf.
        with torch.backends.mkldnn.flags(enabled=False):
            for each in call.each_result():
                expression = _ops.torch_expression(each)
                self._variables[f"h{each.target}"] = eval(expression, self._variables)
