"""TT-NN through its public API, on device 0."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import ttnn

from tilecheck import _catalogue, _torch_helpers, _ttnn_helpers, _ttnn_release, _ttnn_source, _wire
from tilecheck._calls import QUEUEING, Call, Symbols
from tilecheck._declared.op import DeclaredOp
from tilecheck._declared.running import run_declared
from tilecheck._model.recorded import op_of_step
from tilecheck._protocol import Json, Refused, SetupError, Tensor
from tilecheck._ttnn_errors import SIMULATOR_GAPS, outcome_of, reason_of, telling_errors_apart
from tilecheck._ttnn_sizes import place_of, sizes_of

_TRACE_BYTES = 16 << 20
#: Pooling ops, such as bilinear upsample, keep their tables there.
_L1_SMALL_BYTES = 16 << 10
_MOST_ZEROED_BYTES = 64 << 10


def compiler_seconds() -> float:
    """The only processes that TT-NN starts are its compiler's."""
    times = os.times()
    return times.children_user + times.children_system


class Adapter:
    def __init__(self, declared: Mapping[str, DeclaredOp], device: Any = None) -> None:
        """A `device` that is given stays its owner's, and is used with one queue."""
        self._declared = declared
        self._owns_device = device is None
        # Without it, older releases compile every kernel again after each restart.
        if hasattr(ttnn.device, "EnablePersistentKernelCache"):
            ttnn.device.EnablePersistentKernelCache()
        self._has_queues = device is None and "TT_METAL_SLOW_DISPATCH_MODE" not in os.environ
        queues = {"num_command_queues": 2, "trace_region_size": _TRACE_BYTES}
        try:
            self._device = device or ttnn.CreateDevice(
                0, l1_small_size=_L1_SMALL_BYTES, **(queues if self._has_queues else {})
            )
        except (RuntimeError, IndexError) as error:
            raise SetupError(f"TT-NN cannot open device 0: {reason_of(error)}") from error
        self._is_old = _ttnn_release.is_old_release()
        self._variables: dict[str, Any] = {}
        self._capture: Json | None = None
        self.reset()

    def describe(self) -> Json:
        grid = self._device.compute_with_storage_grid_size()
        return {
            "name": "ttnn",
            "version": _ttnn_release.version(),
            "setup": [
                "slow dispatch" if "TT_METAL_SLOW_DISPATCH_MODE" in os.environ else "fast dispatch",
                *self._tools(),
                f"PyTorch {torch.__version__}",
            ],
            "arithmetic": _ttnn_release.arithmetic(),
            "compiles": True,
            "device": {
                "arch": self._device.arch().name,
                "release": "0.59" if self._is_old else "0.81",
                "grid": [grid.x, grid.y],
                "dram_banks": self._device.dram_grid_size().x,
            },
            "op_set": 1 if self._is_old else 3 if hasattr(ttnn, "int8") else 2,
            "ops": _ttnn_source.ops(self._is_old) + (QUEUEING if self._has_queues else ()),
            "declared_ops": [
                name for name, op in self._declared.items() if _catalogue.is_installed(op)
            ],
            "recorded_calls": not self._is_old,
            # Other tiles exist for a few matmul configurations, and to_layout cannot make them.
            "tiles": [[32, 32]],
            "setup_errors": SIMULATOR_GAPS,
        }

    def _tools(self) -> list[str]:
        return _ttnn_release.setup(Path(ttnn.__file__).parent)

    def close(self) -> None:
        self._variables.clear()
        if self._owns_device:
            ttnn.close_device(self._device)

    def reset(self) -> None:
        with telling_errors_apart():
            self._forget_the_case()

    def _forget_the_case(self) -> None:
        if self._capture is not None:
            self.run({**self._capture, "op": "end_trace"}, None, b"")
        ttnn.synchronize_device(self._device)
        for name, trace in self._variables.items():
            if name.startswith("trace"):
                ttnn.release_trace(self._device, trace)
        memories = (ttnn.DRAM_MEMORY_CONFIG, ttnn.L1_MEMORY_CONFIG)
        used = [self._pages_in_use(memory) for memory in memories]
        self._symbols = Symbols()
        self._trace_queues: dict[str, int] = {}
        self._variables.clear()
        # Right values left by an earlier case would hide an output that is never written.
        for memory, shape in zip(memories, used, strict=True):
            if 0 not in shape:
                zeros = torch.zeros(shape, dtype=torch.int32)
                ttnn.from_torch(zeros, dtype=ttnn.int32, device=self._device, memory_config=memory)
        # Or the zeros could land on what the next case uploads through the other queue.
        ttnn.synchronize_device(self._device)
        self._variables.update(vars(_ttnn_helpers), device=self._device)
        # A cached program of an earlier case would make this one impossible to replay alone.
        self._device.disable_and_clear_program_cache()
        self._device.enable_program_cache()

    def run(self, step: Json, result: Json | None, data: bytes) -> Json | None:
        call = self._symbols.call(step, result)
        if op := self._declared.get(call.op) or op_of_step(step):
            return self._run_declared(op, call)
        source = _ttnn_source.statement(call, self._symbols, self._is_old)
        if call.op in ("input", "write"):
            self._variables[f"h{call.target}"] = _wire.decode(data, call.result)
        if call.op == "input" and self._has_queues:
            source += f"\n{_ttnn_source.wait_for_queue(call)}"
        if "trace" in step:
            self._keep_trace_on_its_queue(step)
        compiled_before = compiler_seconds()
        with telling_errors_apart():
            if "into" in step and self._is_shared(f"t{call.target}"):
                raise Refused("the target shares its buffer, as an earlier op returned a view")
            exec(source, self._variables)
        if call.op in ("begin_trace", "end_trace"):
            self._capture = step if call.op == "begin_trace" else None
        reply: dict[str, Any] = {"compile_seconds": compiler_seconds() - compiled_before}
        if call.has_several_results:
            return {**reply, "results": [self._sizes(each) for each in call.each_result()]}
        return {**reply, **self._sizes(call)}

    def fetch(self, name: str) -> Tensor:
        tensor = self._variables[f"t{self._symbols.number(name)}"]
        if isinstance(tensor, torch.Tensor):
            return _wire.encode(tensor, "float32")
        with telling_errors_apart():
            ttnn.synchronize_device(self._device)
            return _wire.encode(self._download(tensor), tensor.dtype.name.lower())

    def _download(self, tensor: ttnn.Tensor) -> torch.Tensor:
        return _ttnn_helpers.download(tensor)

    def _run_declared(self, op: DeclaredOp, call: Call) -> Json:
        if call.step.get("queue"):
            raise Refused("a declared op runs on queue 0")
        memory = None
        if "memory" in call.step:
            memory = eval(_ttnn_source.memory_config(call.result["memory"]), self._variables)
        tensors = [self._variables[name] for name in call.operands("t")]
        compiled_before = compiler_seconds()
        results = run_declared(op, call, tensors, memory, ttnn.Tensor, outcome_of)
        reply: dict[str, Any] = {"compile_seconds": compiler_seconds() - compiled_before}
        if len(results) > len(call.targets):
            with telling_errors_apart():
                values = [self._download(result) for result in results]
            self._variables[f"t{call.target}"] = _torch_helpers.joined(values)
            return reply
        self._variables |= {f"t{n}": x for n, x in zip(call.targets, results, strict=True)}
        with telling_errors_apart():
            return {**reply, "results": [self._sizes(each) for each in call.each_result()]}

    def _keep_trace_on_its_queue(self, step: Json) -> None:
        """TT-NN does not check this, and the device would wait for ever."""
        queue = step.get("queue", 0)
        if step["op"] == "begin_trace":
            self._trace_queues[step["trace"]] = queue
        elif self._trace_queues[step["trace"]] != queue:
            raise Refused("TT-NN runs a trace only on the queue that captured it")

    def _pages_in_use(self, memory: ttnn.MemoryConfig) -> tuple[int, int]:
        """The shape of an int32 tensor that takes as much of every bank as is allocated now."""
        view = ttnn.get_memory_view(self._device, memory.buffer_type)
        return view.num_banks, min(view.total_bytes_allocated_per_bank, _MOST_ZEROED_BYTES) // 4

    def _tensors(self) -> list[ttnn.Tensor]:
        return [value for value in self._variables.values() if isinstance(value, ttnn.Tensor)]

    def _is_shared(self, name: str) -> bool:
        return list(map(place_of, self._tensors())).count(place_of(self._variables[name])) > 1

    def _sizes(self, call: Call) -> Json:
        if "out" not in call.step or 0 in call.result["shape"]:
            return {}
        return sizes_of(self._variables[f"t{call.target}"], self._tensors())
