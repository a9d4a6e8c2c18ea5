"""Calls the user's reference function, with NumPy arrays or with PyTorch tensors."""

import sys
import warnings
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, Literal

from tilecheck._nki.arguments import Argument, TensorSpec, split
from tilecheck._nki.dtypes import DType
from tilecheck._nki.errors import Invalid

Library = Literal["numpy", "torch"]


def load_arguments(arguments: Sequence[Argument], folder: str, floats: str) -> list[object]:
    import numpy

    def loaded(position: int, value: object) -> object:
        if not isinstance(value, TensorSpec):
            return value.dtype if isinstance(value, DType) else value
        array = numpy.load(f"{folder}/arg{position}.npy")
        if array.dtype.kind == "f":
            return array.astype(floats, copy=False)
        return array.astype("bool" if value.dtype == "bool" else value.dtype.stored_as)

    return [loaded(position, argument.value) for position, argument in enumerate(arguments)]


def run(
    function: Callable[..., Any],
    keywords: Sequence[str],
    values: Sequence[object],
    meant_for: Library | None = None,
) -> list[Any]:
    """With NumPy arrays or PyTorch tensors, whichever it takes.

    Some calls, such as `x.transpose(0, 1)`, work on both and mean different things. So where
    PyTorch may be meant it gets both, and if the results differ only `meant_for` can choose.
    """

    def call(convert: Callable[[Any], Any] = lambda array: array) -> list[Any]:
        return _outputs(function, keywords, values, convert)

    # PyTorch is looked for after the call, as the function itself may import it.
    try:
        from_arrays = call()
    except (TypeError, AttributeError, ValueError):
        if "torch" not in sys.modules:
            raise
        return call(sys.modules["torch"].from_numpy)
    may_mean_torch = meant_for == "torch" if meant_for else _sees_torch(function)
    if "torch" not in sys.modules or not may_mean_torch:
        return from_arrays
    try:
        from_tensors = call(sys.modules["torch"].from_numpy)
    except Exception:
        return from_arrays
    if _are_alike(from_arrays, from_tensors):
        return from_arrays
    if meant_for == "torch":
        return from_tensors
    raise Invalid(
        "the reference gives one result for NumPy arrays and another for PyTorch tensors; "
        "start it with `x = torch.as_tensor(x)` or `x = numpy.asarray(x)` for each tensor"
    )


def _sees_torch(function: Callable[..., Any]) -> bool:
    """Whether its file imports PyTorch. Of a callable that is no function, that cannot be told."""
    names = getattr(function, "__globals__", None)
    return names is None or any(
        isinstance(value, ModuleType) and value.__name__.partition(".")[0] == "torch"
        for value in names.values()
    )


def _are_alike(first: Sequence[Any], second: Sequence[Any]) -> bool:
    import numpy

    def agree(a: Any, b: Any) -> bool:
        a, b = a.squeeze().astype(float), b.squeeze().astype(float)
        near = 2**-8 * numpy.abs(numpy.nan_to_num(b, posinf=0, neginf=0)).mean()
        return a.shape == b.shape and bool(numpy.allclose(a, b, 2**-8, near, equal_nan=True))

    return len(first) == len(second) and all(map(agree, first, second))


def _outputs(
    function: Callable[..., Any],
    keywords: Sequence[str],
    values: Sequence[object],
    convert: Callable[[Any], Any],
) -> list[Any]:
    import numpy

    # It may change its arguments, and may be called again.
    converted = [convert(v.copy()) if isinstance(v, numpy.ndarray) else v for v in values]
    given, named = split(keywords, converted)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        returned = function(*given, **named)
    if returned is None:
        raise Invalid("the reference returned nothing")
    if isinstance(returned, dict):
        returned = list(returned.values())
    items = returned if isinstance(returned, list | tuple) else [returned]
    arrays = [item.detach().double().numpy() if hasattr(item, "detach") else item for item in items]
    return [numpy.atleast_1d(array) for array in arrays]
