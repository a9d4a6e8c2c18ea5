"""`quantize_mx` and `nc_matmul_mx`. Eight partitions by four numbers share one power of two."""

from tilecheck._nki import instruction, rules
from tilecheck._nki.assignment import write_to
from tilecheck._nki.chips import Version
from tilecheck._nki.dtypes import DTYPES, FLOAT32, PACKED
from tilecheck._nki.errors import Invalid
from tilecheck._nki.expression import Shape
from tilecheck._nki.index import Index, lane, lanes
from tilecheck._nki.instruction import as_rows, move, shaped
from tilecheck._nki.isa_current import accumulation
from tilecheck._nki.tensor import tile
from tilecheck._nki.trace import Value, call, current
from tilecheck._nki.view import View

_BIAS = 127.0
#: One less than the format's largest exponent, which leaves room for rounding up.
_HEADROOM = {"float8_e4m3fn_x4": 7.0, "float8_e5m2_x4": 14.0}
_BYTE = DTYPES["uint8"]


def _grid(data: View, numbers: int) -> Shape:
    """The groups of partitions, the partitions of a group, the elements, and their four numbers."""
    if data.shape[0] % 32 or numbers % (4 * data.shape[0]):
        raise Invalid(f"an MX tile has a multiple of 32 partitions and of 4 numbers: {data.shape}")
    return data.shape[0] // 8, 8, numbers // data.shape[0] // 4, 4


def _scales_in(given: object, grid: Shape) -> View:
    """Each 32 partitions keep their scales in the first four of them."""
    view = tile(given)
    rules.dtype_among(view, "a scale tile", "uint8", "float8_e8m0fnu")
    if view.size != view.shape[0] * grid[2]:
        raise Invalid(
            f"the scales need {grid[2]} elements a partition, and have the shape {view.shape}"
        )
    shape = (grid[0] // 4, 4, *view.shape[1:])
    return view.viewed(_BYTE).through(shape, [lane(0) * 32 + lane(1), *lanes(len(shape) - 2, 2)])


def _for_each_number(scales: View, grid: Shape) -> View:
    return shaped(scales, (grid[0], grid[2])).through(grid, [lane(0), lane(2)])


def quantize_mx(dst: object, src: object, dst_scale: object, name: str = "") -> None:
    trace, target, source = current(), tile(dst), tile(src)
    rules.needs(Version.gen4, "quantize_mx")
    rules.dtype_among(source, "src", "bfloat16", "float16")
    if target.dtype.name not in _HEADROOM:
        raise Invalid(f"dst must hold {' or '.join(_HEADROOM)}, not {target.dtype}")
    grid = _grid(source, source.size)
    x, placed = shaped(trace.staged(source), grid), _scales_in(dst_scale, grid)
    peaks, scales = (trace.scratch((grid[0], grid[2]), dtype) for dtype in (FLOAT32, _BYTE))
    trace.emit("reduce", _for_each_number(peaks, grid), call("abs", x), combine="maximum")
    exponent = call("right_shift", peaks.viewed(FLOAT32.bits), 23.0)
    trace.emit("elementwise", scales, call("subtract", exponent, _HEADROOM[target.dtype.name]))
    factor = call("power", 2.0, call("subtract", _BIAS, _for_each_number(scales, grid)))
    numbers = trace.scratch(grid, DTYPES[target.dtype.name.removesuffix("_x4")])
    trace.emit("elementwise", numbers, call("multiply", x, factor))
    write_to(target, move(shaped(numbers.viewed(target.dtype), (source.shape[0], grid[2]))))
    trace.emit("copy", placed, shaped(scales, placed.shape))


def _float4_values(words: View) -> Value:
    """A sign, and three bits for 0, 0.5, 1, 1.5, 2, 3, 4 or 6."""
    code = current().scratch(words.shape, _BYTE)
    current().emit(
        "elementwise", code, call("bitwise_and", call("right_shift", words, lane(3) * 4), 15.0)
    )
    size = call("bitwise_and", code, 7.0)
    steep = call(
        "maximum", call("subtract", size, 2.0), call("subtract", call("multiply", size, 2.0), 8.0)
    )
    value = call("maximum", call("multiply", size, 0.5), steep)
    return call("where", call("greater_equal", code, 8.0), call("negative", value), value)


def _dequantized(data: View, scales: object) -> View:
    """With the partitions first, and the four numbers of an element last."""
    if data.dtype.name not in PACKED:
        raise Invalid(f"an MX operand holds {', '.join(PACKED)}, not {data.dtype}")
    trace, grid = current(), _grid(data, 4 * data.size)
    words = shaped(trace.staged(data), (*grid[:3], 1))
    if data.dtype.itemsize == 2:
        numbers = _float4_values(words.through(grid, [*lanes(3), Index()]))
    else:
        numbers = words.viewed(DTYPES[data.dtype.name.removesuffix("_x4")])
    exponent = _for_each_number(trace.staged(_scales_in(scales, grid)), grid)
    values = trace.scratch(grid, FLOAT32)
    factor = call("power", 2.0, call("subtract", exponent, _BIAS))
    trace.emit("elementwise", values, call("multiply", numbers, factor))
    return values


def nc_matmul_mx(
    dst: object,
    stationary: object,
    moving: object,
    stationary_scale: object,
    moving_scale: object,
    tile_position: object = None,
    tile_size: object = None,
    accumulate: bool | None = None,
    name: str = "",
) -> None:
    rules.needs(Version.gen4, "nc_matmul_mx")
    target, rows, columns = tile(dst), as_rows(tile(stationary)), as_rows(tile(moving))
    if target.shape[0] != rows.shape[1] or target.size != rows.shape[1] * columns.shape[1]:
        raise Invalid(
            f"the product of {rows.shape} and {columns.shape} does not fit {target.shape}"
        )
    if {rows.buffer.space, columns.buffer.space} & {"psum"} or target.buffer.space != "psum":
        rules.broken("memory_space", "a matmul must read SBUF and write PSUM")
    rules.matmul_tiling(rows.shape[0], rows.shape[1], tile_position, tile_size)
    left = shaped(_dequantized(rows, stationary_scale), (*rows.shape, 4))
    right = shaped(_dequantized(columns, moving_scale), (columns.shape[0], *target.shape[1:], 4))
    pairs = [(left.subscript((..., part)), right.subscript((..., part))) for part in range(4)]
    write_to(target, instruction.matmul_in_parts(pairs), **accumulation(accumulate))


CALLS = [quantize_mx, nc_matmul_mx]
