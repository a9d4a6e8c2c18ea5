"""A convolution with a bias and fused max-pooling. The channels are multiples of 128."""

import neuronxcc.nki as nki
import neuronxcc.nki.isa as nisa
import neuronxcc.nki.language as nl
import numpy as np

P = nl.tile_size.pmax


def load_filters(w, o):
    """The filters of one tile of output channels, with the input channels on the partitions."""
    _, c_in, height, width = w.shape
    filters = nl.ndarray((c_in // P, height, width, nl.par_dim(P), P), w.dtype)
    for c in nl.affine_range(c_in // P):
        raw = nl.load(w[nl.ds(o * P, P), nl.ds(c * P, P)])
        for i in nl.affine_range(height):
            for j in nl.affine_range(width):
                filters[c, i, j] = nisa.nc_transpose(raw[:, :, i, j])
    return filters


def convolve(x, b, top, filters, shape):
    n_in, height, width, _, _ = filters.shape
    _, rows, columns = shape
    total = nl.zeros(shape, nl.float32, buffer=nl.psum)
    for c in nl.affine_range(n_in):
        strip = nl.load(x[b, nl.ds(c * P, P), nl.ds(top, rows + height - 1)])
        for i in nl.affine_range(height):
            for j in nl.affine_range(width):
                total += nisa.nc_matmul(filters[c, i, j], strip[:, i : i + rows, j : j + columns])
    return total


@nki.jit
def fused_conv(x, w, bias, pool=2):
    batch, _, height, width = x.shape
    rows, columns = (height - w.shape[2] + 1) // pool, (width - w.shape[3] + 1) // pool
    out = nl.ndarray((batch, w.shape[0], rows, columns), x.dtype, buffer=nl.shared_hbm)
    for o in nl.affine_range(w.shape[0] // P):
        filters = load_filters(w, o)
        shift = nl.load(bias[nl.ds(o * P, P)])
        for b in nl.affine_range(batch):
            for row in nl.affine_range(rows):
                total = convolve(x, b, row * pool, filters, (P, pool, columns * pool))
                pooled = nl.max(total.reshape((P, pool, columns, pool)), axis=[1, 3])
                nl.store(out[b, nl.ds(o * P, P), row], nl.add(pooled, shift, dtype=x.dtype))
    return out


def reference(x, w, bias, pool=2):
    batch, c_in, height, width = x.shape
    rows, columns = height - w.shape[2] + 1, width - w.shape[3] + 1
    total = bias[:, None]
    for i, j in np.ndindex(w.shape[2:]):
        window = x[:, :, i : i + rows, j : j + columns].reshape(batch, c_in, -1)
        total = total + w[:, :, i, j].copy() @ window
    return total.reshape(batch, -1, rows // pool, pool, columns // pool, pool).max(axis=(3, 5))
