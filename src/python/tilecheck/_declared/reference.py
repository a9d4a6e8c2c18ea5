"""Runs a declared op's reference, for the `tilecheck` command to make bounds of."""

import ctypes
import dataclasses
import functools
import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from tilecheck import _torch_helpers, _wire
from tilecheck._declared import rows
from tilecheck._declared.op import DEFAULT_ACCURACY, DeclaredOp, named_by
from tilecheck._declared.parts import Accuracy, Input, within
from tilecheck._declared.rounding import Format, TooLarge, Watch
from tilecheck._protocol import Json

Reply = tuple[Json, bytes]

#: Of an input.
_MOST_ELEMENTS = 1 << 24
#: A step of the reference may have this many elements, or four times as many as an input.
_ROOM_FOR_A_STEP = 1 << 21
_BFLOAT16_ROUNDING = 2.0**-8
#: In roundings. It makes an ordinary value scatter about _NOISE_DISCOUNT times as far.
_NOISE = 6
_NOISE_DISCOUNT = 8


@contextmanager
def _in_float64() -> Iterator[None]:
    """A tensor that the reference makes for itself then goes with its inputs."""
    before = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(before)


def _float64_bytes(values: torch.Tensor) -> bytes:
    if not values.is_floating_point():
        # A device keeps 32 bits at most, and float64 must not round those away.
        whole = values.long()
        values = torch.where(whole.abs() < 2**53, whole, whole & 0xFFFFFFFF)
    wide = values.double().contiguous()
    return ctypes.string_at(wide.data_ptr(), 8 * wide.numel()) if wide.numel() else b""


def _encoded(results: Sequence[Sequence[torch.Tensor]]) -> Reply:
    """Each result is its values, and perhaps their scatter and lean."""
    heads = [
        {
            "shape": list(parts[0].shape),
            "integer": not parts[0].is_floating_point(),
            "sampled": len(parts) > 1,
        }
        for parts in results
    ]
    return {"results": heads}, b"".join(_float64_bytes(part) for parts in results for part in parts)


