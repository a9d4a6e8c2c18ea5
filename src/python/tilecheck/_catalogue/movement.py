"""Ops that move, choose or make values, and those that take indices."""

from tilecheck._catalogue.family import (
    BF16,
    FLAG,
    INT32,
    MOVABLE,
    PLAIN,
    PLAIN_NUMBER,
    SAME,
    Family,
    either,
    in_rows,
    tiled,
    tiles,
)
from tilecheck._declared.parts import axis, choice, integer, tensor, within

movement = Family("movement")
indexing = Family("indexing")
creation = Family("creation")
FAMILIES = (movement, indexing, creation)

ANY = tensor("... n", MOVABLE)
MATRIX = tensor("... h w", MOVABLE)
INDEX = ("uint32",)
WHOLE_TILES = {"h": tiles(), "w": tiles()}
LAYOUT = choice("TILE_LAYOUT", "ROW_MAJOR_LAYOUT")

# fmt: off
movement("clone", "x", "x", x=either("... n", MOVABLE), exact=True)
movement("assign", "op(x, memory_config=memory_config or x.memory_config())", "x",
    x=either("... n", MOVABLE), exact=True, golden=False)
movement("copy", "a, b", "a", a=either("... n", MOVABLE), b=either("... n", MOVABLE), exact=True,
    in_place="b")
movement("move reallocate", "op(ttnn.clone(x))", "x", x=either("... n", MOVABLE), exact=True,
    golden=False)
movement("reshape", "x, [x.shape[-1], -1]", "x.reshape(x.shape[-1], -1)", x=MATRIX, exact=True)
movement("view experimental.view", "op(x, [x.shape[0] * x.shape[1], *list(x.shape)[2:]])",
    "x.flatten(0, 1)", x=either("n c h w", MOVABLE), exact=True)
movement("reshape_on_device", "x, 1, 1, -1, x.shape[3]", "x.reshape(1, 1, -1, x.shape[3])",
    x=either("n c h w", BF16), dims=WHOLE_TILES, exact=True)
movement("squeeze", "x, dim", "x.squeeze(dim)", x=tensor("... h w", MOVABLE, along=("dim", 1)),
    dim=axis("x"), exact=True, memory=False)
movement("unsqueeze", "x, dim", "x.unsqueeze(dim)", x=either("... n", MOVABLE), dim=axis("x"),
    exact=True, memory=False)
movement("unsqueeze_to_4D", "x", "x[None, None]", x=either("h w", MOVABLE), exact=True,
    memory=False)
movement("transpose", "x, a, b", "x.transpose(a, b)", x=MATRIX, a=axis("x"), b=axis("x"),
    exact=True)
movement("permute", "x, order", "x.permute(order)", x=tensor("n c h w", MOVABLE),
    order=choice((0, 2, 3, 1), (0, 3, 1, 2), (1, 0, 2, 3), (3, 2, 1, 0), (2, 1, 0, 3)), exact=True)
movement("concat", "xs, dim", "torch.cat(xs, dim)",
    xs=either("... n", MOVABLE, count=integer(1, 5), along=("dim", "_")), dim=axis("xs"),
    exact=True)
movement("stack", "xs, dim", "torch.stack(xs, dim)",
    xs=either("... n", MOVABLE, count=integer(1, 4)), dim=axis("xs"), exact=True, memory=False)
movement("chunk", "x, chunks, dim", "x.chunk(chunks, dim)", x=either("... n", MOVABLE),
    dim=axis("x"), chunks=integer(1, 5), exact=True, memory=False)
movement("split", "x, [first, x.shape[dim] - first], dim",
    "x.split([first, x.shape[dim] - first], dim)",
    x=either("... n", MOVABLE, along=("dim", "first+rest")), dim=axis("x"), first=integer(1),
    exact=True)
movement("slice", "x, [0, 0, top, left], list(x.shape), [1, 1, 1, step]",
    "x[:, :, top:, left::step]", x=tensor("n c h w", MOVABLE), top=integer(0, "h-1"),
    left=integer(0, "w-1"), step=choice(1, 2, 3), exact=True)
movement("narrow", "x, 0, start, length", "x.narrow(0, start, length)", x=tiled("n c h w", MOVABLE),
    start=integer(0, "n-1"), length=integer(1, "n-start"), dims={"c": integer(12, 24, 12)},
    exact=True, memory=False)
