"""`nl.NKIObject`, whose subclasses get the `__init__` that NKI's compiler would write."""

import dataclasses
import inspect
from typing import Any


def _field_names(cls: type) -> list[str]:
    own = [base for base in reversed(cls.__mro__) if issubclass(base, NKIObject)]
    names = [name for base in own for name in inspect.get_annotations(base)]
    names += [
        name
        for base in own
        for name, value in vars(base).items()
        if not name.startswith("__") and not hasattr(value, "__get__")
    ]
    return list(dict.fromkeys(names))


def _default(cls: type, name: str) -> object:
    field = getattr(cls, "__dataclass_fields__", {}).get(name)
    if field and field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    return getattr(cls, name, None)


class NKIObject:
    def __init__(self, *given: object, **named: object) -> None:
        """A field that is left out gets its default, or else None."""
        cls = type(self)
        names = _field_names(cls)
        if len(given) > len(names):
            raise TypeError(f"{cls.__name__} has {len(names)} fields, and is given {len(given)}")
        values = dict(zip(names, given, strict=False)) | named
        for name in dict.fromkeys([*names, *values]):
            object.__setattr__(self, name, values[name] if name in values else _default(cls, name))
        self.__post_init__()

    def __post_init__(self) -> None:
        """A subclass may have one."""

    def __init_subclass__(cls, **options: Any) -> None:
        """`@dataclass` leaves an `__init__` alone that the class has for itself."""
        super().__init_subclass__(**options)
        if cls.__init__ is NKIObject.__init__:
            cls.__init__ = NKIObject.__init__  # type: ignore[method-assign]
