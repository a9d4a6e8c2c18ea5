"""Helpers that `export` copies into a test. They may use nothing but torch and each other."""

import torch


def random_words(seed: int, count: int) -> list[int]:
    """A SplitMix64 stream."""

    def mix(z: int) -> int:
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return z ^ z >> 31

    start = mix(seed)
    return [mix((start + (i + 1) * 0x9E3779B97F4A7C15) % 2**64) for i in range(count)]


def random_floats(
    seed: int, count: int, low: float, high: float, dtype: torch.dtype
) -> torch.Tensor:
    values = [low + (z >> 40) / 2**24 * (high - low) for z in random_words(seed, count)]
    rounded = torch.tensor(values, dtype=torch.float32).to(dtype)
    return torch.where(rounded.double() < high, rounded, torch.tensor(low).to(dtype))


def random_integers(seed: int, count: int, low: int, high: int) -> torch.Tensor:
    values = [low + ((z >> 32) * (high - low) >> 32) for z in random_words(seed, count)]
    return torch.tensor(values, dtype=torch.int64)


def assert_same(got: torch.Tensor, want: torch.Tensor) -> None:
    torch.testing.assert_close(got.double(), want.double(), rtol=0, atol=0, equal_nan=True)
    assert torch.equal(got[want == 0].signbit(), want[want == 0].signbit()), "a zero changed sign"


def assert_near(
    got: torch.Tensor, want: torch.Tensor, rtol: float, atol: float, skip: tuple[int, ...] = ()
) -> None:
    """`skip` lists the flat positions where any result is acceptable."""
    assert got.shape == want.shape
    keep = torch.ones(got.numel(), dtype=torch.bool)
    keep[list(skip)] = False
    got, want = got.double().flatten()[keep], want.double().flatten()[keep]
    torch.testing.assert_close(got, want, rtol=rtol, atol=atol, equal_nan=True)
