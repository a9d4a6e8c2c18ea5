"""What production kernels use, against NumPy: indices, searches, narrow floats, bits and cores."""

import textwrap

import numpy as np
import pytest

from nki_checking import CURRENT, LEGACY, check, run, source

HEAD = """
def into(shape, dtype, instruction, *operands, **options):
    tile = nl.ndarray(shape, dtype)
    instruction(tile, *operands, **options)
    return tile

def stored(tile):
    out = nl.ndarray(tile.shape, tile.dtype, buffer=nl.shared_hbm)
    nl.store(out, tile)
    return out

F, U, R = nl.float32, nl.uint32, nisa.reduce_cmd
"""


def outputs_of(tilecheck, parameters, body, *arguments, options=()):
    """The kernel loads each parameter into a tile of its name in capitals."""
    loads = "".join(f"{name.upper()} = nl.load({name})\n" for name in parameters.split(", "))
    lines = textwrap.indent(loads + textwrap.dedent(body), "    ")
    text = f"{CURRENT}{HEAD}\n@nki.jit\ndef kernel({parameters}):\n{lines}"
    return run(tilecheck, text, *arguments, options=options)


def saved(tilecheck, name, array):
    np.save(tilecheck.folder / name, array)
    return f"{name}.npy"


def assert_all_equal(outputs, expected):
    for number, (got, want) in enumerate(zip(outputs, expected, strict=True)):
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6, err_msg=f"output {number}")


def test_indirect_transfers(tilecheck):
    body = """
        rows = [[6, 16], [1, 6]]
        kept = nl.ones((16, 6), F)
        nisa.dma_copy(kept, x[:8].ap(rows, vector_offset=I), oob_mode=nisa.oob_mode.skip)
        register = nisa.register_alloc()
        nisa.register_load(register, I[:1])
        added = nl.ones((16, 6), F)
        nisa.dma_compute(added, [added, x.ap(rows, vector_offset=I)], nl.add)
        order = into((16, 1), nl.int32, nisa.iota, [[0, 1]], 15, -1)
        scattered, four = stored(X), nl.full((1, 1), 4, U)
        place = scattered.ap(rows, vector_offset=order)
        nisa.dma_compute(place, [place, X], nl.add)
        return (
            stored(nl.load(x.ap(rows, vector_offset=I))),
            stored(kept),
            stored(nl.load(x.ap([[6, 1], [1, 3]], offset=2, scalar_offset=register))),
            stored(nl.load(x.select(0, I[:1]).reshape((1, 6)))),
            stored(nl.exp(X.ap([[6, 16], [1, 1]], scalar_offset=four, indirect_dim=1))),
            stored(into((6, 16), F, nisa.dma_transpose, x.ap(rows, vector_offset=I))),
            stored(added),
            scattered,
            stored(into((16, 6), F, nisa.dma_compute, [x, X, x], nl.add)),
        )
        """
    (x, i), outputs = outputs_of(tilecheck, "x, i", body, "16x6:float32", "16x1:int32:0..15")
    at = i[:, 0]
    assert at.min() < 8 <= at.max()
    kept = np.where(i < 8, x[at], 1)
    first = x[at[:1]]
    expected = x[at], kept, first[:, 2:5], first, np.exp(x[:, 4:5]), x[at].T, 1 + x[at], x + x[::-1]
    assert_all_equal(outputs, [*expected, 3 * x])


def test_a_legacy_kernel_indexes_with_a_tile(tilecheck):
    body = """
        p, f = nl.mgrid[0:8, 0:4]
        rows = nisa.iota(nl.arange(8)[:, None] * 3, nl.int32) % 8
        nl.store(out[p, f], nl.load(x[rows, f]))
        """
    (x,), (out,) = run(tilecheck, source(body, LEGACY), "8x4:float32")
    assert np.array_equal(out, x[np.arange(8) * 3 % 8])


def test_gathers_on_the_chip(tilecheck):
    body = """
        return (
            stored(into((32, 2), F, nisa.nc_n_gather, X, I)),
            stored(into((32, 20, 2), F, nisa.local_gather, X, nl.copy(I, nl.uint16), 2, 20)),
        )
        """
    (x, i), outputs = outputs_of(tilecheck, "x, i", body, "32x20:float32", "32x2:uint32")
    pairs = x.reshape(32, 10, 2)
    local = [pairs[p : p + 16, i[p : p + 16].T.ravel()[:20]] for p in (0, 16)]
    assert_all_equal(outputs, [np.take_along_axis(x, i.astype(int), 1), np.concatenate(local)])


