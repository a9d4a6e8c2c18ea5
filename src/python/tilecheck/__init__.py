"""Check your own op or NKI kernel, record a model's calls, or write a backend for tilecheck.

Modules whose names begin with `_` are internal.
"""

from tilecheck._declared.check import check
from tilecheck._declared.op import declare
from tilecheck._declared.parts import axis, choice, integer, real, result_memory, tensor, within
from tilecheck._model.record import record
from tilecheck._nki.check import check_nki, stand_in_for_nki
from tilecheck._protocol import Backend, Refused, SetupError, Tensor, serve

__all__ = [
    "Backend",
    "Refused",
    "SetupError",
    "Tensor",
    "axis",
    "check",
    "check_nki",
    "choice",
    "declare",
    "integer",
    "real",
    "record",
    "result_memory",
    "serve",
    "stand_in_for_nki",
    "tensor",
    "within",
]
