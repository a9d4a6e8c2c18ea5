"""Just enough of TT-NN's API, on PyTorch, to test the adapter and exported tests without a device.

$MISTAKE names a way for its ops to go wrong.
"""

import os
import signal
import subprocess
import time
from types import SimpleNamespace as Plain

import torch

MISTAKE = os.environ.get("MISTAKE", "")
ERRORS = {
    "build": "TT_THROW @ /src/build.cpp:9: reader build failed. Log: cc -c\n"
    "/src/reader.cpp:7:1: error: no member 'page'\nbacktrace:\n --- frame",
    "timeout": "TIMEOUT: device timeout, potential hang detected, the device is unrecoverable",
    "watcher": "Watcher detected NOC error and stopped device:",
    "refusal": "TT_FATAL @ /src/op.cpp:3: rank <= 4\ninfo:\nToo many dims",
    "no_compiler": "sfpi not found at a or b",
}
SPOILS = {
    "zeros": torch.zeros_like,
    "negated": torch.neg,
    "doubled": lambda y: 2 * y,
    "plus_one": lambda y: y + 1,
    "one_element": lambda y: y.flatten().index_add(0, torch.tensor([0]), torch.ones(1)).view_as(y),
    "first_column": lambda y: torch.cat([y[..., :1] * 1.25, y[..., 1:]], -1),
    "noisy": lambda y: y + torch.randn_like(y).sign() * y.std() / 4,
}
bfloat16, float32, int32, uint16, uint32 = (
    type("DType", (), {"name": name})()
    for name in ("bfloat16", "float32", "int32", "uint16", "uint32")
)
TILE_LAYOUT, ROW_MAJOR_LAYOUT = "tile", "row_major"
DRAM_MEMORY_CONFIG = L1_MEMORY_CONFIG = Plain(buffer_type=None)
MemoryConfig = CoreRangeSet = object
WormholeComputeKernelConfig = Plain
MathFidelity = Plain(LoFi=0, HiFi4=4)
device = Plain()


class Tensor:
    def __init__(self, values, dtype):
        self.values, self.dtype = (
            values.to(getattr(torch, dtype.name.replace("uint", "int"))),
            dtype,
        )


def nothing(*_, **__):
    return None


close_device = is_tensor_storage_on_device = nothing
begin_trace_capture = end_trace_capture = execute_trace = release_trace = nothing
record_event = wait_for_event = nothing


def CreateDevice(*_, **__):
    return Plain(
        arch=lambda: Plain(name="WORMHOLE_B0"),
        compute_with_storage_grid_size=lambda: Plain(x=8, y=9),
        dram_grid_size=lambda: Plain(x=12),
        enable_program_cache=nothing,
        disable_and_clear_program_cache=nothing,
    )


def get_memory_view(*_):
    return Plain(num_banks=1, total_bytes_allocated_per_bank=0)


in_flight = []


def from_torch(values, dtype, cq_id=0, **_):
    """On the second queue the values land only when the host waits."""
    tensor = Tensor(torch.zeros_like(values) if cq_id else values, dtype)
    if cq_id:
        in_flight.append((tensor, Tensor(values, dtype).values))
    return tensor


def synchronize_device(_, cq_id=None):
    while in_flight and cq_id != 0:
        tensor, tensor.values = in_flight.pop()


def to_torch(tensor):
    return tensor.values


def misbehave():
    if MISTAKE in ERRORS:
        raise RuntimeError(ERRORS[MISTAKE])
    if MISTAKE == "hang":
        time.sleep(600)
    if MISTAKE == "slow_compile":
        subprocess.run(["sleep", "2"], check=True)
    if MISTAKE == "segfault":
        os.kill(os.getpid(), signal.SIGSEGV)


def op(function):
    def call(x, *others, output_tensor=None, **_):
        misbehave()
        values = x.values.float()
        if MISTAKE == "last_term":
            values = torch.cat([values[..., :-1], torch.zeros_like(values[..., -1:])], -1)
        others = [each.values.float() if isinstance(each, Tensor) else each for each in others]
        result = Tensor(SPOILS.get(MISTAKE, lambda y: y)(function(values, *others)), x.dtype)
        if output_tensor:
            output_tensor.values = result.values
        return result

    return call


neg, tanh, matmul, sum, softmax = map(
    op, (torch.neg, torch.tanh, torch.matmul, torch.sum, torch.softmax)
)


def linear(x, weight, activation):
    return op(lambda x, w: getattr(torch.nn.functional, activation)(x @ w))(x, weight)


def layer_norm(x, weight=None, bias=None, **_):
    affine = [] if weight is None else [weight, bias]
    return op(lambda x, *affine: torch.nn.functional.layer_norm(x, x.shape[-1:], *affine))(
        x, *affine
    )


def abs(x):
    return Tensor(x.values.abs(), x.dtype)


def topk(x, k, dim, **_):
    """Among equal values it takes the last, where PyTorch takes any."""
    values, places = x.values.float().flip(dim).sort(dim=dim, descending=True, stable=True)
    indices = (x.values.shape[dim] - 1 - places).narrow(dim, 0, k)
    if MISTAKE == "index_twice":
        indices = indices.index_select(dim, torch.zeros(k, dtype=torch.long))
    if MISTAKE == "index_off":
        indices = indices - 1
    return [Tensor(values.narrow(dim, 0, k), x.dtype), Tensor(indices, uint32)]
