"""Each call and form that we model, against NumPy."""

import math
import textwrap

import numpy as np
import pytest

from nki_checking import CURRENT, LEGACY, run, source

erf = np.vectorize(math.erf)
P, F = np.mgrid[0:64, 0:24]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def slope(function, x):
    return (function(x + 1e-6) - function(x - 1e-6)) / 2e-6


def scanned(a, b, state):
    return np.stack([state := a[:, i] * state + b[:, i] for i in range(a.shape[1])], axis=1)


def rows(array):
    return array.reshape(len(array), -1)


def stats(x):
    return [np.full(len(x), x.shape[1]), x.mean(1), x.var(1) * x.shape[1]]


# a and b are 64 by 24 tiles, c is a column, and p and f are index tiles.
LANGUAGE = {
    "nl.add(a, c)": lambda a, b, c: a + c,
    "nl.subtract(2, a)": lambda a, b, c: 2 - a,
    "nl.multiply(a, b[0:1])": lambda a, b, c: a * b[0],
    "nl.divide(a, nl.exp(b))": lambda a, b, c: a / np.exp(b),
    "nl.maximum(a, nl.minimum(b, 0.25))": lambda a, b, c: np.maximum(a, np.minimum(b, 0.25)),
    "nl.rsqrt(nl.square(a) + 1)": lambda a, b, c: (a * a + 1) ** -0.5,
    "1 / (3 - a) * -b / 2": lambda a, b, c: 1 / (3 - a) * -b / 2,
    "nl.where(a > b, a, 7)": lambda a, b, c: np.where(a > b, a, 7),
    "nl.where(~(a > 0) & (b <= c), a, b)": lambda a, b, c: np.where((a <= 0) & (b <= c), a, b),
    "nl.trunc(a * 3) + nl.tan(b)": lambda a, b, c: np.trunc(a * 3) + np.tan(b),
    "nl.mish(a)": lambda a, b, c: a * np.tanh(np.log1p(np.exp(a))),
    "nl.gelu_apprx_sigmoid(a)": lambda a, b, c: a * sigmoid(1.702 * a),
    "nl.gelu(a)": lambda a, b, c: a * (1 + erf(a / math.sqrt(2))) / 2,
    "nl.sum(a, axis=1)": lambda a, b, c: rows(a.sum(1)),
    "nl.prod(a[:, :3], axis=[-1])": lambda a, b, c: rows(a[:, :3].prod(1)),
    "nl.min(a.reshape((64, 4, 6)), axis=2)": lambda a, b, c: a.reshape(64, 4, 6).min(2),
    "nl.max(a.reshape((64, 4, 6)), 1, keepdims=True)": lambda a, b, c: a.reshape(64, 4, 6).max(
        1, keepdims=True
    ),
    "nl.mean(a, axis=1)": lambda a, b, c: rows(a.mean(1)),
    "nl.var(a, axis=1)": lambda a, b, c: rows(a.var(1)),
    "nl.softmax(a, axis=1)": lambda a, b, c: np.exp(a) / rows(np.exp(a).sum(1)),
    "nl.arctan(a) + nl.abs_max(a, b)": lambda a, b, c: (
        np.arctan(a) + np.where(abs(a) > abs(b), a, b)
    ),
    "nl.fmod(a * 5, -2.0)": lambda a, b, c: np.fmod((a * 5).astype("float32"), -2),
    "nl.silu_dx(a)": lambda a, b, c: slope(lambda x: x * sigmoid(x), a),
    "nl.gelu_dx(a)": lambda a, b, c: slope(lambda x: x * (1 + erf(x / math.sqrt(2))) / 2, a),
    "nl.gelu_apprx_sigmoid_dx(a)": lambda a, b, c: slope(lambda x: x * sigmoid(1.702 * x), a),
    "nl.erf_dx(a)": lambda a, b, c: slope(erf, a),
    "nl.rms_norm(a, b, 1, 24)": lambda a, b, c: a * b / np.sqrt(rows((a * a).mean(1)) + 1e-6),
    "nl.transpose(a)": lambda a, b, c: a.T,
    "nl.load_transpose2d(x[4:9])": lambda a, b, c: a[4:9].T,
    "nl.matmul(a, b, transpose_x=True)": lambda a, b, c: a.T @ b,
    "nl.matmul(a, b[:24])": lambda a, b, c: a @ b[:24],
    "nl.broadcast_to(a[0:1], shape=(32, 24))": lambda a, b, c: np.tile(a[0], (32, 1)),
    "nl.copy(a, dtype=nl.float16)": lambda a, b, c: a.astype(np.float16),
    "nl.copy(a[..., -1])": lambda a, b, c: a[:, -1:],
    "nl.copy(a[32:, 20:3:-4])": lambda a, b, c: a[32:, 20:3:-4],
    "nl.copy(a[:, nl.ds(3, 9)][:, 1::2])": lambda a, b, c: a[:, 4:12:2],
    "nl.load(x[3:9].reshape((9, 16)))": lambda a, b, c: a[3:9].reshape(9, 16),
    "nl.full((2, 3), 1.5, nl.float32) + nl.zeros_like(a[:2, :3])": lambda *_: np.full((2, 3), 1.5),
}