movement("pad", "x, [(0, 0), (0, 0), (0, down), (0, right)], value",
    "F.pad(x, (0, right, 0, down), value=value)", x=either("n c h w"), down=integer(0, 40),
    right=integer(0, 40), value=PLAIN_NUMBER, exact=True)
movement("repeat", "x, [a, 1, b]", "x.repeat(a, 1, b)", x=either("c h w", MOVABLE), a=integer(1, 4),
    b=integer(1, 4), exact=True)
movement("repeat_interleave", "x, repeats, dim", "x.repeat_interleave(repeats, dim)",
    x=either("... h w", MOVABLE), repeats=integer(1, 4), dim=axis("x"), exact=True)
movement("expand", "x, [n, x.shape[1], w]", "x.expand(n, -1, w)", x=either("1 h 1", MOVABLE),
    n=integer(1, 4), w=integer(1, 70), exact=True)
movement("experimental.broadcast_to", "x, ttnn.Shape(list(y.shape))", "x.expand(y.shape)",
    y=tiled("n c h w"), x=tiled("n c h w", broadcast=True), exact=True)
movement("roll", "x, shift, dim", "x.roll(shift, dim)", x=either("... h w", MOVABLE),
    shift=integer(-40, 40), dim=axis("x"), exact=True)
movement("fold", "x, a, b",
    "x.unflatten(1, (-1, a)).unflatten(3, (-1, b)).transpose(2, 3).flatten(3)",
    x=in_rows("n a*h b*w c"), a=integer(1, 4), b=integer(1, 4), exact=True, memory=False)
movement("tilize", "x, use_multicore=many", "x", x=in_rows("... h w", MOVABLE),
    many=choice(True, False), dims=WHOLE_TILES, exact=True)
movement("tilize_with_zero_padding", "x, use_multicore=many", "x", x=in_rows("... h w", MOVABLE),
    many=choice(True, False), exact=True, golden=False)
movement("tilize_with_val_padding",
    "x, ttnn.Shape([x.shape[0], 32 * (x.shape[1] // 32 + 1), 32 * (x.shape[2] // 32 + 1)]), 1.0, "
    "use_multicore=many", "x", x=in_rows("c h w", PLAIN), many=choice(True, False), exact=True,
    golden=False)
movement("untilize", "x, use_multicore=many", "x", x=tensor("... h w", MOVABLE, ["tile"]),
    many=choice(True, False), exact=True)
movement("untilize_with_unpadding", "x, ttnn.Shape([x.shape[0] - 1, down, right])",
    "x[:, : down + 1, : right + 1]", x=tiled("c h w", MOVABLE), down=integer(0, "h-1"),
    right=integer(0, "w-1"), exact=True)
movement("to_layout", "x, getattr(ttnn, layout)", "x", x=ANY, layout=LAYOUT, exact=True)
movement("to_memory_config", "op(x, memory_config=memory_config or ttnn.L1_MEMORY_CONFIG)", "x",
    x=ANY, exact=True, golden=False)
movement("sharded_to_interleaved", "x, ttnn.DRAM_MEMORY_CONFIG", "x",
    x=tensor("... h w", MOVABLE, buffer_types=["l1"],
        memory_layouts=["height_sharded", "width_sharded", "block_sharded"]), exact=True,
    memory=False)
movement("fill_implicit_tile_padding", "x, value", "x", x=tiled("... h w"), value=PLAIN_NUMBER,
    exact=True)
movement("typecast experimental.typecast", "x, ttnn.float32", "x",
    x=tiled("... n", ("bfloat16", "bfloat8_b")), accuracy=SAME)
movement("bitcast", "x, ttnn.int32", "x", x=tiled("... n", INDEX), exact=True, golden=False)
movement("from_torch",
    "op(ttnn.to_torch(x).transpose(a, b), dtype=ttnn.bfloat16, layout=getattr(ttnn, layout), "
    "device=x.device())", "x.transpose(a, b)", x=in_rows("... h w", PLAIN), a=axis("x"),
    b=axis("x"), layout=LAYOUT, accuracy=within(rtol=2**-7), golden=False)
movement("experimental.slice_write",
    "a, b, [0, 0, top, 0], [*list(a.shape)[:2], top + a.shape[2], a.shape[3]], [1, 1, 1, 1]",
    "torch.cat([b[:, :, :top], a, b[:, :, top + a.shape[2] :]], 2)", a=in_rows("n c h w"),
    b=in_rows("n c h+more w"), top=integer(0, "more"), exact=True, in_place="b")
