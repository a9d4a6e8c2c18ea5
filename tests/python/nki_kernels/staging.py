"""Three ways to bring convolution weights on chip, with the filter's axes first.

`hoisted` has the shape of the kernel in aws-neuron-sdk issue 1045.
"""

import neuronxcc.nki as nki
import neuronxcc.nki.language as nl

P = nl.tile_size.pmax


def in_tiles(w):
    c_out, c_in, height, width = w.shape
    return w.reshape((c_out // P, P, c_in // P, P, height, width))


def new_filters(tiles):
    n_out, _, n_in, _, height, width = tiles.shape
    return nl.ndarray((height, width, n_out, n_in, nl.par_dim(P), P), tiles.dtype)


def scatter(filters, o, staging):
    height, width, _, n_in, _, _ = filters.shape
    for c in nl.affine_range(n_in):
        for i in nl.affine_range(height):
            for j in nl.affine_range(width):
                filters[i, j, o, c] = nl.copy(staging[:, c, :, i, j])


def written_out(filters):
    out = nl.ndarray(filters.shape, filters.dtype, buffer=nl.shared_hbm)
    for i in nl.affine_range(out.shape[0]):
        for j in nl.affine_range(out.shape[1]):
            for o in nl.affine_range(out.shape[2]):
                for c in nl.affine_range(out.shape[3]):
                    nl.store(out[i, j, o, c], filters[i, j, o, c])
    return out


@nki.jit
def hoisted(w):
    tiles = in_tiles(w)
    filters = new_filters(tiles)
    staging = nl.ndarray(tiles.shape[1:], w.dtype)  # hoisted
    for o in nl.sequential_range(tiles.shape[0]):
        staging[...] = nl.load(tiles[o])
        scatter(filters, o, staging)
    return written_out(filters)


@nki.jit
def inside(w):
    tiles = in_tiles(w)
    filters = new_filters(tiles)
    for o in nl.sequential_range(tiles.shape[0]):  # could be affine
        staging = nl.ndarray(tiles.shape[1:], w.dtype)
        staging[...] = nl.load(tiles[o])
        scatter(filters, o, staging)
    return written_out(filters)


@nki.jit
def direct(w):
    tiles = in_tiles(w)
    filters = new_filters(tiles)
    for o in nl.affine_range(tiles.shape[0]):
        scatter(filters, o, nl.load(tiles[o]))
    return written_out(filters)


def reference(w):
    return in_tiles(w).transpose(4, 5, 0, 2, 1, 3)
