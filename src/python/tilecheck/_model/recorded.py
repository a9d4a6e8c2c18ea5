"""A recorded call in a case: how it is made on the device, and what it should give."""

import ast
import functools
import inspect
import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from tilecheck._catalogue.expression import Expression
from tilecheck._declared.op import DEFAULT_ACCURACY, DeclaredOp
from tilecheck._declared.parts import Accuracy, Place, ResultMemory, tensor, within
from tilecheck._model import meanings, objects
from tilecheck._model.objects import Given, Making
from tilecheck._model.values import Skipped, mapped
from tilecheck._protocol import Json

SUFFIX = "-recorded"
Shapes = Sequence[Sequence[int]]

_PLACE = Place("a recorded call", 0)
#: The lowest fidelity multiplies with 5 bits of one operand and 7 of the other.
_ROUNDINGS = {"lofi": 4, "bfloat8_b": 2, "bfloat4_b": 16}
_APPROXIMATION = 2**-4
_OPERAND_ACTIVATIONS = ("input_tensor_a_activations", "input_tensor_b_activations")
#: Such an activation of a block float is rounded to its group's exponent. The measured allowance
#: knows nothing of groups, so the call is left unjudged.
_UNBOUNDED = within(atol=1e30)
#: Their first two tensors are multiplied and added up.
_PRODUCTS = ("ttnn.matmul", "ttnn.linear", "ttnn.conv2d")
#: With random values, a longer sum would hide a lost term in its rounding.
_LONGEST_RANDOM_SUM = 256
_TERMS_OF_AN_EXACT_SUM = 12


class _Function(Expression):
    """Its source is only printed. What runs is built from the call's data."""

    def __init__(self, parameters: Sequence[str], text: str, call: Callable[[Json], Any]) -> None:
        super().__init__(parameters, text)
        self._call = call

    def __call__(self, *inputs: Any, **attributes: Any) -> Any:
        return self._call({**{f"t{i}": x for i, x in enumerate(inputs)}, **attributes})


def _filled(value: Any, given: Json) -> Any:
    return mapped(value, lambda each: given[each.name] if isinstance(each, Given) else each)


def _numbers_in(value: Any) -> Iterator[int]:
    if isinstance(value, list):
        for item in value:
            yield from _numbers_in(item)
    elif isinstance(value, Given):
        yield int(value.name[1:])


