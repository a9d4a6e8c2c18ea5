"""The short form in which the catalogue declares an op."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tilecheck._catalogue.expression import Expression
from tilecheck._declared.op import DEFAULT_ACCURACY, DeclaredOp, Function
from tilecheck._declared.parts import (
    Accuracy,
    Attribute,
    Input,
    ResultMemory,
    caller,
    choice,
    integer,
    tensor,
    within,
)

BF16 = ("bfloat16",)
PLAIN = ("bfloat16", "float32")
FLOATS = (*PLAIN, "bfloat8_b")
INT32 = ("int32",)
MOVABLE = (*PLAIN, "int32", "uint32")

#: The very value, but for the sign of a zero and the order of equal values.
SAME = within()
#: Its exponential is approximate, which moves each weight by a few percent of a value.
ATTENTION = within(roundings=3, ulps=2, atol=2**-5)
#: Numbers that every float dtype holds.
PLAIN_NUMBER = choice(1.0, 0.0, -2.0, 0.5, 3.0, -0.25)
FLAG = choice(False, True)
#: For `config`.
COMPUTE = choice(None, "HiFi4", "HiFi2", "HiFi4+fp32", "HiFi4+fp32+l1", "HiFi2+l1")


def tiles(least: int = 1, most: int | None = None) -> Attribute:
    """An extent of whole tiles."""
    return integer(32 * least, most and 32 * most, 32)


def tiled(shape: str = "...", dtypes: tuple[str, ...] = PLAIN, **options: Any) -> Input:
    """An input that is usually in tiles, and interleaved."""
    return tensor(
        shape, dtypes, **{"layouts": ["tile"], "memory_layouts": ["interleaved"], **options}
    )


def in_rows(shape: str, dtypes: tuple[str, ...] = BF16, **options: Any) -> Input:
    return tiled(shape, dtypes, **{"layouts": ["row_major"], **options})


def either(shape: str = "...", dtypes: tuple[str, ...] = PLAIN, **options: Any) -> Input:
    """In either layout, and usually interleaved."""
    return tiled(shape, dtypes, **{"layouts": ["tile", "row_major"], **options})


def _by_compute_config(stated: Accuracy) -> Function:
    """A config without "fp32" keeps sums in 16-bit registers, whatever the inputs are."""
    return lambda compute: replace(stated, in_bfloat16=bool(compute) and "fp32" not in compute)


class Family:
    def __init__(
        self, name: str, accuracy: Accuracy | Mapping[str, Accuracy] | None = None
    ) -> None:
        self._name = name
        self._accuracy = accuracy
        self.ops: list[DeclaredOp] = []

    def __call__(
        self,
        names: str,
        run: str,
        reference: str,
        /,
        *,
        dims: Mapping[str, Attribute] | None = None,
        exact: bool = False,
        accuracy: Accuracy | Mapping[str, Accuracy] | Function | None = None,
        in_place: str = "",
        allows: str = "",
        memory: bool = True,
        golden: bool = True,
        **parts: Input | Attribute,
    ) -> None:
        """Declares each of the `names`. A second form of an op is called "name-form".

        `run` is the arguments of the call, which then also gets a `memory_config` unless `memory`
        is false. Or it is a whole expression, in which `op` stands for the op. In `reference`, NAME
        stands for the op's name. `parts` are the inputs and the attributes.
        """
        inputs = {key: part for key, part in parts.items() if isinstance(part, Input)}
        attributes = {key: part for key, part in parts.items() if not isinstance(part, Input)}
        plain = [*inputs, *attributes]
        is_whole = re.search(r"\bop\b", run) is not None
        if not is_whole:
            run = f"op({run}{', memory_config=memory_config' * (memory and not in_place)})"
        if "memory_config=memory_config" in run:
            attributes["memory_config"] = ResultMemory(caller())
        unplaced = run.replace(", memory_config=memory_config", "")
        accuracy = accuracy or self._accuracy or (None if exact else DEFAULT_ACCURACY)
        if "compute" in parts and isinstance(accuracy, Accuracy):
            accuracy = _by_compute_config(accuracy)
        for name in names.split():
            function = f"ttnn.{name.partition('-')[0]}"
            bare = function.rpartition(".")[2].removesuffix("_").removesuffix("_bw")
            self.ops.append(
                DeclaredOp(
                    name=f"ttnn.{name}",
                    place=caller(),
                    inputs=inputs,
                    run=Expression([*inputs, *attributes], re.sub(r"\bop\b", function, run), True),
                    attributes=attributes,
                    dims=dims or {},
                    reference=Expression(plain, reference.replace("NAME", bare)),
                    exact=exact,
                    accuracy=accuracy,
                    in_place=tuple(in_place.split()),
                    allows=Expression(["got", *plain], allows) if allows else None,
                    family=self._name,
                    function=function,
                    golden=Expression(
                        plain, re.sub(r"\bop\b", f"golden({function})", unplaced), True
                    )
                    if golden
                    else None,
                )
            )