# In the current dialect these get a `dst`.
ISA = {
    "activation(nl.exp, a, bias=c, scale=0.5)": lambda a, b, c: np.exp(a / 2 + c),
    "activation(nl.sigmoid, a, scale=c)": lambda a, b, c: sigmoid(a * c),
    "reciprocal(nl.exp(a))": lambda a, b, c: np.exp(-a),
    "tensor_copy(a[:, 3:9])": lambda a, b, c: a[:, 3:9],
    "tensor_tensor(a, b.reshape((64, 2, 12)), nl.subtract)": lambda a, b, c: a - b,
    "tensor_scalar(a, nl.subtract, c, True, nl.multiply, 0.25)": lambda a, b, c: (c - a) / 4,
    "scalar_tensor_tensor(data=a, op0=nl.multiply, operand0=c, op1=nl.subtract, operand1=b, "
    "reverse1=True)": lambda a, b, c: b - a * c,
    "tensor_reduce(nl.maximum, a, axis=[1], negate=True)": lambda a, b, c: -rows(a.max(1)),
    "tensor_tensor_scan(a, b, c, nl.multiply, nl.add)": lambda a, b, c: scanned(a, b, c[:, 0]),
    "bn_stats(a[:, :7])": lambda a, b, c: np.stack(stats(a[:, 0:7:2]) + stats(a[:, 1:7:2]), 1),
    "nc_transpose(a[:32])": lambda a, b, c: a[:32].T,
    "dma_transpose(x.reshape((64, 4, 6)))": lambda a, b, c: a.reshape(64, 4, 6).T,
}

ONLY_LEGACY = {
    "nl.copy(a[p, 23 - f])": lambda a, b, c: a[:, ::-1],
    "nl.sum(a, axis=1, mask=(f >= 3) & (f < 9))": lambda a, b, c: rows(a[:, 3:9].sum(1)),
    "nl.matmul(a[p < 40], b[p < 40], transpose_x=True)": lambda a, b, c: a[:40].T @ b[:40],
    "nisa.nc_matmul(a, b.reshape((64, 4, 6))[:, 1:, :5])": lambda a, b, c: np.einsum(
        "km,kij->mij", a, b.reshape(64, 4, 6)[:, 1:, :5]
    ),
    "nisa.affine_select(p >= 2 * f, a, -9.0)": lambda a, b, c: np.where(P >= 2 * F, a, -9),
    "nisa.iota(3 * p - f, nl.int32)": lambda a, b, c: 3 * P - F,
    "nisa.memset((3, 2), 4, nl.int8)": lambda a, b, c: np.full((3, 2), 4),
    "nisa.bn_aggr(nisa.bn_stats(a, mask=f < 5))": lambda a, b, c: np.stack(
        [a[:, :5].mean(1), a[:, :5].var(1)], 1
    ),
    "nisa.tensor_reduce(np.max, np.float32(2) * np.exp(a), 1)": lambda a, b, c: rows(
        2 * np.exp(a).max(1)
    ),
    "nl.load(nl.shared_constant(np.tri(3), dtype=np.float32))": lambda a, b, c: np.tri(3),
    "nl.load(nl.shared_identity_matrix(4))": lambda a, b, c: np.eye(4),
}

ONLY_CURRENT = {
    "nl.copy(a.ap([[24, 32], [1, 3], [6, 4]], offset=32 * 24 + 2))": lambda a, b, c: (
        a[32:].reshape(32, 4, 6)[:, :, 2:5].transpose(0, 2, 1)
    ),
    "nl.load(x[2:].ap([[1, 24], [24, 5]]))": lambda a, b, c: a[2:7].T,
    "nl.copy(a.reshape_dim(1, (4, -1)).permute((0, 2, 1)).select(1, 5))": lambda a, b, c: a[
        :, 5::6
    ],
    "into((64, 24), nisa.iota, [[-1, 24]], 5, 3)": lambda a, b, c: 3 * P - F + 5,
    "into((64, 24), nisa.affine_select, [[-2, 24]], 1, a, -9.0, nl.greater_equal)": (
        lambda a, b, c: np.where(P >= 2 * F, a, -9)
    ),
    "into((3, 2), nisa.memset, 4.0)": lambda a, b, c: np.full((3, 2), 4),
}