def test_the_eight_largest_and_their_places(tilecheck):
    body = """
        best = into((1, 8), F, nisa.max8, X)
        places = nl.ndarray((1, 8), U)
        rest = into(X.shape, F, nisa.nc_match_replace8, X, V, -1.0, places)
        found = into((1, 8), U, nisa.nc_find_index8, X, V)
        absent = into((1, 8), nl.uint16, nisa.nc_find_index8, X, nl.add(V, 100))
        return [stored(each) for each in (best, places, rest, found, absent)]
        """
    x = saved(tilecheck, "x", np.array([[1.0, 2, 3, 4, *[8] * 7]]))
    v = saved(tilecheck, "v", np.array([[3.0, *[8] * 7]]))
    _, outputs = outputs_of(tilecheck, "x, v", body, x, v)
    assert [each[0].tolist() for each in outputs] == [
        [*[8] * 7, 4],
        [2, 10, 9, 8, 7, 6, 5, 4],
        [1, 2, -1, 4, *[-1] * 7],
        [2, 4, 5, 6, 7, 8, 9, 10],
        [0xFFFF] * 8,
    ]


def test_nonzero_with_count_works_on_every_sixteenth_partition(tilecheck):
    body = """
        found = nl.full((17, 9), 7, nl.int32)
        nisa.nonzero_with_count(found, X, index_offset=16, padding_val=-1)
        return stored(found)
        """
    (x,), (out,) = outputs_of(tilecheck, "x", body, "17x8:int32:0..1")
    for row in 0, 16:
        places = (np.flatnonzero(x[row]) + 16).tolist()
        assert out[row].tolist() == [*places, *[-1] * (8 - len(places)), len(places)]
    assert (out[1:16] == 7).all()


def test_selections_and_what_the_engines_keep_between_calls(tilecheck):
    body = """
        low, high = nl.full((64, 1), 12, F), nl.add(nl.multiply(X[:, :1], 4), 16)
        peak, total, largest = (nl.ndarray((64, 1), F) for _ in range(3))
        ranged = into(X.shape, F, nisa.range_select, X, nl.greater_equal, nl.less, low, high,
                      reduce_res=peak, range_start=10)
        positive, copied = nl.greater(X, 0, dtype=nl.uint8), nl.ones(X.shape, F)
        nisa.tensor_copy_predicated(copied, X, positive, reverse_pred=True)
        chosen = into(X.shape, F, nisa.select_reduce, positive, X, -2.0, largest, R.reset_reduce)
        into(X.shape, F, nisa.activation, nl.exp, X, reduce_op=nl.add, reduce_cmd=R.reset_reduce)
        into(X.shape, F, nisa.activation, nl.square, X, None, 1.0, nl.add, total, R.reduce)
        running = into(X.shape, F, nisa.tensor_scalar_cumulative, X, nl.multiply, nl.add, 2.0)
        going_on = into(X.shape, F, nisa.tensor_scalar_cumulative, X, nl.add, nl.add, 0.0, None,
                        R.reduce)
        mask = [31 - i for i in nl.range(8)] + [255] * 4 + [0] * 20
        shuffled = nl.zeros(X.shape, F)
        nisa.nc_stream_shuffle(shuffled, X, mask)
        return [stored(each) for each in (
            ranged, peak, copied, chosen, largest, total, running, going_on, shuffled,
            into((1, 12), F, nisa.tensor_partition_reduce, nl.maximum, X),
            into(X.shape, F, nisa.tensor_scalar, X, nl.abs, None),
            into(X.shape, F, nisa.exponential, X, 0.5),
            into(X.shape, F, nisa.activate2, nl.prelu, X, 2.0, 0.5, nl.multiply, nl.subtract, 0.1),
        )]
        """
    (x,), outputs = outputs_of(tilecheck, "x", body, "64x12:float32", options=["--arch=trn3"])
    places, lowest = np.arange(10, 22), np.finfo("float32").min
    ranged = np.where((places >= 12) & (places < x[:, :1] * 4 + 16), x, lowest)
    chosen, y = np.where(x > 0, x, -2), 2 * x - 0.5
    shuffled = x.reshape(2, 32, 12)[:, [*range(31, 23, -1), *[0] * 24]]
    shuffled[:, 8:12] = 0
    expected = [
        ranged,
        ranged.max(1)[:, None],
        np.where(x > 0, 1, x),
        chosen,
        chosen.max(1)[:, None],
    ]
    expected += [
        (np.exp(x) + x * x).sum(1)[:, None],
        2 * x.cumsum(1),
        2 * x.sum(1)[:, None] + x.cumsum(1),
    ]
    expected += [
        shuffled.reshape(64, 12),
        x.max(0)[None],
        abs(x),
        np.exp(x - 0.5),
        np.where(y > 0, y, y / 10),
    ]
    assert_all_equal(outputs, expected)


