"""TT-NN through its public API, on device 0."""

import atexit
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import ttnn

from tilecheck import _ttnn_helpers, _ttnn_source, _wire
from tilecheck._calls import QUEUEING, Call, Symbols
from tilecheck._protocol import Json, Refused, SetupError, Tensor

_TRACE_BYTES = 16 << 20
#: Pooling ops, such as bilinear upsample, keep their tables there.
_L1_SMALL_BYTES = 16 << 10
_MOST_ZEROED_BYTES = 64 << 10
#: The ways in which ttsim says that it cannot model something.
_SIMULATOR_GAPS = (
    "UnimplementedFunctionality",
    "UntestedFunctionality",
    "UnsupportedFunctionality",
    "MissingSpecification",
)


def _reason(error: Exception) -> str:
    """TT-NN's message, without its backtrace and the path of its source."""
    text = str(error).split("backtrace:")[0].split("Invoked with")[0]
    return " ".join(re.sub(r"\S*/(?=\w+\.[ch]pp)", "", text).replace("info:", "-").split())[:300]


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, TypeError, ValueError, IndexError, MemoryError) as error:
        if re.search("doesn't exist|No such file|No space left", str(error)):
            raise SetupError(_reason(error)) from error
        raise Refused(_reason(error)) from error


def _place(tensor: ttnn.Tensor) -> tuple[Any, int] | None:
    if not ttnn.is_tensor_storage_on_device(tensor) or not tensor.is_allocated():
        return None
    return tensor.memory_config().buffer_type, tensor.buffer_address()


class Adapter:
    def __init__(self) -> None:
        torch.set_num_threads(1)
        # Without it, older releases compile every kernel again after each restart.
        if hasattr(ttnn.device, "EnablePersistentKernelCache"):
            ttnn.device.EnablePersistentKernelCache()
        self._has_queues = "TT_METAL_SLOW_DISPATCH_MODE" not in os.environ
        queues = {"num_command_queues": 2, "trace_region_size": _TRACE_BYTES}
        try:
            self._device = ttnn.CreateDevice(
                0, l1_small_size=_L1_SMALL_BYTES, **(queues if self._has_queues else {})
            )
        except (RuntimeError, IndexError) as error:
            raise SetupError(f"TT-NN cannot open device 0: {_reason(error)}") from error
        atexit.register(ttnn.close_device, self._device)
        self._variables: dict[str, Any] = {}
        self._capture: Json | None = None
        self.reset()

    def describe(self) -> Json:
        grid = self._device.compute_with_storage_grid_size()
        return {
            "name": "ttnn",
            "arithmetic": "tensix",
            "device": {
                "arch": self._device.arch().name,
                "grid": [grid.x, grid.y],
                "dram_banks": self._device.dram_grid_size().x,
            },
            "ops": _ttnn_source.OPS + (QUEUEING if self._has_queues else ()),
            # Other tiles exist for a few matmul configurations, and to_layout cannot make them.
            "tiles": [[32, 32]],
            "setup_errors": _SIMULATOR_GAPS,
        }

    def reset(self) -> None:
        if self._capture is not None:
            self.run({**self._capture, "op": "end_trace"}, None, b"")
        ttnn.synchronize_device(self._device)
        for name, trace in self._variables.items():
            if name.startswith("trace"):
                ttnn.release_trace(self._device, trace)
        memories = (ttnn.DRAM_MEMORY_CONFIG, ttnn.L1_MEMORY_CONFIG)
        used = [self._pages_in_use(memory) for memory in memories]
        self._symbols = Symbols()
        self._variables.clear()
        # Right values left by an earlier case would hide an output that is never written.
        for memory, shape in zip(memories, used, strict=True):
            if 0 not in shape:
                zeros = torch.zeros(shape, dtype=torch.int32)
                ttnn.from_torch(zeros, dtype=ttnn.int32, device=self._device, memory_config=memory)
        self._variables.update(vars(_ttnn_helpers), device=self._device)
        # A cached program of an earlier case would make this one impossible to replay alone.
        self._device.disable_and_clear_program_cache()
        self._device.enable_program_cache()

    def run(self, step: Json, result: Json | None, data: bytes) -> Json | None:
        call = self._symbols.call(step, result)
        source = _ttnn_source.statement(call, self._symbols)
        if call.op in ("input", "write"):
            self._variables[f"h{call.target}"] = _wire.decode(data, call.result)
        with _refusing():
            if "into" in step and self._is_shared(f"t{call.target}"):
                raise Refused("the target shares its buffer, as an earlier op returned a view")
            exec(source, self._variables)
        if call.op in ("begin_trace", "end_trace"):
            self._capture = step if call.op == "begin_trace" else None
        return self._sizes(call) if "out" in step and call.op != "read" else None

    def fetch(self, name: str) -> Tensor:
        tensor = self._variables[f"t{self._symbols.number(name)}"]
        with _refusing():
            ttnn.synchronize_device(self._device)
            return _wire.encode(_ttnn_helpers.download(tensor), tensor.dtype.name.lower())

    def _pages_in_use(self, memory: ttnn.MemoryConfig) -> tuple[int, int]:
        """The shape of an int32 tensor that takes as much of every bank as is allocated now."""
        view = ttnn.get_memory_view(self._device, memory.buffer_type)
        return view.num_banks, min(view.total_bytes_allocated_per_bank, _MOST_ZEROED_BYTES) // 4

    def _is_shared(self, name: str) -> bool:
        places = [_place(v) for v in self._variables.values() if isinstance(v, ttnn.Tensor)]
        return places.count(_place(self._variables[name])) > 1

    def _sizes(self, call: Call) -> Json | None:
        """Only for uploads: an op is free to return a view, or another shard spec than asked."""
        tensor = self._variables[f"t{call.target}"]
        place = _place(tensor)
        if call.op != "input" or place is None or 0 in call.result["shape"]:
            return None
        sizes = {"padded_shape": list(tensor.padded_shape), "address": place[1]}
        blocks = ttnn.get_memory_view(self._device, place[0]).block_table
        taken = sorted(
            (int(b["address"]), int(b["size"])) for b in blocks if b["allocated"] == "yes"
        )
        # The table counts from the allocator's base, so a block is known only by its rank.
        tensors = [v for v in self._variables.values() if isinstance(v, ttnn.Tensor)]
        addresses = sorted({p[1] for p in map(_place, tensors) if p and p[0] == place[0]})
        if len(addresses) == len(taken):
            sizes["reserved_bytes_per_bank"] = taken[addresses.index(place[1])][1]
        return sizes
