"""Each kernel has one fault, and a twin that differs only where the fault is."""

import re
import textwrap
from typing import NamedTuple

from nki_checking import CURRENT, LEGACY, source


class Pair(NamedTuple):
    """`FAULTY|SOUND` between double braces marks where the two differ."""

    signature: str
    body: str
    argument: str = "128x128:float32"
    header: str = LEGACY
    options: tuple = ()

    def text(self, side):
        return source(re.sub(r"\{\{(.*?)\|(.*?)\}\}", rf"\{side}", self.body), self.header)


FINDINGS = {
    "a running sum under affine_range": Pair(
        "broken_promise:flow",
        """
        total = nl.zeros((128, 1), nl.float32)
        for i in nl.{{affine|sequential}}_range(4):  # here
            total[...] = total + nl.load(x[:, i])
            nl.store(out[:, i], total)
        """,
        "128x4:float32",
    ),
    "a tile shared by affine iterations": Pair(
        "broken_promise",
        """
        tile = nl.ndarray((128, 64), nl.float32)
        for i in nl.affine_range(2):  # here
            tile{{[...]|}} = nl.load(x[:, nl.ds(64 * i, 64)])
            nl.store(out[:, nl.ds(64 * i, 64)], tile)
        """,
    ),
    "a sum spelled as an assignment": Pair(
        "broken_promise",
        """
        total = nl.zeros((128, 128), nl.float32)
        for i in nl.affine_range(3):  # here
            total[...] {{= total +|+=}} nl.load(x)
        nl.store(out, total)
        """,
    ),
    "programs that write one place": Pair(
        "broken_promise:output",
        """
        rows = nl.ds(nl.program_id(0) * {{32|64}}, 64)
        nl.store(out[rows], nl.load(x[rows]))
        """,
        options=("--grid", "2"),
    ),
    "a ragged tail that is summed": Pair(
        "uninitialised",
        """
        p, f = nl.mgrid[0:128, 0:128]
        tile = nl.load(x[p, f], mask=f < 100)
        total = nl.sum(tile, axis=1{{|, mask=f < 100}})  # here
        nl.store(out, total)
        """,
        "128x100:float32",
    ),
    "a last tile that is left out": Pair(
        "unwritten_output",
        """
        p, f = nl.mgrid[0:128, 0:8]
        for i in nl.affine_range({{300 // 128|3}}):
            inside = 128 * i + p < 300
            nl.store(out[128 * i + p, f], nl.load(x[128 * i + p, f], mask=inside), mask=inside)
        """,
        "300x8:float32",
    ),
    "a ragged load with no mask": Pair(
        "out_of_bounds",
        """
        p, f = nl.mgrid[0:128, 0:8]
        for i in nl.affine_range(3):
            inside = 128 * i + p < 300
            tile = nl.load(x[128 * i + p, f]{{|, mask=inside}})  # here
            nl.store(out[128 * i + p, f], tile, mask=inside)
        """,
        "300x8:float32",
    ),
    "a window that runs into the next row": Pair(
        "out_of_bounds",
        """
        tile = nl.load(x).reshape((128, 8, 16))
        part = nl.copy(tile[:, 0:4, {{9:17|8:16}}])  # here
        nl.store(out, nl.sum(part, axis=[1, 2]))
        """,
    ),
    "too many partitions": Pair(
        "tile_limit:partitions",
        """
        tile = nl.load(x[0:{{129|128}}])  # here
        nl.store(out[0:{{129|128}}], tile)
        nl.store(out[128:], nl.load(x[128:]))
        """,
        "129x8:float32",
    ),
    "a start on an odd partition": Pair(
        "tile_limit:start_partition",
        """
        tile = nl.load(x)
        tile[0:32] = nl.copy(tile[{{16:48|32:64}}])  # here
        nl.store(out, tile)
        """,
    ),
    "a moving operand that is too long": Pair(
        "tile_limit",
        """
        tile = nl.load(x)
        product = nisa.nc_matmul(tile[:, 0:128], tile[:, 0:{{513|512}}])  # here
        nl.store(out, nl.max(product, axis=1))
        """,
        "128x513:float32",
    ),
    "a matmul into SBUF": Pair(
        "tile_limit:memory_space",
        """
        product = on_chip(x, nl.{{sbuf|psum}})
        nisa.nc_matmul(product, loaded(x), loaded(x))  # here
        nl.store(out, product)
        """,
        header=CURRENT,
    ),
    "a tile larger than PSUM": Pair(
        "capacity:tile",
        """
        wide = nl.ndarray((1, {{4097|4096}}), nl.float32, buffer=nl.psum)  # here
        wide[...] = 1.0
        nl.store(out, wide[:, 0:1])
        """,
        "1x1:float32",
    ),
    "operands that do not fit together": Pair(
        "capacity:operands",
        """
        a = nl.ones((1, {{20000|16000}}), nl.float32)
        b = nl.add(a, nl.ones(a.shape, a.dtype))  # here
        nl.store(out, nl.sum(b, axis=1))
        """,
        "1x1:float32",
    ),
    "an address past the end": Pair(
        "capacity:address",
        """
        place = ncc.sbuf.mod_alloc(base_addr=0, num_free_tiles=({{100|10}},))
        tiles = nl.ndarray((60, nl.par_dim(1), 1000), nl.float32, buffer=place)  # here
        for i in nl.affine_range(60):
            tiles[i] = nl.load(x[i : i + 1])
            nl.store(out[i : i + 1], tiles[i])
        """,
        "60x1000:float32",
    ),
    "too few physical tiles": Pair(
        "overlap",
        """
        place = ncc.sbuf.mod_alloc(base_addr=0, num_free_tiles=({{1|2}},))
        tiles = nl.ndarray((2, nl.par_dim(128), 64), nl.float32, buffer=place)
        for i in nl.affine_range(2):
            tiles[i] = nl.load(x[:, nl.ds(64 * i, 64)])
        for i in nl.affine_range(2):
            nl.store(out[:, nl.ds(64 * i, 64)], tiles[i])
        """,
    ),
    "addresses counted in elements": Pair(
        "overlap",
        """
        a = loaded(x, address=(0, 0))
        b = loaded(x, address=(0, {{128|512}}))
        nisa.tensor_tensor(b, a, b, nl.add)
        nisa.dma_copy(out, b)
        """,
        header=CURRENT,
    ),
    "a bank that a function gives twice": Pair(
        "overlap",
        """
        place = ncc.psum.alloc(lambda block, _p, _f: ([3, 5, {{3|7}}][block[0]], 0, 0))
        products = nl.ndarray((3, nl.par_dim(128), 128), nl.float32, buffer=place)
        tile = nl.load(x)
        for i in nl.affine_range(3):
            products[i] = nisa.nc_matmul(tile * i, tile)
        nl.store(out, nl.copy(products[0]) + products[1] + products[2])
        """,
    ),
    "a bias copied into PSUM": Pair(
        "undefined_accumulation",
        """
        tile = nl.load(x)
        total = nl.ndarray(x.shape, nl.float32, buffer=nl.psum)
        total[...] = {{nl.copy(tile)|nisa.nc_matmul(tile, tile)}}
        total += nisa.nc_matmul(tile, tile)  # here
        nl.store(out, total)
        """,
    ),
    "a matmul after a memset": Pair(
        "undefined_accumulation",
        """
        total = on_chip(x, nl.psum)
        nisa.memset(total, 1.0)
        nisa.nc_matmul(total, loaded(x), loaded(x){{|, accumulate=False}})  # here
        nl.store(out, total)
        """,
        header=CURRENT,
    ),
    "accumulating from the first matmul on": Pair(
        "undefined_accumulation",
        """
        total = on_chip(x, nl.psum)
        for i in range(2):
            nisa.nc_matmul(total, loaded(x), loaded(x), accumulate={{True|i > 0}})  # here
        nl.store(out, total)
        """,
        header=CURRENT,
    ),
}


