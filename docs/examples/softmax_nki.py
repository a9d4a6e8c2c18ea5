"""A softmax over rows in NKI, with and without a common mistake. See docs/nki.md."""

import nki
import nki.isa as nisa
import nki.language as nl
import numpy


def reference(x):
    powers = numpy.exp(x - x.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def softmax_of_rows(out, x):
    tile = nl.ndarray(x.shape, nl.float32)
    peak = nl.ndarray((x.shape[0], 1), nl.float32)
    total = nl.ndarray((x.shape[0], 1), nl.float32)
    nisa.dma_copy(tile, x)
    nisa.tensor_reduce(peak, nl.maximum, tile, axis=1, negate=True)
    nisa.activation(tile, nl.exp, tile, bias=peak)
    nisa.tensor_reduce(total, nl.add, tile, axis=1)
    nisa.reciprocal(total, total)
    nisa.tensor_scalar(tile, tile, nl.multiply, total)
    nisa.dma_copy(out, tile)


@nki.jit
def softmax(x):
    out = nl.ndarray(x.shape, x.dtype, buffer=nl.shared_hbm)
    for start in range(0, x.shape[0], 128):
        rows = nl.ds(start, min(128, x.shape[0] - start))
        softmax_of_rows(out[rows], x[rows])
    return out


@nki.jit
def whole_tiles_only(x):
    out = nl.ndarray(x.shape, x.dtype, buffer=nl.shared_hbm)
    height = min(128, x.shape[0])
    for tile in range(x.shape[0] // height):
        rows = nl.ds(tile * height, height)
        softmax_of_rows(out[rows], x[rows])
    return out
