"""Why a trace stops, and where in the user's source."""

import inspect
import linecache
import sys
from collections.abc import Callable
from typing import NamedTuple, NoReturn

from tilecheck._users_code import is_library

# The user's files that the loader compiled. These may lie in a library's folder.
traced_files: set[str] = set()


class Source(NamedTuple):
    file: str
    line: int


class Stop(BaseException):
    """Not an Exception, so that no `except Exception` in a kernel can turn it into a pass."""

    def __init__(self, message: str, source: Source | None = None) -> None:
        super().__init__(message)
        self.source = source


class Invalid(Stop):
    """The kernel or the command line is wrong: exit status 2."""


class CannotRun(Stop):
    """It may well be right, but we cannot check it: exit status 3."""


def not_modelled(what: str, advice: str = "") -> CannotRun:
    return CannotRun(f"tilecheck does not model {what}" + (f"; {advice}" if advice else ""))


def is_users(file: str) -> bool:
    return file in traced_files or not is_library(file)


def here() -> Source:
    """The innermost line of the user's that is running."""
    frame = sys._getframe(1)
    while frame.f_back and not is_users(frame.f_code.co_filename):
        frame = frame.f_back
    return Source(frame.f_code.co_filename, frame.f_lineno)


def definition_of(function: Callable[..., object]) -> Source | None:
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None:
        return None
    first = code.co_firstlineno  # That of the first decorator, if there is one.
    lines = enumerate(linecache.getlines(code.co_filename)[first - 1 :], first)
    line = next((number for number, text in lines if f"def {code.co_name}" in text), first)
    return Source(code.co_filename, line)


class Unusable:
    """Stands for something that we do not have. Naming it is harmless, and using it stops."""

    def __init__(self, reason: Callable[[], Stop]) -> None:
        self._reason = reason

    def __getattr__(self, name: str) -> "Unusable":
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __or__(self, _other: object) -> "Unusable":
        """For annotations such as `torch.Tensor | None`."""
        return self

    def __mro_entries__(self, _bases: object) -> tuple[type, ...]:
        return ()

    def _stop(self, *_args: object, **_options: object) -> NoReturn:
        raise self._reason()

    __call__ = __bool__ = __index__ = __float__ = __iter__ = __len__ = __enter__ = __exit__ = _stop
    __getitem__ = __setitem__ = __neg__ = __lt__ = __le__ = __gt__ = __ge__ = _stop
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __and__ = _stop
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = __rand__ = _stop


class Undecided(Unusable):
    """A variable whose value differs between iterations, so that not even `==` has an answer."""

    __eq__ = __ne__ = Unusable._stop


def expected(what: str, given: object) -> Stop:
    if isinstance(given, Unusable):
        return given._reason()
    return Invalid(f"expected {what}, not {repr(given)[:80]}")