def test_bits(tilecheck):
    body = """
        return [stored(each) for each in (
            into(I.shape, I.dtype, nisa.tensor_scalar, I, nl.left_shift, 9, False,
                 nl.bitwise_or, 5),
            into(I.shape, I.dtype, nisa.tensor_scalar, I, nl.right_shift, 3),
            into(I.shape, I.dtype, nisa.tensor_tensor, I, nl.invert(I[:, ::-1]), nl.bitwise_xor),
            into(I.shape, nl.uint8, nisa.tensor_scalar, I, nl.bitwise_and, -2),
            nl.copy(X.view(nl.uint8)),
            nl.bitwise_and(X.view(nl.int32), 0x7FFFFFFF).view(F),
            nl.copy(nl.copy(I.view(F)).view(nl.int16)),
        )]
        """
    (x, i), outputs = outputs_of(
        tilecheck, "x, i", body, "8x6:float32", "8x512:int16:-32768..32767"
    )
    i = i.astype("int16")
    assert np.isnan(i.view("float32")).any()
    shifted = (i.view("uint16") >> 3).view("int16")
    expected = (
        i << 9 | 5,
        shifted,
        i ^ ~i[:, ::-1],
        (i & -2).astype("uint8"),
        x.view("uint8"),
        abs(x),
        i,
    )
    assert all(map(np.array_equal, outputs, expected))


def test_only_the_gpsimd_engine_computes_on_whole_32_bit_integers(tilecheck):
    body = """
        one = nl.ones((1, 1), nl.int32)
        return [stored(each) for each in (
            into((1, 1), nl.int32, nisa.tensor_tensor, I, one, nl.add),
            into((1, 1), nl.int32, nisa.tensor_tensor, I, one, nl.add, nisa.engine.vector),
            into((1, 1), nl.int32, nisa.tensor_scalar, I, nl.add, 1.0),
            into((1, 1), nl.int32, nisa.tensor_reduce, nl.maximum, I, 1),
        )]
        """
    _, outputs = outputs_of(tilecheck, "i", body, saved(tilecheck, "i", [[2**24 + 1]]))
    assert [each.item() - 2**24 for each in outputs] == [2, 0, 0, 0]


@pytest.mark.parametrize(
    ("name", "fraction_bits", "bias", "finite", "beyond"),
    [
        ("float8_e4m3", 3, 7, 120, np.inf),
        ("float8_e4m3fn", 3, 7, 127, np.nan),
        ("float8_e5m2", 2, 15, 124, np.inf),
    ],
)
def test_every_8_bit_float_and_every_tie(tilecheck, name, fraction_bits, bias, finite, beyond):
    codes = np.arange(finite + 1)
    exponents, fractions = divmod(codes, 2**fraction_bits)
    values = ((exponents > 0) + fractions / 2**fraction_bits) * 2.0 ** (
        np.maximum(exponents, 1) - bias
    )
    ties = (values[:-1] + values[1:]) / 2
    given = np.stack([values[:-1], ties * 0.9999, ties, ties * 1.0001, -values[:-1]])
    values[-1] = beyond
    even = values[(codes[:-1] + 1) // 2 * 2]
    body = f"narrow = nl.copy(X, nl.{name})\n"
    body += "return stored(narrow), stored(nl.copy(narrow[:1].view(nl.uint8)))"
    _, (got, bits) = outputs_of(tilecheck, "x", body, saved(tilecheck, "x", given))
    np.testing.assert_array_equal(got, [values[:-1], values[:-1], even, values[1:], -values[:-1]])
    assert bits[0].tolist() == codes[:-1].tolist()


def test_a_double_row_matmul(tilecheck):
    body = """
        product = nl.ndarray((5, 7), F, nl.psum)
        nisa.nc_matmul(product, A, B, perf_mode=nisa.matmul_perf_mode.double_row)
        return stored(product)
        """
    (a, b), outputs = outputs_of(tilecheck, "a, b", body, "9x2x5:float8_e4m3", "9x2x7:float8_e5m2")
    assert_all_equal(outputs, [np.einsum("khm,khn->mn", a, b)])


def test_mx_quantization_and_products(tilecheck):
    body = """
        data, scales = nl.ndarray((64, 6), nl.float8_e4m3fn_x4), nl.zeros((64, 6), nl.uint8)
        nisa.quantize_mx(data, X, scales)
        product = nl.ndarray((2, 6), F, nl.psum)
        nisa.nc_matmul_mx(product, W, data, S, scales)
        return stored(product), stored(scales), stored(nl.copy(data.view(nl.float8_e4m3fn)))
        """
    given = "64x24:bfloat16:-40..40", "64x2:float4_e2m1fn_x4", "64x2:uint8:125..129"
    (x, w, s), (product, scales, data) = outputs_of(
        tilecheck, "x, w, s", body, *given, options=["--arch=trn3"]
    )
    homes = np.arange(64) // 32 * 32 + np.arange(64) % 32 // 8
    peaks = np.abs(x).reshape(8, 8, 6, 4).max((1, 3))
    assert np.array_equal(scales[homes[::8]], np.floor(np.log2(peaks)) - 7 + 127)
    right = data.reshape(64, 6, 4) * 2.0 ** (scales[homes, :, None] - 127.0)
    np.testing.assert_allclose(right.reshape(64, 24), x, rtol=2**-4, atol=2**-10)
    codes = w[..., None].astype(int) >> np.arange(0, 16, 4) & 15
    left = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])[codes & 7] * np.where(codes < 8, 1, -1)
    left *= 2.0 ** (s[homes, :, None] - 127.0)
    np.testing.assert_allclose(product, np.einsum("kmj,knj->mn", left, right), rtol=1e-4)