class RecordedCall:
    """Its methods raise Skipped for a call that makes no sense."""

    def __init__(self, name: str, arguments: Json) -> None:
        self.name, self.arguments = name, arguments
        self.function = name.removesuffix(SUFFIX)
        if not meanings.is_known(self.function):
            raise Skipped("tilecheck has no reference for it")
        self._options = arguments.get("options", {})
        self._kwargs = {**arguments.get("kwargs", {}), **self._options}
        self._meaning = meanings.MEANINGS.get(self.function)
        self._args = objects.meaning_of(arguments.get("args", []))
        ignored = meanings.OPTIONS | meanings.PLACINGS | meanings.OUTPUTS
        self._keywords = {
            objects.checked_name(key): objects.meaning_of(each)
            for key, each in self._kwargs.items()
            if key not in ignored
        }
        for key in ("fused_activation", "activation"):
            if activation := self._setting(key):
                self._keywords["activation"] = activation
        if self._setting("padding_mode") not in (None, "zeros"):
            raise Skipped("only padding with zeros is known")
        if self._setting("inplace"):
            raise Skipped("its program config makes it write over its input")

    def _setting(self, name: str) -> Any:
        """Of any of its configs."""
        configs = (
            each.get("fields", {}) for each in self._options.values() if isinstance(each, dict)
        )
        return next((objects.meaning_of(each[name]) for each in configs if name in each), None)

    @functools.cached_property
    def _form(self) -> tuple[DeclaredOp, Json]:
        """The catalogue's declaration that the call fits, and the values of its parameters."""
        for op in meanings.declared_forms()[self.function]:
            assert isinstance(op.run, Expression)
            lambda_: Any = ast.parse(op.run.source(), mode="eval").body
            pattern = lambda_.body
            keywords = {k.arg: k.value for k in pattern.keywords if k.arg != "memory_config"}
            if len(pattern.args) != len(self._args) or set(keywords) != set(self._keywords):
                continue
            nodes = [*pattern.args, *(keywords[key] for key in self._keywords)]
            names = [getattr(node, "id", "") for node in nodes]
            values = dict(zip(names, [*self._args, *self._keywords.values()], strict=True))
            if all(
                name and isinstance(values[name], Given) == (name in op.inputs) for name in names
            ):
                return op, values
        raise Skipped("it is called in a form that has no reference")

    def _reference(self) -> tuple[Callable[..., Any], str, list[Any], Json]:
        """The function, its source, and its arguments."""
        if self._meaning is None:
            op, values = self._form
            assert isinstance(op.reference, Expression)
            return op.reference, f"({op.reference.source()})", [], values
        from tilecheck._model import attention_references, references

        name, args = self._meaning.reference, [*self._meaning.leading, *self._args]
        return (vars(references) | vars(attention_references))[name], name, args, self._keywords

    def parameters(self) -> dict[str, Any]:
        """The arguments that the reference takes, by its names for them."""
        function, _, args, keywords = self._reference()
        try:
            bound = inspect.signature(function).bind(*args, **keywords).arguments
        except TypeError as error:
            raise Skipped(f"its reference does not take these arguments: {error}") from None
        return {**bound.pop("others", {}), **bound}

    def evaluate(self, given: Json) -> Any:
        function, _, args, keywords = self._reference()
        return function(
            *_filled(args, given), **{k: _filled(v, given) for k, v in keywords.items()}
        )

    def result_shapes(self, types: Sequence[Json]) -> list[list[int]]:
        import torch

        self.parameters()
        given = {
            f"t{i}": torch.empty(
                each["shape"],
                device="meta",
                dtype=torch.float32 if "float" in each["dtype"] else torch.long,
            )
            for i, each in enumerate(types)
        }
        try:
            results = self.evaluate(given)
            shapes = [list(x.shape) for x in ([results] if torch.is_tensor(results) else results)]
        except Exception as error:
            cause = str(error).partition("\n")[0][:120]
            raise Skipped(
                "its reference does not take these arguments" + f": {cause}" * bool(cause)
            ) from None
        if any(shapes != [list(types[i]["shape"])] for i in self.overwritten()):
            raise Skipped("its result has not the shape of the tensor that it is written to")
        return shapes

    def overwritten(self) -> list[int]:
        outputs = [objects.meaning_of(v) for k, v in self._kwargs.items() if k in meanings.OUTPUTS]
        is_in_place = self._meaning.in_place if self._meaning else bool(self._form[0].in_place)
        return list(_numbers_in(outputs)) or [0] * is_in_place

    def data(self, types: Sequence[Json]) -> list[Json]:
        """Random values that suit the call, for each of its tensors."""
        parameters = self.parameters()
        if self._meaning:
            shapes = {f"t{i}": each["shape"] for i, each in enumerate(types)}
            ranges = self._meaning.ranges({k: _filled(v, shapes) for k, v in parameters.items()})
        else:
            ranges = {
                name: {"low": each.low, "high": each.high}
                for name, each in self._form[0].inputs.items()
                if each.low is not None
            }
        data: list[Json] = [
            {"seed": i} if "float" in each["dtype"] else {"seed": i, "low": 0, "high": 100}
            for i, each in enumerate(types)
        ]
        for name, own in ranges.items():
            for i in _numbers_in(parameters.get(name)):
                is_fractional = any(own.get(end, 0) % 1 for end in ("low", "high"))
                if is_fractional and "float" not in types[i]["dtype"]:
                    own = {"low": 1, "high": 8}
                data[i] = own if "values" in own else {"seed": i, **own}
        return [*self._exact_factors(types), *data[2:]] if self._needs_exact_data(types) else data

    def _terms(self, types: Sequence[Json]) -> int:
        a, b = types[0]["shape"], types[1]["shape"]
        if self.function == "ttnn.conv2d":
            return int(math.prod(b[1:]))
        return int(a[-2 if self._keywords.get("transpose_a") else -1])

    def _needs_exact_data(self, types: Sequence[Json]) -> bool:
        is_coarse = (
            self._setting("math_fidelity") == "lofi"
            or self._setting("weights_dtype") == "bfloat4_b"
        )
        return self.function in _PRODUCTS and (
            is_coarse or self._terms(types) > _LONGEST_RANDOM_SUM
        )

    def _exact_factors(self, types: Sequence[Json]) -> list[Json]:
        """Small whole numbers, which any fidelity takes in full, and few terms in each sum."""
        period = math.isqrt(self._terms(types) // _TERMS_OF_AN_EXACT_SUM) + 1
        return [{"fill": "sparse", "seed": i, "period": period + i} for i in range(2)]

    def _accuracy(self, dtype: str, _dtypes: Sequence[str]) -> Accuracy:
        for key, each in zip(_OPERAND_ACTIVATIONS, _dtypes, strict=False):
            if key in self._keywords and each.endswith("_b"):
                return _UNBOUNDED
        stated: Any = self._meaning.accuracy if self._meaning else self._form[0].accuracy
        stated = (stated.get(dtype) if isinstance(stated, dict) else stated) or DEFAULT_ACCURACY
        assert isinstance(stated, Accuracy)
        fidelity = None if self.function in _PRODUCTS else self._setting("math_fidelity")
        factor = max(
            _ROUNDINGS.get(str(each), 1) for each in (fidelity, self._setting("weights_dtype"))
        )
        converts = "DataType" in json.dumps(self.arguments) or self.overwritten()
        is_fused = any("activation" in key for key in self._keywords)
        # The switch is on by default for sums and products, where it changes only the last bit.
        is_fast = self._options.get("fast_and_approximate_mode") or "variant" in self._options
        is_rough = (is_fast and not re.search("add|subtract|multiply", self.function)) or (
            is_fused and re.search("gelu|exp|sigmoid|softplus", str(self._keywords))
        )
        return replace(
            stated,
            roundings=stated.roundings * factor,
            ulps=max(stated.ulps, 2 if is_fused else 1 if converts else 0),
            rtol=max(stated.rtol, _APPROXIMATION if is_rough else 0),
            atol=max(stated.atol, _APPROXIMATION / 2 if is_rough else 0),
            in_bfloat16=stated.in_bfloat16
            or bool(self._options and not self._setting("fp32_dest_acc_en")),
        )

    def declared(self, tensors: int) -> DeclaredOp:
        names = [f"t{i}" for i in range(tensors)]
        keywords = {objects.checked_name(k): objects.making_of(v) for k, v in self._kwargs.items()}
        args = objects.making_of(self.arguments.get("args", []))
        making = Making(self.function.removeprefix("ttnn."), args, keywords)
        _, source, plain_args, plain_keywords = self._reference()
        return DeclaredOp(
            self.name,
            _PLACE,
            dict.fromkeys(names, tensor("...")),
            _Function(
                [*names, "memory_config"],
                objects.source_of(making),
                lambda given: objects.made(making, given),
            ),
            {"memory_config": ResultMemory(_PLACE)},
            reference=_Function(
                names,
                f"{source}({objects.arguments_source(plain_args, plain_keywords)})",
                self.evaluate,
            ),
            accuracy=self._accuracy,
            in_place=tuple(names[i] for i in self.overwritten()),
            function=self.function,
        )


def op_of_step(step: Json) -> DeclaredOp | None:
    """None unless the step is a recorded call. Raises Skipped."""
    is_recorded = step["op"].endswith(SUFFIX)
    return RecordedCall(step["op"], step).declared(len(step["in"])) if is_recorded else None
