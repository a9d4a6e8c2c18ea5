"""The instructions of `nki.isa` that the DMA engines run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from tilecheck._nki import isa, operators, rules
from tilecheck._nki.assignment import masked_copy, write_to
from tilecheck._nki.dtypes import FLOAT32
from tilecheck._nki.errors import Invalid
from tilecheck._nki.instruction import as_tile, shaped
from tilecheck._nki.isa import OobMode
from tilecheck._nki.tensor import Tensor, tile, view_of
from tilecheck._nki.trace import Value, call, current
from tilecheck._nki.view import View


def _operand(given: object, oob_mode: object) -> View:
    view = as_tile(view_of(given), for_dma=True)
    if view.buffer.space == "psum":
        raise Invalid("DMA cannot reach PSUM; go through SBUF with nisa.tensor_copy")
    if view.indirect and oob_mode is OobMode.skip:
        return replace(view, indirect=view.indirect._replace(skips=True))
    return view


def transfer(
    dst: object, src: object, oob_mode: object, accumulate: str | None = None, mask: object = None
) -> None:
    target, source = _operand(dst, oob_mode), _operand(src, oob_mode)
    if target.size != source.size and current().dialect == "current":
        raise Invalid(f"src has the shape {source.shape}, and dst has the shape {target.shape}")
    # Kernels copy a tensor onto itself as a fence, which leaves unwritten elements as they are.
    if target != source or accumulate:
        masked_copy(target, source, mask, engine="dma", accumulate=accumulate)


def dma_copy(
    dst: object,
    src: object,
    priority: object = None,
    oob_mode: object = OobMode.error,
    dge_mode: object = None,
    engine: object = None,
    name: str | None = None,
) -> None:
    transfer(dst, src, oob_mode)


def dma_transpose(
    dst: object,
    src: object,
    axes: Any = None,
    priority: object = None,
    dge_mode: object = None,
    oob_mode: object = OobMode.error,
    name: str | None = None,
) -> None:
    target, source = tile(dst), _operand(src, oob_mode)
    if target.buffer.space != "sbuf":
        raise Invalid("dst must be in SBUF")
    write_to(target, isa.dma_transpose(Tensor(source), axes))


def dma_compute(
    dst: object,
    srcs: Sequence[object],
    reduce_op: object = None,
    scales: Sequence[float] | None = None,
    unique_indices: bool = True,
    oob_mode: object = OobMode.error,
    name: str | None = None,
) -> None:
    if operators.fold(reduce_op) != "add" or any(scale != 1 for scale in scales or ()):
        rules.broken("operator", "dma_compute only adds, and only with scales of 1")
    target, sources = _operand(dst, oob_mode), [_operand(each, oob_mode) for each in srcs]
    if any(source.size != target.size for source in sources) or not sources:
        shapes = ", ".join(str(source.shape) for source in sources)
        raise Invalid(f"srcs have the shapes {shapes}, and dst has the shape {target.shape}")
    if any(view.indirect for view in (target, *sources)):
        others = [
            each
            for each, view in zip(srcs, sources, strict=True)
            if view.buffer is not target.buffer
        ]
        if len(sources) != 2 or len(others) != 1:
            raise Invalid("with vector_offset, dma_compute takes two srcs, and one of them is dst")
        return transfer(dst, others[0], oob_mode, "add")
    terms: list[Value] = [shaped(source, target.shape) for source in sources]
    total = current().scratch(target.shape, FLOAT32)
    current().emit("elementwise", total, reduce(partial(call, "add"), terms), engine="dma")
    current().emit("copy", target, total, engine="dma")


CALLS = [dma_copy, dma_transpose, dma_compute]
