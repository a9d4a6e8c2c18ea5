"""Helpers that `export` copies into a test. They may use nothing but torch and each other."""

import torch


def random_words(seed: int, count: int) -> torch.Tensor:
    """A SplitMix64 stream, in int64."""

    def mix(z: torch.Tensor) -> torch.Tensor:
        z = (z ^ z >> 30 & 2**34 - 1) * (0xBF58476D1CE4E5B9 - 2**64)
        z = (z ^ z >> 27 & 2**37 - 1) * (0x94D049BB133111EB - 2**64)
        return z ^ z >> 31 & 2**33 - 1

    start = mix(torch.tensor((seed + 2**63) % 2**64 - 2**63))
    return mix(start + torch.arange(1, count + 1) * (0x9E3779B97F4A7C15 - 2**64))


def random_floats(
    seed: int, count: int, low: float, high: float, dtype: torch.dtype
) -> torch.Tensor:
    unit = (random_words(seed, count) >> 40 & 2**24 - 1).double() / 2**24
    rounded = (low + unit * (high - low)).float().to(dtype)
    return torch.where(rounded.double() < high, rounded, torch.tensor(low).to(dtype))


def random_integers(seed: int, count: int, low: int, high: int) -> torch.Tensor:
    return low + ((random_words(seed, count) >> 32 & 2**32 - 1) * (high - low) >> 32 & 2**32 - 1)


def sparse_floats(seed: int, shape: list[int], period: int, high: float) -> torch.Tensor:
    """Mostly zeros, so that sums are exact and one lost term shows."""
    from_last = torch.tensor(0)
    for extent in shape:
        from_last = from_last.unsqueeze(-1) + torch.arange(extent).flip(0)
    choices = torch.tensor([high, -high, high / 2, -high / 2])
    values = choices[random_words(seed, from_last.numel()) & 3]
    values[-1] = high
    return values.where(from_last.flatten() % period == 0, torch.tensor(0.0))


def edge_floats(seed: int, count: int) -> torch.Tensor:
    """Random values among zeros, infinities, NaNs, denormals and rounding ties."""
    bits = [0, 0x80000000, 0x3F800000, 0xBF800000, 0x7F800000, 0xFF800000, 0x7FC00000, 0x7F7F0000]
    bits += [0xFF7FFFFF, 0x800000, 0x10000, 0x80000001, 0x3F808000, 0x3F818000]
    bits += [0x42B20000, 0xC2B20000]
    z = random_words(seed, count)
    edges = torch.where(z & 15 == 0, torch.tensor(bits)[z >> 4 & 15], z >> 32).int()
    plain = ((z >> 40 & 2**24 - 1).double() / 2**20 - 8).float()
    return torch.where(z & 15 < 2, edges.view(torch.float32), plain)


def edge_integers(seed: int, count: int) -> torch.Tensor:
    edges = [0, 1, 2, -1, 0x7F, 0x80, 0xFF, 0x100, 0x101, 0x7FFF, 0x8000, 0xFFFF, 0x10000]
    edges += [0x1000001, 0x7FFFFFFF, 0x80000000]
    z = random_words(seed, count)
    return torch.where(z & 1 == 0, torch.tensor(edges)[z >> 4 & 15], z >> 32)


def assert_same(got: torch.Tensor, want: torch.Tensor) -> None:
    torch.testing.assert_close(got.double(), want.double(), rtol=0, atol=0, equal_nan=True)
    assert torch.equal(got[want == 0].signbit(), want[want == 0].signbit()), "a zero changed sign"


def special(*tensors: torch.Tensor) -> list[int]:
    """The flat positions where any of them is NaN, infinite or huge."""
    ordinary = torch.tensor(True)
    for values in tensors:
        ordinary = ordinary & (values.double().abs() <= 2.0**120)
    return [int(position) for position in (~ordinary).flatten().nonzero()]