def rule(signature, body, argument="32x32:float32", options=()):
    """In the current dialect, on the tiles `t` and `p`. The last line is the one at fault."""
    start = "t, p = loaded(x), on_chip((32, 32), nl.psum)\nnl.store(out, t)\n"
    return Pair(
        signature, start + textwrap.dedent(body).strip() + "  # here", argument, CURRENT, options
    )


def on_two_cores(signature, body):
    start = "me, t = nl.program_id(0), loaded(x)\n"
    start += "mine, other = nl.ds(4 * me, 4), nl.ds(4 - 4 * me, 4)\n"
    return Pair(signature, start + textwrap.dedent(body), "8x8:float32", CURRENT, ("--grid", "2"))


GATHER = "nisa.dma_copy(t, x.ap([[32, 32], [1, 32]], vector_offset=rows))"
FINDINGS |= {
    "accumulating onto zeros": rule(
        "undefined_accumulation",
        "nisa.memset(p, 0)\nnisa.nc_matmul(p, t, t, accumulate={{True|None}})",
    ),
    "accumulating onto the half that is stale": rule(
        "undefined_accumulation",
        """
        nisa.nc_matmul(p[:, :16], t, t[:, :16], accumulate=False)
        nisa.nc_matmul(p[:, {{16:|:16}}], t, t[:, :16], accumulate=True)
        """,
    ),
    "a matmul over two banks": rule(
        "tile_limit:bank",
        "nisa.nc_matmul(on_chip((32, 1024), nl.psum)[:, nl.ds({{500|512}}, 32)], t, t)",
    ),
    "a matmul of two widths": rule(
        "tile_limit:dtype",
        "nisa.nc_matmul(p, nl.copy(t, nl.bfloat16), nl.copy(t, nl.{{float32|float16}}))",
    ),
    "a matmul of integers": rule(
        "tile_limit:dtype", "u = nl.copy(t, nl.{{int8|float8_e5m2}})\nnisa.nc_matmul(p, u, u)"
    ),
    "a format that only trn3 multiplies": rule(
        "tile_limit:dtype", "u = nl.copy(t, nl.float8_e4m3{{fn|}})\nnisa.nc_matmul(p, u, u)"
    ),
    "a stationary tile beyond its tile_size": rule(
        "tile_limit:tiling",
        "u = nl.ones((64, 32), nl.float32)\n"
        "nisa.nc_matmul(p, u, u, tile_position=(0, 0), tile_size=({{32|64}}, 128))",
    ),
    "two operands in PSUM": rule(
        "tile_limit:memory_space",
        "nisa.nc_matmul(p, t, t)\nnisa.tensor_tensor(t, p, {{p|t}}, nl.add)",
    ),
    "a column beside a tile": rule(
        "tile_limit:operand_sizes",
        "nisa.tensor_tensor(t, t, t[:, :1]{{|.broadcast(1, 32)}}, nl.add)",
    ),
    "a view that repeats a partition": rule(
        "tile_limit:partition_view", "t[:1, :1].broadcast({{0|1}}, 32)"
    ),
    "a slice beyond its view": rule("out_of_bounds:view", "t.slice(1, 0, 4).slice(1, 2, {{6|4}})"),
    "a division": rule(
        "tile_limit:operator", "nisa.tensor_tensor(t, t, t, nl.{{divide|multiply}})"
    ),
    "a cosine": rule("tile_limit:operator", "nisa.activation(t, nl.{{cos|sin}}, t)"),
    "a sine beyond pi": rule("out_of_range:sin", "nisa.activation(t, nl.sin, t, scale={{4|3}}.0)"),
    "an engine that cannot": rule(
        "tile_limit:engine", "nisa.tensor_tensor(t, t, t, nl.add, nisa.engine.{{scalar|gpsimd}})"
    ),
    "a reduction of a middle axis": rule(
        "tile_limit:axes",
        "u = nl.ones((32, 4, 4), nl.float32)\nnisa.tensor_reduce(t[:, :4], nl.add, u, {{1|2}})",
    ),
    "an instruction of a later chip": rule(
        "tile_limit:chip", "nisa.{{exponential|reciprocal}}(t, t)"
    ),
    "a private output": Pair(
        "tile_limit:private_output",
        "out = nl.ndarray(x.shape, x.dtype, nl.{{private|shared}}_hbm)  # here\n"
        "nl.store(out, loaded(x))",
        header=CURRENT,
    ),
    "an index past the last row": rule(
        "out_of_bounds:indirect",
        "rows = nl.ndarray((32, 1), nl.int32)\nnisa.iota(rows, [[0, 1]], {{1|0}}, 1)\n" + GATHER,
    ),
    "an index that was never written": rule(
        "uninitialised:index",
        "rows = nl.ndarray((32, 1), nl.int32)\nnisa.memset(rows[:{{31|32}}], 3)\n" + GATHER,
    ),
    "a gather beyond a partition": rule(
        "out_of_bounds:indirect", "nisa.nc_n_gather(t, t, nl.full((32, 32), {{32|31}}, nl.uint32))"
    ),
    "a loop on a register that was never set": Pair(
        "uninitialised:register",
        """
        for _ in nl.dynamic_range(nisa.register_alloc({{|2}})):  # here
            pass
        nl.store(out, loaded(x))
        """,
        header=CURRENT,
    ),
    "a sum that was never reset": Pair(
        "uninitialised",
        """
        t, total = loaded(x), on_chip(x)
        nisa.activation(t, nl.exp, t, None, 1.0, nl.add, total, nisa.reduce_cmd.{{|reset_}}reduce)
        nl.store(out, total)
        """,
        "8x1:float32",
        CURRENT,
    ),
    "a read of the other core's half with no barrier": on_two_cores(
        "race:between_cores",
        """
        both = on_chip(x, nl.shared_hbm)
        nisa.dma_copy(both[mine], t[:4])
        {{pass|nisa.core_barrier(both, (0, 1))}}
        nisa.dma_copy(out[mine], both[other])
        """,
    ),
    "an update in place while the other core reads": on_two_cores(
        "race:between_cores",
        """
        {{pass|nisa.core_barrier(x, (0, 1))}}
        nisa.dma_copy(x[mine], nl.exp(t[:4]))
        nisa.dma_copy(out[mine], t[:4])
        """,
    ),
    "cores that write other values to one place": on_two_cores(
        "broken_promise:output", "nisa.dma_copy(out[{{:4|mine}}], nl.add(t[:4], me))  # here"
    ),
    "cores that both clear the output, of which one then fills its half": on_two_cores(
        "broken_promise:output",
        """
        rows = {{slice(8)|mine}}
        nisa.dma_copy(out[rows], nl.zeros(x[rows].shape, x.dtype))
        if me:
            nisa.dma_copy(out[mine], t[:4])  # here
        """,
    ),
    "cores that end on the same values, and read them on the way": on_two_cores(
        "broken_promise:output",
        """
        both = on_chip(x, nl.{{shared|private}}_hbm)
        nisa.dma_copy(both, nl.zeros_like(t))
        nisa.dma_copy(both, t)
        nisa.dma_copy(out[mine], both[mine])
        """,
    ),
    "a barrier that one core misses": on_two_cores(
        "deadlock",
        """
        if {{me|True}}:
            nisa.core_barrier(out, (0, 1))  # here
        nisa.dma_copy(out[mine], t[:4])
        """,
    ),
    "an exchange through two pipes": on_two_cores(
        "deadlock",
        """
        nisa.sendrecv(t, t, 1 - me, 1 - me, pipe_id={{me|0}})  # here
        nisa.dma_copy(out[mine], t[:4])
        """,
    ),
}