EVERY_CALL = """
def into(shape, instruction, *operands, **options):
    tile = nl.ndarray(shape, nl.float32)
    instruction(tile, *operands, **options)
    return tile

def stored(tile):
    out = nl.ndarray(tile.shape, tile.dtype, buffer=nl.shared_hbm)
    nl.store(out, tile)
    return out

@nki.jit
def kernel(x, y, z):
    a, b, c = nl.load(x), nl.load(y), nl.load(z)
    {setup}
    return [{results}]
"""


def assert_calls(tilecheck, header, setup, calls):
    results = ", ".join(f"stored({call})" for call in calls)
    text = header + "import numpy as np\n" + EVERY_CALL.format(setup=setup, results=results)
    inputs, outputs = run(tilecheck, text, "64x24:float32", "64x24:float32", "64x1:float32")
    for (call, expect), output in zip(calls.items(), outputs, strict=True):
        expected = expect(*(array.astype(float) for array in inputs))
        assert output.shape == expected.shape, call
        np.testing.assert_allclose(output, expected, rtol=1e-5, atol=1e-5, err_msg=call)


def test_the_legacy_calls(tilecheck):
    calls = LANGUAGE | {f"nisa.{call}": expect for call, expect in ISA.items()} | ONLY_LEGACY
    assert_calls(tilecheck, LEGACY, "p, f = nl.mgrid[0:64, 0:24]", calls)


def test_the_current_calls(tilecheck):
    calls = LANGUAGE | ONLY_CURRENT
    for call, expect in ISA.items():
        name, operands = call.split("(", 1)
        shape = expect(np.ones((64, 24)), np.ones((64, 24)), np.ones((64, 1))).shape
        calls[f"into({shape}, nisa.{name}, {operands}"] = expect
    assert_calls(tilecheck, CURRENT, "", calls)


def with_columns(x, columns, values):
    result = x.copy()
    result[:, columns] = values
    return result


