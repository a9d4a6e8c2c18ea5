"""What differs between the chips. The figures are from NKI's reference in Neuron SDK 2.32."""

import os
from enum import IntEnum
from typing import NamedTuple

from tilecheck._nki.errors import Invalid


class Version(IntEnum):
    gen2 = 2
    gen3 = 3
    gen4 = 4


class Chip(NamedTuple):
    name: str
    version: Version
    #: Of each partition. The compiler keeps the rest for itself.
    usable_sbuf_bytes: int
    matmul_inputs: tuple[str, ...]
    matmul_results: tuple[str, ...]
    #: The most that one matmul may write to.
    matmul_banks: int

    @property
    def arch(self) -> str:
        return f"neuroncore_v{self.version.value}"


_MULTIPLIED = ("float8_e4m3", "float8_e5m2", "bfloat16", "float16", "tfloat32", "float32")
TRN1 = Chip("trn1", Version.gen2, 176 << 10, _MULTIPLIED, ("float32",), 1)
TRN2 = Chip("trn2", Version.gen3, 208 << 10, _MULTIPLIED, ("float32",), 1)
TRN3 = Chip(
    "trn3", Version.gen4, 240 << 10, (*_MULTIPLIED, "float8_e4m3fn"), ("float32", "bfloat16"), 8
)

CHIPS = {"trn1": TRN1, "trn1n": TRN1, "inf2": TRN1, "trn2": TRN2, "trn2n": TRN2, "trn3": TRN3} | {
    name: chip for chip in (TRN1, TRN2, TRN3) for name in (chip.version.name, chip.arch)
}
_OVERRIDE = "NEURON_PLATFORM_TARGET_OVERRIDE"


def chip_named(name: str, place: str) -> Chip:
    if name.lower() not in CHIPS:
        raise Invalid(f"{place} {name}: expected one of {', '.join(CHIPS)}")
    return CHIPS[name.lower()]


def default_chip(dialect: str | None) -> Chip:
    if name := os.environ.get(_OVERRIDE):
        return chip_named(name, _OVERRIDE)
    return TRN2 if dialect == "current" else TRN1
