"""NKI's element types."""

from dataclasses import dataclass
from typing import Any

from tilecheck._nki.errors import expected


@dataclass(frozen=True, eq=False)
class DType:
    """Equal to NumPy's and PyTorch's type of the same name, as kernels mix them freely."""

    name: str
    itemsize: int

    def __eq__(self, other: object) -> bool:
        return self.name == _name_of(other)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.name

    @property
    def is_float(self) -> bool:
        return "float" in self.name

    @property
    def stored_as(self) -> str:
        """Its name in a loop kernel, where what no engine computes on is plain bits."""
        return self.bits.name if self.name in _OPAQUE else self.name

    @property
    def bits(self) -> "DType":
        return DTYPES[f"uint{8 * self.itemsize}"]

    @property
    def dtype(self) -> Any:
        """How NumPy turns an object into one of its types."""
        import numpy

        return numpy.dtype(self.name if self.name in _NUMPY_HAS else "float32")


_NUMPY_HAS = {"float32": 4, "float16": 2, "bool": 1} | {
    f"{sign}int{bits}": bits // 8 for sign in ("", "u") for bits in (8, 16, 32)
}
FLOAT8S = ("float8_e4m3", "float8_e4m3fn", "float8_e5m2")
#: Four numbers in one element, for the MX instructions.
PACKED = {"float8_e4m3fn_x4": 4, "float8_e5m2_x4": 4, "float4_e2m1fn_x4": 2}
_OPAQUE = {"bool": 1, "float8_e8m0fnu": 1} | PACKED
_SIZES = _NUMPY_HAS | {"bfloat16": 2, "tfloat32": 4} | dict.fromkeys(FLOAT8S, 1) | _OPAQUE
DTYPES = {name: DType(name, size) for name, size in _SIZES.items()}
FLOAT32, INT32, BOOL = DTYPES["float32"], DTYPES["int32"], DTYPES["bool"]

#: The bits after the point, and the largest value.
FLOATS = {
    "float32": (23, 3.4028234663852886e38),
    "tfloat32": (10, 3.4011621342146535e38),
    "bfloat16": (7, 3.3895313892515355e38),
    "float16": (10, 65504.0),
    "float8_e4m3": (3, 240.0),
    "float8_e4m3fn": (3, 448.0),
    "float8_e5m2": (2, 57344.0),
}


def _name_of(given: object) -> str:
    if isinstance(given, DType):
        return given.name
    if not isinstance(given, type):
        return str(given).removeprefix("torch.")
    name = given.__name__
    return {"bool_": "bool", "float": "float32", "int": "int32"}.get(name, name)


def as_dtype(given: object) -> DType:
    name = _name_of(given)
    if name not in DTYPES:
        raise expected("a dtype (" + ", ".join(DTYPES) + ")", given)
    return DTYPES[name]


def promoted(a: DType, b: DType) -> DType:
    """The vendor's rule: the narrowest type that holds the range of both."""
    if a == b or BOOL in (a, b):
        return b if a == BOOL else a
    if a.is_float or b.is_float:
        return FLOAT32 if a.is_float and b.is_float else a if a.is_float else b
    if a.name[0] == b.name[0]:
        return a if a.itemsize > b.itemsize else b
    signed, unsigned = (a, b) if a.name[0] == "i" else (b, a)
    return DTYPES.get(f"int{8 * max(signed.itemsize, 2 * unsigned.itemsize)}", FLOAT32)
