"""Check an NKI kernel from a test, or write a backend for tilecheck.

Modules whose names begin with `_` are internal.
"""

from tilecheck._nki.check import check_nki
from tilecheck._protocol import Backend, Refused, SetupError, Tensor, serve

__all__ = ["Backend", "Refused", "SetupError", "Tensor", "check_nki", "serve"]