def test_loops_on_registers_follow_the_data(tilecheck):
    body = """
        count = nisa.register_alloc(n)
        total, place = nl.zeros((1, 4), F), nl.zeros((1, 1), nl.int32)
        for i in nl.dynamic_range(1, count):
            row = nl.load(x.ap([[4, 1], [1, 4]], scalar_offset=i))
            nisa.tensor_tensor(total, total, row, nl.add)
        while count:
            nisa.tensor_scalar(N, N, nl.right_shift, 1)
            nisa.register_load(count, N)
            nisa.tensor_scalar(place, place, nl.add, 1)
        return stored(total), stored(place)
        """
    (x, _), outputs = outputs_of(tilecheck, "x, n", body, "9x4:float32", "1x1:int32:6..6")
    assert_all_equal(outputs, [x[1:6].sum(0)[None], [[3]]])


def test_two_cores_exchange_tiles_at_the_same_addresses(tilecheck):
    body = """
        me = nl.program_id(0)
        mine, theirs = loaded(x[me], address=(0, 0)), on_chip(x[me], address=(0, 64))
        nisa.sendrecv(mine, theirs, 1 - me, 1 - me, 0, nisa.dma_engine.gpsimd_dma)
        nisa.dma_copy(out[me], nl.subtract(mine, theirs))
        """
    (x,), (out,) = run(tilecheck, source(body, CURRENT), "2x8x4:float32", options=["--grid=2"])
    assert np.array_equal(out, x - x[::-1])


def test_a_mistake_on_the_second_core_names_its_line(tilecheck):
    barrier = "nisa.core_barrier(out, (0, 1))"
    body = f"{barrier}\nassert nl.program_id(0) == 0\n{barrier}"
    status, report = check(tilecheck, source(body, CURRENT), "8x8:float32", options=["--grid=2"])
    assert (status, "assert nl.program_id(0) == 0" in report["reason"]) == (2, True)


def test_nki_objects_get_the_initializers_of_the_language_guide(tilecheck):
    header = CURRENT + textwrap.dedent("""
        from dataclasses import dataclass, field

        @dataclass(frozen=True)
        class Decorated(nl.NKIObject):
            given: int
            left_out: int
            listed: list = field(default_factory=list)

        class Bare(nl.NKIObject):
            first: int = 1
            unannotated = 2
            def __post_init__(self):
                self.total = self.first + self.unannotated
        """)
    body = """
        assert vars(Decorated(4)) == {"given": 4, "left_out": None, "listed": []}
        assert (Bare().total, Bare(5, unannotated=7).total) == (3, 12)
        if x:
            nl.store(out, loaded(x))
        """
    run(tilecheck, source(body, header), "8x8:float32")


def test_a_stored_trace_keeps_every_kind_of_statement(tilecheck):
    body = """
        me, rows = nl.program_id(0), nl.ndarray((8, 1), nl.int32)
        nisa.iota(rows, [[0, 1]], me, 1)
        nisa.tensor_scalar(rows, rows, nl.add, 0)
        nisa.core_barrier(out, (0, 1))
        tile = nl.load(x.ap([[8, 8], [1, 8]], vector_offset=rows, dtype=nl.int32)).view(nl.float32)
        nisa.activation(tile, nl.cos, tile)
        nisa.max8(tile, tile)
        nisa.dma_copy(out.ap([[8, 8], [1, 8]], vector_offset=rows), tile)
        """
    _, report = check(
        tilecheck, source(body, CURRENT), "8x8:float32", options=["--grid=2", "--save=a.json"]
    )
    assert [it["signature"] for it in report["findings"]] == [
        "tile_limit:operator",
        "out_of_bounds:indirect",
    ]
    (tilecheck.folder / "k.py").unlink()
    _, stored = tilecheck.json("replay", "a.json")
    assert stored["findings"] == report["findings"]
    assert stored["warnings"][0]["signature"] == "unjudged:stored_trace"
    assert ".view(nl.int32)" in tilecheck("explain", "a.json").stdout
    assert tilecheck("shrink", "a.json", "-o", "b.json").returncode == 1
