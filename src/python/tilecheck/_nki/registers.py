"""Registers, and the loops whose trip counts they hold.

A trace follows the data: such a loop is unrolled as often as it runs on these arguments.
"""

from collections.abc import Callable, Iterator

from tilecheck._nki.dtypes import INT32
from tilecheck._nki.errors import Invalid, expected, not_modelled
from tilecheck._nki.expression import as_int
from tilecheck._nki.index import ZERO
from tilecheck._nki.tensor import Register, Tensor, view_of
from tilecheck._nki.trace import current
from tilecheck._nki.view import View

_MOST_TRIPS = 1024


def _register(given: object) -> View:
    if not isinstance(given, Register):
        raise expected("a register from nisa.register_alloc", given)
    return given.view


def _element(given: object) -> View:
    view = view_of(given)
    if view.size != 1:
        raise Invalid(f"a register holds one element, and this tensor has the shape {view.shape}")
    return view.through((1, 1), [ZERO] * len(view.shape))


def _put(dst: View, value: object) -> None:
    if isinstance(value, Register):
        current().emit("copy", dst, value.view)
    elif isinstance(value, Tensor):
        current().emit("copy", dst, _element(value))
    else:
        current().emit("memset", dst, float(as_int(value, "an integer or a register")))


def register_alloc(x: object = None) -> Register:
    register = Register(current().scratch((1, 1), INT32, "register"))
    if x is not None:
        _put(register.view, x)
    return register


def register_move(dst: object, src: object = None, imm: object = None) -> None:
    _put(_register(dst), imm if src is None else src)


def register_load(dst: object, src: object) -> None:
    current().emit("copy", _register(dst), _element(src))


def register_store(dst: object, src: object) -> None:
    _put(_element(dst), src)


def dynamic_range(start: object, stop: object = None, step: int = 1) -> Iterator[int]:
    first, end = map(as_int, (0, start) if stop is None else (start, stop))
    trips = range(first, end, step)
    if len(trips) > _MOST_TRIPS:
        raise not_modelled(f"a loop of {len(trips):,} trips", f"the limit is {_MOST_TRIPS:,}")
    return iter(trips)


def fori_loop(
    lower: object, upper: object, body_fun: Callable[[int], object], step: int = 1
) -> None:
    for trip in dynamic_range(lower, upper, step):
        body_fun(trip)


def while_loop(init: object, body_fun: Callable[[object], object]) -> None:
    while init:
        init = body_fun(init)


ISA_CALLS = [register_alloc, register_move, register_load, register_store]
LANGUAGE_CALLS = [dynamic_range, fori_loop, while_loop]
