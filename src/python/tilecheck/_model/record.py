"""Records the TT-NN calls of a running model."""

import json
import os
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO
from unittest import mock

from tilecheck._command import find_command
from tilecheck._model import meanings, traces
from tilecheck._users_code import is_library

_COMPUTE_SETTINGS = (
    *("math_fidelity", "math_approx_mode", "fp32_dest_acc_en"),
    *("packer_l1_acc", "dst_full_sync_en"),
)


def _described(value: Any) -> Any:
    """As TT-NN's own tracer writes it. No tensor's values are read."""
    import ttnn

    if isinstance(value, ttnn.Tensor):
        return {
            "type": "ttnn.Tensor",
            "shape": list(value.shape),
            "tile": list(value.tile.tile_shape) if value.layout == ttnn.TILE_LAYOUT else None,
            "tensor_id": id(value),
            **{key: str(getattr(value, key)) for key in ("dtype", "layout")},
            **{key: str(getattr(value, key)()) for key in ("storage_type", "memory_config")},
        }
    if isinstance(value, list | tuple):
        return [_described(item) for item in value]
    if hasattr(value, "fp32_dest_acc_en"):
        return {key: str(getattr(value, key)) for key in _COMPUTE_SETTINGS}
    if value is None or isinstance(value, int):
        return value
    return "<values>" if hasattr(value, "ndim") and value.ndim > 0 else str(value)


def _cached_programs(arguments: list[Any]) -> int:
    import ttnn

    tensors = (
        x for each in arguments for x in (each if isinstance(each, list | tuple) else [each])
    )
    devices = (x.device() for x in tensors if isinstance(x, ttnn.Tensor) and x.is_allocated())
    return next((int(each.num_program_cache_entries()) for each in devices if each is not None), 0)


class _Recorder:
    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._is_in_a_call = False
        self._device: dict[str, Any] | None = None
        self._calls = 0

    def watching(self, call: Callable[..., Any]) -> Callable[..., Any]:
        def watched(op: Any, /, *args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            if self._is_in_a_call:
                return call(op, *args, **kwargs)
            return self._record(
                lambda: call(op, *args, **kwargs), op.python_fully_qualified_name, args, kwargs
            )

        return watched

    def _record(self, call: Callable[[], Any], name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        frames = (
            f
            for f in reversed(traceback.extract_stack(limit=30))
            if not is_library(f.filename) and "/ttnn/" not in f.filename
        )
        entry: dict[str, Any] = {
            "operation_name": name,
            "args": [{"position": i, "value": _described(each)} for i, each in enumerate(args)],
            "kwargs": {key: _described(each) for key, each in kwargs.items()},
            "source": next((f"{Path(f.filename).name}:{f.lineno}" for f in frames), ""),
        }
        arguments = [*args, *kwargs.values()]
        self._note_device(arguments)
        programs, calls = _cached_programs(arguments), self._calls
        # A function that we do not know may be made of calls that we do.
        self._is_in_a_call = meanings.is_known(traces.function_named(name))
        try:
            result = call()
            entry["program_cache_hit"] = 0 < programs == _cached_programs([*arguments, result])
            return result
        finally:
            # A call that has raised is just the one that its user wants to replay.
            self._is_in_a_call = False
            if self._calls == calls:
                self._file.write("," * bool(self._calls) + json.dumps(entry) + "\n")
                self._calls += 1

    def _note_device(self, arguments: list[Any]) -> None:
        import ttnn

        for each in arguments if self._device is None else []:
            if isinstance(each, ttnn.Tensor) and (device := each.device()) is not None:
                grid = device.compute_with_storage_grid_size()
                self._device = {
                    "arch": device.arch().name,
                    "num_x_compute_cores": grid.x,
                    "num_y_compute_cores": grid.y,
                }

    def devices(self) -> list[dict[str, Any]]:
        return [self._device] if self._device else []


@contextmanager
def record(folder: str | os.PathLike[str]) -> Iterator[None]:
    """Writes a case into the folder for each distinct TT-NN call that is made within the block.

        with tilecheck.record("calls"):
            model(tokens)

    It does so even if the block raises. No tensor's values are kept.
    """
    import ttnn

    command = [find_command(), "import", "--python", sys.executable, f"--out={os.fspath(folder)}"]
    if os.path.exists(folder) and not os.path.isdir(folder):
        raise NotADirectoryError(f"{folder} is not a folder")
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".json", delete=False) as file:
        file.write('{"calls": [\n')
        recorder = _Recorder(file)  # type: ignore[arg-type]
        try:
            with ExitStack() as patches:
                for kind in (ttnn.decorators.FastOperation, ttnn.decorators.Operation):
                    patches.enter_context(
                        mock.patch.object(kind, "__call__", recorder.watching(kind.__call__))
                    )
                yield
        finally:
            file.write(f'], "devices": {json.dumps(recorder.devices())}}}')
            file.flush()
            done = subprocess.run(
                [*command, file.name], text=True, capture_output=True, check=False
            )
            print(done.stdout, end="", file=sys.stderr)
            if done.returncode == 0:
                os.unlink(file.name)
            else:
                kept = f"the recording is kept for `tilecheck import`: {file.name}"
                print(done.stderr + kept, file=sys.stderr)
        if done.returncode != 0:
            raise RuntimeError(done.stderr.strip())