def assert_near(
    got: torch.Tensor,
    want: torch.Tensor,
    rtol: float,
    atol: float,
    rms: float = float("inf"),
    skip: list[int] | None = None,
) -> None:
    """`rms` bounds the errors together. `skip` lists flat positions where any result will do."""
    assert got.shape == want.shape
    keep = torch.ones(got.numel(), dtype=torch.bool)
    keep[skip or []] = False
    got, want = got.double().flatten()[keep], want.double().flatten()[keep]
    torch.testing.assert_close(got, want, rtol=rtol, atol=atol, equal_nan=True)
    assert not (got - want).square().mean().sqrt() > rms, "the errors are too large as a whole"


def assert_each_near(
    got: torch.Tensor, want: torch.Tensor, stride: int, bounds: list[float | None]
) -> None:
    """Holds every `stride`-th element to a bound of its own."""
    pairs = zip(got.flatten()[::stride].tolist(), want.flatten()[::stride].tolist(), strict=True)
    for at, ((value, wanted), bound) in enumerate(zip(pairs, bounds, strict=True)):
        assert bound is None or abs(value - wanted) <= bound, f"flat element {at * stride}"


def assert_picks(
    values: torch.Tensor, got: torch.Tensor, want: torch.Tensor, dim: int | None, skip: list[int]
) -> None:
    """Among equal values any index is right, but none twice."""
    assert got.shape == want.shape
    lines = values.double().flatten() if dim is None else values.double().movedim(dim, -1)
    got, want = got.long().clone(memory_format=torch.contiguous_format), want.long()
    got.view(-1)[skip] = want.flatten()[skip]
    if dim is not None and got.dim() == values.dim():
        got, want = got.movedim(dim, -1), want.movedim(dim, -1)
    got, want = got.reshape(*lines.shape[:-1], -1), want.reshape(*lines.shape[:-1], -1)
    picked = lines.gather(-1, got)
    torch.testing.assert_close(picked, lines.gather(-1, want), rtol=0, atol=0, equal_nan=True)
    assert got.sort().values.diff().all(), "an index is there twice"


def wide(values: torch.Tensor) -> torch.Tensor:
    return values.double() if values.is_floating_point() else values.long()


def listed(results: object) -> list[torch.Tensor]:
    """One result or several, without those that are None."""
    if isinstance(results, list | tuple):
        return [result for each in results for result in listed(each)]
    return [] if results is None else [results]  # type: ignore[list-item, unused-ignore]


def joined(results: list[torch.Tensor]) -> torch.Tensor:
    return results[0] if len(results) == 1 else torch.cat([x.flatten().float() for x in results])


def as_stored(values: torch.Tensor) -> torch.Tensor:
    """The 32 bits that a device keeps of an integer. A float that stands for one is not rounded."""
    return values if values.is_floating_point() else values.long() & 0xFFFFFFFF


def picks_alike(inputs: list[torch.Tensor], got: torch.Tensor, want: torch.Tensor) -> bool:
    """Whether both are indices into an input that pick equal values, and none twice."""
    if want.is_floating_point() or got.shape != want.shape or not want.numel():
        return False
    if want.dtype == torch.bool or bool((got != got.long()).any()):
        return False
    for x in inputs:
        ways = [(x.flatten(), got.flatten(), want.flatten(), 0)] * (want.numel() == 1)
        for dim in range(x.dim()):
            pair = [y.unsqueeze(dim) if y.dim() == x.dim() - 1 else y for y in (got, want)]
            ways += [(x, pair[0], pair[1], dim)] * (pair[0].dim() == x.dim())
        for values, *both, dim in ways:
            ours, theirs = (y.long().movedim(dim, -1) for y in both)
            lines = values.movedim(dim, -1)
            fits = all(((y >= 0) & (y < lines.shape[-1])).all() for y in (ours, theirs))
            fits = (
                fits
                and ours.shape[:-1] == lines.shape[:-1]
                and bool(ours.sort().values.diff().all())
            )
            if fits and torch.equal(lines.gather(-1, ours), lines.gather(-1, theirs)):
                return True
    return False


def assert_twins(first: torch.Tensor, twin: torch.Tensor, tolerance: float) -> None:
    typical = float(twin.double().nan_to_num(0, 0, 0).square().mean().sqrt())
    assert_near(first, twin, rtol=tolerance, atol=tolerance * typical)


def rounded_like(want: torch.Tensor, got: torch.Tensor) -> torch.Tensor:
    return want.to(got.dtype) if got.is_floating_point() else want