WARNINGS = {
    "cores that write the same values": on_two_cores(
        "race:same_values",
        "rows = {{slice(8)|mine}}\nnisa.dma_copy(out[rows], x[rows])  # here",
    ),
    "cores that both clear the output, and then write the same values": on_two_cores(
        "race:same_values",
        """
        rows = {{slice(8)|mine}}
        nisa.dma_copy(out[rows], nl.zeros(x[rows].shape, x.dtype))
        nisa.dma_copy(out[rows], x[rows])  # here
        """,
    ),
    "a race whose value is not used": on_two_cores(
        "race:no_effect",
        """
        {{pass|nisa.core_barrier(x, (0, 1))}}
        nisa.dma_copy(x[mine], nl.zeros((4, 8), nl.float32))
        nisa.dma_copy(out[mine], nl.ones((4, 8), nl.float32))
        """,
    ),
    "a slice that runs into its neighbour": rule("out_of_bounds:view", "t[:, :8][:, :{{12|8}}]"),
    "a tile in the compiler's part of SBUF": rule(
        "capacity:reserved",
        "nl.ndarray(x.shape, x.dtype, address=(0, nl.tile_size.sbuf_fmax_bytes - {{64|128}}))",
    ),
    "a root beyond its range": rule(
        "out_of_range:sqrt", "nisa.activation(t, nl.sqrt, t, bias={{3e5|2e5}})"
    ),
    "a bias that trn1 may drop": rule(
        "compiler_bug",
        "nisa.activation(t, nl.{{copy|relu}}, t, t[:, :1])",
        options=("--arch=trn1",),
    ),
    "an output that is half NaN": Pair(
        "unjudged:nan", "nl.store(out, nl.log({{|2 + }}nl.load(x)))"
    ),
    "a staging tile outside a plain range": Pair(
        "hoisted_buffer",
        """
        tile = nl.ndarray((128, 64), nl.float32)  # here
        total = nl.zeros((128, 64), nl.float32)
        for i in range(2):
            tile{{[...]|}} = nl.load(x[:, nl.ds(64 * i, 64)])
            total[...] = total + tile
            nl.store(out[:, nl.ds(64 * i, 64)], total)
        """,
    ),
    "a needless sequential_range": Pair(
        "could_be_affine",
        """
        for i in nl.{{sequential|affine}}_range(2):  # here
            nl.store(out[:, nl.ds(64 * i, 64)], nl.load(x[:, nl.ds(64 * i, 64)]))
        """,
    ),
    "more live tiles than SBUF holds": Pair(
        "spill",
        """
        tiles = nl.ones(({{13|12}}, nl.par_dim(128), 4000), nl.float32)  # here
        total = nl.zeros((128, 1), nl.float32)
        for i in nl.affine_range(tiles.shape[0]):
            total += tiles[i, :, 0]
        nl.store(out, total)
        """,
        "128x1:float32",
    ),
}
