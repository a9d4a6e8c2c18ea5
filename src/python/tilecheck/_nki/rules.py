"""The hardware's rules for the instructions of the current dialect, from NKI's reference.

Breaking one is a finding, and the kernel still runs. Where AWS's own kernels break one, it is a
warning. The sizes of tiles and the engines' reach are checked by `src/neuron`, for both dialects.
"""

from collections.abc import Container, Sequence
from typing import Any

from tilecheck._nki import operators
from tilecheck._nki.chips import Version
from tilecheck._nki.dtypes import FLOAT8S
from tilecheck._nki.errors import Invalid
from tilecheck._nki.trace import current
from tilecheck._nki.view import View

BANK_BYTES = 2048

_ON_VECTOR_ENGINE = (
    *(*operators.BITWISE, *operators.FOLDS, *operators.PREDICATES, "subtract", "logical_xor"),
    *("power", "abs_max", "abs_min", "abs", "square", "relu", "rsqrt", "reciprocal", "bypass"),
)
_ACTIVATIONS = (
    *("copy", "square", "sigmoid", "relu", "prelu", "gelu", "gelu_dx", "gelu_apprx_tanh"),
    *("gelu_apprx_sigmoid", "gelu_apprx_sigmoid_dx", "silu", "silu_dx", "tanh", "softplus", "mish"),
    *("erf", "erf_dx", "exp", "log", "sin", "arctan", "sqrt", "rsqrt", "reciprocal", "sign", "abs"),
)
_OTHER_WAYS = {"divide": "multiply by nisa.reciprocal", "cos": "use nl.cos"}
_WIDE = ("float32", "tfloat32")


def broken(detail: str, message: str) -> None:
    current().remark("tile_limit", detail, message)


def bent(detail: str, message: str) -> None:
    current().remark("tile_limit", detail, message, warns=True)


def needs(version: Version, what: str) -> None:
    if (chip := current().chip).version < version:
        broken("chip", f"{what} needs trn{version - 1} or later, and this is for {chip.name}")


def _among(op: object, names: Container[str], what: str) -> None:
    if (name := operators.name_of(op)) not in names:
        advice = f"; {_OTHER_WAYS[name]}" if name in _OTHER_WAYS else ""
        broken("operator", f"nl.{name} is no {what}{advice}")


def alu_operators(*ops: object) -> None:
    used = [op for op in ops if op is not None]
    for op in used:
        _among(op, _ON_VECTOR_ENGINE, "operator that an engine has")
    if len({operators.name_of(op) in operators.BITWISE for op in used}) > 1:
        broken("operator", "one instruction cannot mix bitwise and arithmetic operators")


def activation_function(op: object) -> None:
    _among(op, _ACTIVATIONS, "activation function of the scalar engine")


def engine_among(engine: str | None, *allowed: str) -> None:
    if engine not in (None, *allowed):
        broken(
            "engine", f"this runs on the {' or the '.join(allowed)} engine, not the {engine} one"
        )


def dtype_among(view: View, role: str, *allowed: str) -> None:
    if view.dtype.name not in allowed:
        listed = " or ".join(filter(None, (", ".join(allowed[:-1]), allowed[-1])))
        broken("dtype", f"{role} holds {view.dtype}, and must hold {listed}")


def same_dtype(dst: View, src: View) -> None:
    if dst.dtype != src.dtype:
        broken("dtype", f"this cannot convert, and goes from {src.dtype} to {dst.dtype}")


def paired(a: View, b: View) -> None:
    """Two operands that an engine reads side by side."""
    if a.size != b.size:
        broken(
            "operand_sizes",
            f"the operands {a.shape} and {b.shape} differ in size, and nothing is broadcast; use "
            "tensor_scalar for a column, or `.broadcast()`",
        )
    if a.buffer.space == b.buffer.space == "psum":
        broken("memory_space", "both operands are in PSUM, and only one may be; copy one to SBUF")


def own_partitions(view: View) -> None:
    """Each lane of an engine is wired to one partition."""
    if view.shape[0] > 1 and not any(0 in index.lanes() for index in view.indices):
        broken(
            "partition_view",
            "a view cannot repeat a partition; spread it with nisa.nc_stream_shuffle or a DMA",
        )


def trailing_axes(axes: Sequence[int], view: View) -> None:
    if any(view.shape[axis] > 1 for axis in range(axes[0], len(view.shape)) if axis not in axes):
        broken(
            "axes", f"only the last axes can be reduced, and {list(axes)} of {view.shape} are not"
        )


def matmul_dtypes(stationary: View, moving: View, is_double: bool) -> None:
    names = {stationary.dtype.name, moving.dtype.name}
    allowed = [name for name in current().chip.matmul_inputs if not is_double or name in FLOAT8S]
    dtype_among(stationary, "stationary", *allowed)
    dtype_among(moving, "moving", *allowed)
    if len({name in _WIDE for name in names}) > 1 or names == {"float8_e4m3", "float8_e4m3fn"}:
        broken("dtype", f"a matmul cannot mix {stationary.dtype} with {moving.dtype}")


def matmul_result(dst: View) -> None:
    chip = current().chip
    if dst.dtype.name not in chip.matmul_results:
        raise Invalid(
            f"a matmul writes {' or '.join(chip.matmul_results)}, and dst holds {dst.dtype}"
        )
    first = dst.start.constant % dst.row
    last = first + sum(s * (n - 1) for s, n in zip(dst.strides[1:], dst.shape[1:], strict=True))
    banks = [column * dst.dtype.itemsize // BANK_BYTES for column in (first, last)]
    if dst.buffer.space == "psum" and banks[1] - banks[0] >= chip.matmul_banks:
        broken(
            "bank",
            f"dst runs from column {first} to {last}, over two banks of PSUM, and on {chip.name} a "
            "matmul writes within one",
        )


def matmul_tiling(rows: int, columns: int, position: Any, size: Any) -> None:
    if not position and not size:
        return
    if not position or not size:
        bent("tiling", "tile_position and tile_size take effect only together")
    elif rows > size[0] or columns > size[1]:
        broken("tiling", f"the stationary tile is {rows} by {columns}, and tile_size {tuple(size)}")
    elif any(start % extent or start >= 128 for start, extent in zip(position, size, strict=True)):
        broken("tiling", f"tile_position {tuple(position)} is not on the grid of {tuple(size)}")


def within_usable_sbuf(end: int) -> None:
    if end > (usable := current().chip.usable_sbuf_bytes):
        message = f"this tile ends at byte {end}, and the compiler may use SBUF from {usable} on"
        current().remark("capacity", "reserved", message, warns=True)
