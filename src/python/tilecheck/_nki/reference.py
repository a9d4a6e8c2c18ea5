"""Compares a kernel's outputs with the user's own function. Only this module needs NumPy."""

import sys
import warnings
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, Literal, NamedTuple

from tilecheck._nki.arguments import Argument, TensorSpec, split
from tilecheck._nki.dtypes import DType
from tilecheck._nki.errors import Invalid
from tilecheck._nki.trace import Statement, views_in

# Eight roundings of a 16-bit float. In float32 it is the long sums that count: 1,024 roundings.
_TOLERANCES = {"bfloat16": 2.0**-5, "float16": 2.0**-8, "float32": 2.0**-14}
_MOVES = ("load", "store", "copy", "transpose")

Library = Literal["numpy", "torch"]


class Difference(NamedTuple):
    kind: str
    output: int
    message: str


class Comparison(NamedTuple):
    differences: list[Difference]
    # The least tolerance under which the finite values would match.
    worst: float


def default_tolerance(statements: Sequence[Statement]) -> float:
    """That of the narrowest float that the kernel rounds to, and 0 if it only moves data."""
    tolerance = 0.0
    for statement in statements:
        dtypes = {view.buffer.dtype for view in views_in(statement.dst, *statement.src)}
        if statement.op not in _MOVES or len(dtypes) > 1 or "accumulate" in statement.keys:
            tolerance = max(tolerance, _TOLERANCES.get(statement.dst.buffer.dtype.name, 0))
    return tolerance


def load_arguments(arguments: Sequence[Argument], folder: str) -> list[object]:
    import numpy

    def loaded(position: int, value: object) -> object:
        if not isinstance(value, TensorSpec):
            return value.dtype if isinstance(value, DType) else value
        array = numpy.load(f"{folder}/arg{position}.npy")
        return array if value.dtype.is_float else array.astype(value.dtype.name)

    return [loaded(position, argument.value) for position, argument in enumerate(arguments)]


def run(
    function: Callable[..., Any],
    arguments: Sequence[Argument],
    folder: str,
    meant_for: Library | None = None,
) -> list[Any]:
    """With NumPy arrays or PyTorch tensors, whichever it takes.

    Some calls, such as `x.transpose(0, 1)`, work on both and mean different things. So where
    PyTorch may be meant it gets both, and if the results differ only `meant_for` can choose.
    """

    def call(convert: Callable[[Any], Any] = lambda array: array) -> list[Any]:
        return _outputs(function, arguments, folder, convert)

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
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            from_tensors = call(sys.modules["torch"].from_numpy)
    except Exception:
        return from_arrays
    if not compare(from_arrays, from_tensors, _TOLERANCES["float16"]).differences:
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


def _outputs(
    function: Callable[..., Any],
    arguments: Sequence[Argument],
    folder: str,
    convert: Callable[[Any], Any],
) -> list[Any]:
    import numpy

    values = load_arguments(arguments, folder)
    converted = [convert(v) if isinstance(v, numpy.ndarray) else v for v in values]
    given, named = split(arguments, converted)
    returned = function(*given, **named)
    if returned is None:
        raise Invalid("the reference returned nothing")
    items = returned if isinstance(returned, list | tuple) else [returned]
    arrays = [item.detach().double().numpy() if hasattr(item, "detach") else item for item in items]
    return [numpy.atleast_1d(array) for array in arrays]


def compare(actual: Sequence[Any], wanted: Sequence[Any], tolerance: float) -> Comparison:
    if len(actual) != len(wanted):
        counts = f"the kernel has {len(actual)} outputs, and the reference gives {len(wanted)}"
        return Comparison([Difference("wrong_shape", 0, counts)], 0.0)
    differences, worst = [], 0.0
    for number, (got, want) in enumerate(zip(actual, wanted, strict=True)):
        if got.squeeze().shape != want.squeeze().shape:
            shapes = f"output {number} has the shape {got.shape}, and the reference's {want.shape}"
            differences.append(Difference("wrong_shape", number, shapes))
            continue
        allowed = tolerance if got.dtype.kind == "f" else 0.0
        message, largest = _compare_values(got.ravel(), want.ravel(), got.shape, allowed)
        worst = max(worst, largest)
        if message:
            differences.append(Difference("wrong_value", number, f"output {number} {message}"))
    return Comparison(differences, worst)


def _compare_values(got: Any, want: Any, shape: Any, tolerance: float) -> tuple[str, float]:
    """An error counts against the element plus a typical one, as a sum may cancel to near 0."""
    import numpy

    with numpy.errstate(all="ignore"):
        want = want.astype(numpy.float32 if got.dtype.kind == "f" else numpy.float64)
        sizes = numpy.abs(want)
        finite = sizes[numpy.isfinite(sizes)]
        typical = finite.mean(dtype=numpy.float64) if finite.size else 0
        errors = numpy.abs(got - want) / (sizes + typical)
        errors[(got == want) | (numpy.isnan(got) & numpy.isnan(want))] = 0
        wrong = ~(errors <= tolerance)
    largest = float(errors.max(where=numpy.isfinite(errors), initial=0))
    if not wrong.any():
        return "", largest
    first = int(wrong.argmax())
    place = [int(index) for index in numpy.unravel_index(first, shape)]
    return (
        f"differs from the reference in {int(wrong.sum()):,} of {got.size:,} elements, first at "
        f"{place}: {got[first]:.8g} in place of {want[first]:.8g}\n"
        f"the largest relative error is {largest:.2g}, and the tolerance {tolerance:.2g}"
    ), largest
