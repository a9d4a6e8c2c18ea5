"""Runs a reference as if each value in it were rounded, and notes what kind of work it does."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

_MOST_PRODUCTS = 1 << 28

_MATRIX_PRODUCTS = ("mm", "bmm", "addmm", "baddbmm", "dot", "mv", "addmv")
_SUMS = ("sum", "cumsum", "mean", "nansum")
_ADDING = (
    *_MATRIX_PRODUCTS,
    *("add", "sub", "rsub", "mul", "sum", "cumsum", "convolution", "convolution_backward"),
    *("index_add", "scatter_add", "embedding_dense_backward", "col2im"),
)


class TooLarge(BaseException):
    """The reference would take too long. No `except Exception` of a user's can swallow this."""


def _tensors_in(values: Any) -> list[torch.Tensor]:
    if isinstance(values, list | tuple):
        return [tensor for value in values for tensor in _tensors_in(value)]
    return [values] if isinstance(values, torch.Tensor) else []


def _product_work(
    name: str, tensors: Sequence[torch.Tensor], arguments: Sequence[Any]
) -> tuple[int, int]:
    """How many products go into one value, and about how many values there are."""
    if name in _MATRIX_PRODUCTS:
        a, b = tensors[-2:]
        return a.shape[-1], math.prod(a.shape[:-1]) * math.prod(b.shape[1:][-1:])
    if name == "convolution":
        x, weight = tensors[:2]
        is_transposed = arguments[6]
        depth = weight.numel() // weight.shape[1 if is_transposed else 0]
        return depth, x.numel() // x.shape[1] * weight.shape[1 if is_transposed else 0]
    if "attention" in name and len(tensors) > 2:
        query, key = tensors[:2]
        return max(key.shape[-2:]), query.numel() * key.shape[-2] // max(key.shape[-2:])
    return 0, 0


def _result_elements(name: str, tensors: Sequence[torch.Tensor], arguments: Sequence[Any]) -> int:
    """Where they may be far more than any operand's."""
    if name in ("ones", "zeros", "full", "empty"):
        return math.prod(arguments[0])
    if name in ("add", "sub", "mul", "div", "where", "eq", "ne", "lt", "le", "gt", "ge"):
        return math.prod(torch.broadcast_shapes(*(tensor.shape for tensor in tensors)))
    if name in ("index", "embedding", "index_select"):
        x, *indices = tensors
        if name == "index":
            axes = [axis for axis, index in enumerate(arguments[1]) if index is not None]
        else:
            axes = [arguments[1] if name == "index_select" else 0]
        kept = x.numel() // max(math.prod(x.shape[axis] for axis in axes if x.dim()), 1)
        return kept * math.prod(torch.broadcast_shapes(*(index.shape for index in indices)))
    if name == "repeat":
        return int(tensors[0].numel() * math.prod(arguments[1]))
    return 0


def _with_bits(values: torch.Tensor, bits: int) -> torch.Tensor:
    """Rounded to so many significant bits, by Veltkamp's splitting."""
    scaled = values * (2.0 ** (53 - bits) + 1)
    return scaled - (scaled - values)


class Format:
    """Numbers of one precision, on a grid that is shifted at random. So values are rounded as
    coarsely as on the device, but one way in this format and another way in the next."""

    def __init__(self, unit: float, generator: torch.Generator, noise: float = 0) -> None:
        """With `noise`, a value moves by up to so many roundings before it is rounded."""
        self._unit = unit
        self._generator = generator
        self._noise = noise
        self._bits = round(-math.log2(unit))
        self._shift = 1 + float(torch.rand((), generator=generator))

    def _moved(self, wide: torch.Tensor, roundings: float) -> torch.Tensor:
        chance = torch.rand(wide.shape, generator=self._generator, dtype=torch.float64)
        return wide * (1 + roundings * self._unit * (2 * chance - 1))

    def shaken(self, input_: torch.Tensor) -> torch.Tensor:
        return self.rounded(self._moved(input_, 1))

    def rounded(self, values: torch.Tensor) -> torch.Tensor:
        wide = values.double()
        moved = self._moved(wide, self._noise) if self._noise else wide
        near = _with_bits(moved * self._shift, self._bits) / self._shift
        # What the real format holds, such as the 1 of a mask, is not rounded at all.
        near = torch.where((_with_bits(wide, self._bits) == wide) | ~near.isfinite(), wide, near)
        size = near.abs()
        near = torch.where(
            size < 2.0**-126, near * 0, torch.where(size < 2.0**128, near, near * math.inf)
        )
        return near.to(values.dtype)

    def is_unmoved(self, values: torch.Tensor) -> bool:
        """Whether all are zeros or results of `rounded`, so that an op has only moved them."""
        wide = values.double()
        return bool((_with_bits(wide * self._shift, self._bits) / self._shift == wide).all())


class Watch(TorchDispatchMode):  # type: ignore[misc, unused-ignore]
    """Sees each of PyTorch's primitive ops, those of a backward pass too."""

    def __init__(self, most_elements: int, number_format: Format | None = None) -> None:
        super().__init__()
        self._most_elements = most_elements
        self._format = number_format
        self.products = 0
        self.terms = 0
        self.only_adds = True
        #: It chose among values by their size, so equal ones leave it a choice.
        self.picks = False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        full_name = func.overloadpacket.__name__
        name, tensors = full_name.rstrip("_"), _tensors_in(args)
        depth, count = _product_work(name, tensors, args)
        if (
            depth * count > _MOST_PRODUCTS
            or max(count, _result_elements(name, tensors, args)) > self._most_elements
        ):
            raise TooLarge
        results = func(*args, **(kwargs or {}))
        # A view, as of `expand`, costs nothing until the next step.
        if any(result.numel() > self._most_elements for result in _tensors_in(results)):
            raise TooLarge
        self.products = max(self.products, depth)
        self.picks |= any(word in name for word in ("sort", "topk", "max", "min", "kth", "median"))
        if name in _SUMS:
            along = tensors[0].shape[args[1]] if name == "cumsum" and tensors[0].dim() else 1
            self.terms = max(self.terms, along, tensors[0].numel() // max(results.numel(), 1))
        if self._format is None or "empty" in name:
            return results
        may_calculate = name not in _ADDING and any(t.is_floating_point() for t in tensors)
        in_place = full_name.endswith("_") or "out" in (kwargs or {})
        return self._rounded(self._format, results, may_calculate, in_place)

    def _rounded(
        self, number_format: Format, result: Any, may_calculate: bool, in_place: bool
    ) -> Any:
        if isinstance(result, list | tuple):
            return type(result)(
                [self._rounded(number_format, each, may_calculate, in_place) for each in result]
            )
        if (
            not isinstance(result, torch.Tensor)
            or not result.is_floating_point()
            or number_format.is_unmoved(result)
        ):
            return result
        self.only_adds &= not may_calculate
        rounded = number_format.rounded(result)
        if bool(((rounded == result) | result.isnan()).all()):
            return result
        return result.copy_(rounded) if in_place else torch.empty_like(result).copy_(rounded)