movement("experimental.transpose_rm", "x", "x.mT", x=in_rows("c h w", PLAIN), dims=WHOLE_TILES,
    exact=True, memory=False)

indexing("embedding", "ids, table, layout=getattr(ttnn, layout)", "table[ids]",
    ids=in_rows("b s", INDEX, low=0, high="v"), table=either("v d", BF16), layout=LAYOUT,
    exact=True)
indexing("gather", "x, dim, index", "x.gather(dim, index)", x=tiled("... n"),
    index=tiled("... n", INDEX, low=0, high="e", along=("dim", "_")), dim=axis("x", "e"),
    exact=True)
indexing("scatter", "x, -1, index, source", "x.scatter(-1, index, source)", x=either("... n"),
    index=either("... k", ("int32", "uint32"), low=0, high="n", distinct=True),
    source=either("... k"), dims={"k": integer(1, "n")}, exact=True)
indexing("scatter_add", "x, dim, index, source", "x.scatter_add(dim, index, source)",
    x=either("... n"), index=either("... n", INT32, low=0, high="e"), source=either("... n"),
    dim=axis("x", "e"), accuracy=within(roundings=2, ulps=1))
indexing("tosa_gather", "x, index", "x.gather(1, index[..., None].expand(-1, -1, x.shape[2]))",
    x=tiled("n k c", BF16), index=tiled("n w", INDEX, low=0, high="k"), exact=True)
indexing("tosa_scatter", "x, index, source",
    "x.scatter(1, index[..., None].expand(source.shape), source)", x=in_rows("n k c"),
    index=in_rows("n w", INDEX, low=0, high="k", distinct=True), source=in_rows("n w c"),
    dims={"w": integer(1, "k")}, exact=True)
indexing("index_fill index_fill_new", "x, dim, index, value", "x.index_fill(dim, index, value)",
    x=in_rows("a b n", PLAIN), index=in_rows("k", INDEX, low=0, high="e"), dim=axis("x", "e"),
    value=PLAIN_NUMBER, exact=True)
indexing("indexed_fill", "ids, a, b", "a.index_copy(0, ids.flatten(), b)",
    ids=in_rows("1 1 1 k", INDEX, low=0, high="n", distinct=True), a=in_rows("n c h w"),
    b=in_rows("k c h w"), dims={"k": integer(1, "n")}, exact=True)
indexing("experimental.isin", "a, b, invert=invert", "-torch.isin(a, b, invert=invert).long()",
    a=in_rows("... n", INT32, low=0, high=40), b=in_rows("k", INT32, low=0, high=40), invert=FLAG,
    exact=True, memory=False)

LIKE = either("... n")
creation("zeros_like ones_like", "x", "torch.NAME(x)", x=LIKE, exact=True)
creation("full_like", "x, value", "torch.full_like(x, value)", x=LIKE, value=PLAIN_NUMBER,
    exact=True)
creation("zeros ones", "list(x.shape), x.dtype, x.layout, x.device()", "torch.NAME(x.shape)",
    x=LIKE, exact=True, golden=False)
creation("full", "list(x.shape), value, x.dtype, x.layout, x.device()", "torch.full_like(x, value)",
    x=LIKE, value=PLAIN_NUMBER, exact=True, golden=False)
creation("arange",
    "op(start, start + x.shape[0], step, dtype=x.dtype, device=x.device(), layout=x.layout)",
    "torch.arange(start, start + len(x), step)", x=either("n", ("int32", "float32")),
    start=integer(-40, 40), step=integer(1, 4), exact=True, golden=False)
creation("fill_ones_rm", "*x.shape, down, right, x",
    "F.pad(torch.ones_like(x)[..., :down, :right], (0, x.shape[3] - right, 0, x.shape[2] - down))",
    x=in_rows("n c h w"), down=integer(0, "h"), right=integer(0, "w"), exact=True, golden=False)
creation("fill_rm", "*x.shape, down, right, x, 3.0, -2.0",
    "F.pad(torch.full_like(x, 3)[..., :down, :right], (0, x.shape[3] - right, 0, "
    "x.shape[2] - down), value=-2)", x=in_rows("n c h w"), down=integer(0, "h"),
    right=integer(0, "w"), exact=True, golden=False)
# fmt: on