# Each writes `out` from x, which is 8 by 8.
FORMS = {
    "an if on a loop variable": (
        """
        for i in nl.affine_range(8):
            column = nl.load(x[:, i])
            if i == 0 or not i < 7:
                column[...] = i
            elif 2 <= i < 6 and i % 2:
                column *= -2
            else:
                column -= nl.exp(column)
            nl.store(out[:, i], column)
        """,
        lambda x: with_columns(
            with_columns(x - np.exp(x), [3, 5], -2 * x[:, [3, 5]]), [0, 7], [0, 7]
        ),
    ),
    "a bound that depends on a loop": (
        """
        for i in nl.affine_range(8):
            total = nl.zeros((8, 1), nl.float32)
            for j in nl.affine_range(i + 1):
                total += nl.load(x[:, j])
            nl.store(out[:, i], total)
        """,
        lambda x: x.cumsum(1),
    ),
    "a last slice that min cuts short": (
        """
        for start in nl.affine_range(0, 8, 3):
            end = min(start + 3, 8)
            nl.store(out[:, start:end], nl.load(x[:, start:end]) + start // 3)
        """,
        lambda x: x + np.arange(8) // 3,
    ),
    "a plain range that needs its values": (
        """
        factor = 1
        for _ in range(3):
            factor *= 2
        for i in range(8):
            nl.store(out[:, i], nl.load(x[:, [3, 1, 4, 1, 5, 2, 6, 5][i]]) * factor)
        """,
        lambda x: 8 * x[:, [3, 1, 4, 1, 5, 2, 6, 5]],
    ),
    **{
        f"a plain range in {formula}": (
            f"for i in range(1, 9): nl.store(out[:, i - 1], nl.load(x[:, i - 1]) + ({formula}))",
            lambda x, formula=formula: x + [eval(formula, {"i": i}) for i in range(1, 9)],
        )
        for formula in ["1 << i", "i >> 1 | i & 2 ^ 3", "i**2", "9 % i", "abs(i - 4)"]
        + [f"1 if i {relation} 2.5 else 0" for relation in ("<", ">=", "==", "!=")]
    },
    "a plain range with a choice of values": (
        """
        for i in range(7, -1, -1):
            if i < 3:
                factor = 2
            else:
                factor = 5
            nl.store(out[:, i], nl.load(x[:, i]) * factor)
        """,
        lambda x: x * np.where(np.arange(8) < 3, 2, 5),
    ),
    "loop_reduce into tiles of each kind": (
        """
        peak = nl.ndarray((8, 2), nl.float32)
        total = nl.ones((8, 1), nl.float32)
        for i in nl.affine_range(4):
            for j in nl.static_range(2):
                peak[:, j] = nl.loop_reduce(nl.load(x[:, 4 * j + i]), nl.maximum, [i])
            total[...] = nl.loop_reduce(nl.load(x[:, i]), nl.add, [i])
            least = nl.loop_reduce(nl.load(x[:, i]), nl.minimum, i)
        nl.store(out, peak[:, 0] * peak[:, 1] + total - least)
        """,
        lambda x: np.broadcast_to(
            rows(x[:, :4].max(1) * x[:, 4:].max(1) + 1 + x[:, :4].sum(1) - x[:, :4].min(1)), x.shape
        ),
    ),
    "a result that is assigned and then used again": (
        """
        tile = nl.ndarray(x.shape, nl.float32)
        doubled = nl.load(x) * 2
        tile[...] = doubled
        tile += 1
        nl.store(out, tile * doubled)
        """,
        lambda x: (2 * x + 1) * 2 * x,
    ),
    "a cast on the way to a wider tile": (
        """
        tile = nl.ndarray(x.shape, nl.float32)
        tile[...] = nl.multiply(nl.load(x), 9, dtype=nl.int32)
        nl.store(out, tile)
        """,
        lambda x: np.round(9 * x),
    ),
    "a masked result leaves the rest as it was": (
        """
        p, f = nl.mgrid[0:8, 0:8]
        tile = nl.ones(x.shape, nl.float32)
        tile[p, f] = nl.load(x[p, f], mask=f < 3)
        tile += nl.load(x[p, f], mask=f > 5)
        nl.store(out, tile)
        """,
        lambda x: np.hstack([x[:, :3], np.ones((8, 3)), 1 + x[:, 6:]]),
    ),
    "matmuls onto PSUM that was never zeroed": (
        """
        total = nl.ndarray(x.shape, nl.float32, buffer=nl.psum)
        for k in nl.affine_range(2):
            half = nl.load(x[nl.ds(4 * k, 4)])
            total += nisa.nc_matmul(half, half)
        nl.store(out, total)
        """,
        lambda x: x.T @ x,
    ),
    "reductions on the side, in place": (
        """
        tile, side = nl.load(x), nl.ones((8, 1), nl.float32)
        tile[...] = nisa.activation_reduce(nl.exp, tile, nl.add, side, bias=side)
        tile[...] = nisa.tensor_scalar_reduce(tile, nl.divide, side, nl.max, side)
        nl.store(out, tile - side)
        """,
        lambda x: (np.exp(x) - rows(np.exp(x).max(1))) / rows(np.exp(x).sum(1)),
    ),
    "several tiles in one transfer": (
        """
        tiles = nl.ndarray((2, nl.par_dim(4), 8), nl.float32)
        tiles[...] = nl.load(x.reshape(tiles.shape))
        tiles[1] = tiles[1] - tiles[0]
        nl.store(out.reshape(tiles.shape), tiles)
        """,
        lambda x: np.vstack([x[:4], x[4:] - x[:4]]),
    ),
    "a DMA that adds": (
        """
        nisa.dma_copy(dst=out, src=x)
        nisa.dma_copy(dst=out, src=nl.square(nl.load(x)), dst_rmw_op=nl.add)
        """,
        lambda x: x + x * x,
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_form_of_statement(tilecheck, name):
    body, expect = FORMS[name]
    (x,), (out,) = run(tilecheck, source(body), "8x8:float32")
    np.testing.assert_allclose(out, expect(x.astype(float)), rtol=1e-5, atol=1e-6)


def test_lists_of_tiles_and_implicit_accumulation(tilecheck):
    body = """
        halves = [loaded(x[4 * k : 4 * k + 4]) for k in nl.affine_range(2)]
        total = on_chip(x, nl.psum)
        for k in nl.affine_range(2):
            nisa.nc_matmul(dst=total, stationary=halves[k], moving=halves[k])
        nl.store(out, total)
        """
    (x,), (out,) = run(tilecheck, source(body, CURRENT), "8x8:float32")
    np.testing.assert_allclose(out, x.T @ x, atol=1e-5)


@pytest.mark.parametrize("header", [LEGACY, CURRENT])
def test_a_host_function_that_launches_a_grid(tilecheck, header):
    text = header + textwrap.dedent("""
        @nki.jit
        def numbered(x):
            out = nl.ndarray(x.shape, x.dtype, buffer=nl.shared_hbm)
            i, j = nl.program_id(0), nl.program_id(1)
            nl.store(out[i, j], nl.load(x[i, j]) + (i * nl.num_programs(1) + j))
            return out

        def kernel(x):
            return numbered[x.shape[:2]](x)
        """)
    (x,), (out,) = run(tilecheck, text, "2x3x4x5:int32")
    assert np.array_equal(out, x + np.arange(6).reshape(2, 3, 1, 1))
