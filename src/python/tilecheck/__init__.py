"""Write a backend for tilecheck in Python. Modules whose names begin with `_` are internal."""

from tilecheck._protocol import Backend, Refused, SetupError, Tensor, serve

__all__ = ["Backend", "Refused", "SetupError", "Tensor", "serve"]