class ReferenceCall:
    """One call of a declared op. Its methods answer the requests of those names."""

    def __init__(self, op: DeclaredOp, request: Json, data: bytes) -> None:
        self._op = op
        self._request = request
        self._arguments = request.get("arguments", {})
        self._keywords = op.keywords(self._arguments)
        dims = {name: int(number) for name, number in request["numbers"].items()}
        self._variables = {**dims, **self._keywords}
        self._types = request["tensors"]
        self._largest = max(math.prod(type_["shape"]) for type_ in self._types)
        self._tensors = []
        for type_ in self._types if data else []:
            size = 4 * math.prod(type_["shape"])
            self._tensors.append(_torch_helpers.wide(_wire.decode(data[:size], type_)))
            data = data[size:]
        groups = op.grouped(range(len(self._types)), self._arguments)
        #: The declared input of each tensor. Any further tensors are results.
        self._declared = [
            input_
            for input_, group in zip(op.inputs.values(), groups, strict=True)
            for _ in (group if isinstance(group, list) else [] if group is None else [group])
        ]

    @functools.cached_property
    def _inputs(self) -> list[torch.Tensor]:
        if self._largest > _MOST_ELEMENTS:
            raise TooLarge
        given = self._tensors[: len(self._declared)]
        return given or list(map(self._stand_in, self._declared, self._types))

    def answer(self) -> Reply:
        if self._op.accepts and not self._ask("accepts", self._op.accepts, **self._variables):
            return {"rejected": "`accepts` turns it down"}, b""
        try:
            reply: Reply = getattr(self, f"_{self._request['request']}")()
        except TooLarge:
            return {"rejected": "its reference would take too long"}, b""
        return reply

    def _watch(self, number_format: Format | None = None) -> Watch:
        return Watch(max(_ROOM_FOR_A_STEP, 4 * self._largest), number_format)

    def _description(self) -> str:
        shapes = [
            f"{type_['dtype']} {type_['shape']}" for type_ in self._types[: len(self._declared)]
        ]
        return ", ".join([*shapes, *(f"{key}={value!r}" for key, value in self._arguments.items())])

    def _ask(self, what: str, function: Callable[..., Any], /, *inputs: Any, **values: Any) -> Any:
        with self._op.blamed(what, self._description()):
            return function(*inputs, **named_by(function, values))

    def _stand_in(self, input_: Input, type_: Json) -> torch.Tensor:
        """Values within the input's range, for a run that is only there to give shapes."""
        low, high = (
            None
            if end is None
            else rows.value_of(rows.formula_of(end, input_.place), self._request["numbers"])
            for end in (input_.low, input_.high)
        )
        if "float" in type_["dtype"]:
            low = low if low is not None else (1 if high is None else high) - 1
            return torch.full(
                type_["shape"], (low + (low + 1 if high is None else high)) / 2, dtype=torch.float64
            )
        least = (
            math.ceil(low)
            if low is not None
            else 0
            if high is None
            else min(math.ceil(high) - 1, 0)
        )
        values = torch.full(type_["shape"], least)
        return (
            values + torch.arange(values.shape[-1]) if input_.distinct and values.dim() else values
        )

    def _evaluate(self, tensors: Sequence[torch.Tensor], watch: Watch) -> list[torch.Tensor]:
        assert self._op.reference is not None
        inputs = self._op.grouped([tensor.clone() for tensor in tensors], self._arguments)
        with _in_float64(), watch:
            returned = self._ask("reference", self._op.reference, *inputs, **self._keywords)
        if returned is None:
            returned = self._op.overwritten(inputs)
        with self._op.blamed("reference", self._description()), _in_float64():
            results = [torch.as_tensor(each).detach() for each in _torch_helpers.listed(returned)]
        if not results or any(result.is_complex() for result in results):
            raise self._op.place.mistake(
                f"the reference of {self._op.name} must give real tensors, not {returned!r:.200}"
            )
        return results

    def _shapes(self) -> Reply:
        results = (
            self._evaluate(self._inputs, self._watch()) if self._op.reference else self._inputs[:1]
        )
        return {"shapes": [list(result.shape) for result in results]}, b""

    def _accuracy(self) -> Accuracy:
        stated: Any = self._op.accuracy
        dtypes = [type_["dtype"] for type_ in self._types]
        floats = [dtype for dtype in dtypes if "float" in dtype]
        dtype = next((dtype for dtype in floats if dtype != "float32"), (floats or dtypes)[0])
        if isinstance(stated, Mapping):
            stated = stated.get(dtype)
        elif callable(stated):
            given = {"dtype": dtype, "_dtypes": dtypes, **self._variables}
            stated = self._ask("accuracy", stated, **given)
        if not isinstance(stated, Accuracy | None):
            raise self._op.place.mistake(f"an accuracy is made by within(...), not {stated!r}")
        return within() if self._op.exact else stated or DEFAULT_ACCURACY

    def _moves(
        self, exact: list[torch.Tensor], inputs: list[torch.Tensor], watch: Watch
    ) -> list[torch.Tensor]:
        """How far each result is from the exact one, on these inputs."""
        moved = self._evaluate(inputs, watch)
        return [
            torch.where(a == b, 0.0, a.double() - b.double())
            if a.shape == b.shape
            else torch.full(b.shape, math.nan)
            for a, b in zip(moved, exact, strict=True)
        ]

    def _scatter(
        self, exact: list[torch.Tensor], formats: Sequence[Format]
    ) -> tuple[list[torch.Tensor], bool]:
        """The root mean square of each result's moves, and whether the reference only adds."""
        squares: list[Any] = [0] * len(exact)
        only_adds = True
        for number_format in formats:
            inputs = [number_format.shaken(x) if x.is_floating_point() else x for x in self._inputs]
            watch = self._watch(number_format)
            moves = self._moves(exact, inputs, watch)
            squares = [total + move.square() for total, move in zip(squares, moves, strict=True)]
            only_adds &= watch.only_adds
        return [(total / len(formats)).sqrt() for total in squares], only_adds

    def _sample(
        self, exact: list[torch.Tensor], unit: float
    ) -> tuple[list[list[torch.Tensor]], bool]:
        """Each result with its scatter and lean, and whether the reference only adds."""
        samples = self._request["samples"]
        generator = torch.Generator().manual_seed(0)
        scatters, only_adds = self._scatter(
            exact, [Format(unit, generator) for _ in range(samples)]
        )
        # A few runs miss what is rare: a step between values that cancel, or a weight that a
        # rounded exponent blows up. Under far more noise those are common.
        if noisy := [Format(unit, generator, _NOISE) for _ in range(samples // 3)]:
            floors = [x.nan_to_num(0, 0) / _NOISE_DISCOUNT for x in self._scatter(exact, noisy)[0]]
            scatters = [
                torch.maximum(scatter, floor) if result.is_floating_point() else scatter
                for result, scatter, floor in zip(exact, scatters, floors, strict=True)
            ]
        larger = [x * (1 + unit) if x.is_floating_point() else x for x in self._inputs]
        leans = [move.abs() for move in self._moves(exact, larger, self._watch())]
        return [list(parts) for parts in zip(exact, scatters, leans, strict=True)], only_adds

    def _measure(self) -> Reply:
        watch, accuracy = self._watch(), self._accuracy()
        exact = self._evaluate(self._inputs, watch)
        unit = _BFLOAT16_ROUNDING if accuracy.in_bfloat16 else self._request["unit"]
        results, only_adds = (
            self._sample(exact, unit) if accuracy.roundings else ([[x] for x in exact], False)
        )
        head, data = _encoded(results)
        work = {"products": watch.products, "terms": watch.terms, "only_adds": only_adds}
        return {**head, **work, "accuracy": dataclasses.asdict(accuracy)}, data

    def _allows(self) -> Reply:
        got = self._tensors[len(self._declared) :]
        if self._op.allows:
            inputs = self._op.grouped(self._inputs, self._arguments)
            results = got if len(got) > 1 else got[0]
            allowed = bool(self._ask("allows", self._op.allows, results, *inputs, **self._keywords))
            return {"allowed": [allowed] * len(got)}, b""
        watch = self._watch()
        pairs = zip(got, self._evaluate(self._inputs, watch), strict=True)
        may_tie = watch.picks and not self._op.exact
        return {
            "allowed": [
                may_tie and _torch_helpers.picks_alike(self._inputs, *pair) for pair in pairs
            ]
        }, b""

    def _golden(self) -> Reply:
        if self._op.golden is None:
            return _encoded([])
        plain = [x.float() if x.is_floating_point() else x.clone() for x in self._inputs]
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                returned = self._op.golden(
                    *self._op.grouped(plain, self._arguments), **self._keywords
                )
            results = [torch.as_tensor(each).detach() for each in _torch_helpers.listed(returned)]
            return _encoded([[result] for result in results if not result.is_complex()])
        except Exception:  # Many take other arguments than their op does, and so have no say.
            return _encoded([])
