"""NKI's element types."""

from dataclasses import dataclass
from typing import Any

from tilecheck._nki.errors import expected, not_modelled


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
        return "uint8" if self.name == "bool" else self.name

    @property
    def dtype(self) -> Any:
        """How NumPy turns an object into one of its types."""
        import numpy

        return numpy.dtype("float32" if self.name == "bfloat16" else self.name)


_MODELLED = {"float32": 4, "bfloat16": 2, "float16": 2, "bool": 1} | {
    f"{sign}int{bits}": bits // 8 for sign in ("", "u") for bits in (8, 16, 32)
}
_OTHERS = {"tfloat32": 4, "float8_e4m3": 1, "float8_e4m3fn": 1, "float8_e5m2": 1}
DTYPES = {name: DType(name, size) for name, size in (_MODELLED | _OTHERS).items()}
FLOAT32, BOOL = DTYPES["float32"], DTYPES["bool"]
LARGEST = {"float32": 3.4028234663852886e38, "bfloat16": 3.3895313892515355e38, "float16": 65504.0}


def _name_of(given: object) -> str:
    if not isinstance(given, type):
        return str(given).removeprefix("torch.")
    name = given.__name__
    return {"bool_": "bool", "float": "float32", "int": "int32"}.get(name, name)


def as_dtype(given: object) -> DType:
    name = _name_of(given)
    if name in _OTHERS:
        raise not_modelled(f"the dtype {name}")
    if name not in _MODELLED:
        raise expected("a dtype (" + ", ".join(_MODELLED) + ")", given)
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
