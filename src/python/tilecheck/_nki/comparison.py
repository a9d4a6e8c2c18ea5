"""Compares the outputs of one call with those of the user's reference."""

from collections.abc import Callable
from typing import Any

from tilecheck._nki import allowance
from tilecheck._nki.arguments import TensorSpec
from tilecheck._nki.case import Json, shown_path
from tilecheck._nki.dtypes import FLOATS
from tilecheck._nki.kernel import Traced

#: Gives the reference's outputs, on floats of this NumPy dtype.
Reference = Callable[[str], list[Any]]


class Comparison:
    """The cheap ways come first: most outputs are within the floor, and need no second run."""

    def __init__(
        self, traced: Traced, folder: str, reference: Reference, tolerance: float | None
    ) -> None:
        self._traced, self._folder, self._reference = traced, folder, reference
        self._tolerance = tolerance
        self._wanted = reference("float32")

    def reply(self, has_unrounded: bool) -> Json:
        import numpy

        with numpy.errstate(all="ignore"):
            reply = self._compared(self._wanted, has_unrounded)
            may_be_rounding = self._tolerance is None and self._traced.arithmetic.floor > 0
            if not may_be_rounding or all(it["element"] is None for it in reply["findings"]):
                return reply
            if not has_unrounded:
                return {"needs": "unrounded"}
            try:
                # The fault may lie with the reference's own float32 arithmetic.
                second = self._compared(self._reference("float64"), has_unrounded)
            except Exception:
                return reply
            return reply if second["findings"] else second

    def _entry(self, kind: str, output: int, message: str, element: int | None = None) -> Json:
        file, line = self._traced.outputs[output].source
        place = {"source": f"{shown_path(file)}:{line}", "line": line}
        return {"kind": kind, "output": output, "element": element, "message": message} | place

    def _compared(self, wanted: list[Any], has_unrounded: bool) -> Json:
        import numpy

        reply: Json = {
            "findings": [],
            "warnings": [],
            "error": 0.0,
            "tolerance": 0.0,
            "finite": True,
        }
        outputs = self._traced.outputs
        if len(outputs) != len(wanted):
            counts = f"the kernel has {len(outputs)} outputs, and the reference gives {len(wanted)}"
            return reply | {"findings": [self._entry("wrong_shape", 0, counts)]}
        for number, want in enumerate(wanted):
            got = numpy.load(f"{self._folder}/out{number}.npy")
            if got.squeeze().shape != want.squeeze().shape:
                shapes = (
                    f"output {number} has the shape {got.shape}, and the reference's {want.shape}"
                )
                reply["findings"].append(self._entry("wrong_shape", number, shapes))
                continue
            unrounded = (
                numpy.load(f"{self._folder}/unrounded{number}.npy") if has_unrounded else None
            )
            self._compare_values(number, got, want.reshape(got.shape), unrounded, reply)
        return reply

    def _compare_values(
        self, number: int, got: Any, given: Any, unrounded: Any, reply: Json
    ) -> None:
        import numpy

        dtype, is_float = self._traced.outputs[number].dtype, got.dtype.kind == "f"
        is_open = getattr(given, "mask", False)
        want = numpy.where(is_open, 0, given).astype(numpy.float32 if is_float else numpy.float64)
        scale = allowance.scale_of(want)
        share = self._traced.arithmetic.floor if self._tolerance is None else self._tolerance
        allowed = scale * (share if is_float else 0)
        if unrounded is not None:
            allowed += allowance.for_rounding(got, unrounded, want, dtype)
        is_open = is_open | (got == want) | (numpy.isnan(got) & numpy.isnan(want))
        if dtype.name in FLOATS and numpy.isinf(got).any():
            overflows = numpy.abs(want) + allowed > FLOATS[dtype.name][1]
            is_open |= overflows & (got == numpy.copysign(numpy.inf, want))
        errors = numpy.where(is_open, 0, numpy.abs(got - want))
        wrong = ~(errors <= allowed) | numpy.isinf(errors)
        for key, amounts in ("error", errors), ("tolerance", allowed):
            shares = amounts / scale
            reply[key] = max(reply[key], float(shares.max(where=numpy.isfinite(shares), initial=0)))
        reply["finite"] &= bool(numpy.isfinite(want).all())
        if wrong.any():
            first = int(wrong.argmax())
            place = [int(index) for index in numpy.unravel_index(first, got.shape)]
            message = (
                f"output {number} differs from the reference in {int(wrong.sum()):,} of "
                f"{got.size:,} elements, first at {place}: {got.flat[first]:.8g} in place of "
                f"{want.flat[first]:.8g}, where {allowed.flat[first]:.2g} is allowed"
            )
            reply["findings"].append(self._entry("wrong_value", number, message, first))
        elif unrounded is not None:
            self._warn_of_rounding(number, want, allowed, errors / scale, reply)

    def _warn_of_rounding(
        self, number: int, want: Any, allowed: Any, errors: Any, reply: Json
    ) -> None:
        import numpy

        specs = [
            each.value for each in self._traced.arguments if isinstance(each.value, TensorSpec)
        ]
        worst = float(errors.max(where=numpy.isfinite(errors), initial=0))
        if want.any() and (numpy.abs(want) <= allowed).all():
            message = f"the kernel's roundings move output {number} so far that zeros would pass"
            reply["warnings"].append(self._entry("unjudged", number, message))
        elif worst > self._traced.arithmetic.usual and not any(it.has_own_values for it in specs):
            message = (
                f"output {number} would be right without rounding, which gives it a relative error "
                f"of {worst:.2g}\nthat is over eight roundings: look for a long sum in a narrow "
                "dtype, or for large terms that cancel"
            )
            reply["warnings"].append(self._entry("imprecise", number, message))
