"""Lets the tracer call a reference that lives in a test's process, through a private socket."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from tilecheck._nki.errors import Invalid

_PREFIX = "socket:"
_PLAIN = (int, float, str, bytes, type(None))


def is_address(spec: str) -> bool:
    return spec.startswith(_PREFIX)


def _portable(value: Any) -> object:
    """The test has its own objects, whose classes may not be known there by our names."""
    if type(value) in (list, tuple):
        return type(value)(map(_portable, value))
    return (
        value
        if type(value) in (bool, *_PLAIN) or type(value).__module__.startswith("numpy")
        else None
    )


def call(address: str, keywords: Sequence[str], values: Sequence[object]) -> list[Any]:
    from multiprocessing.connection import Client

    with Client(address.removeprefix(_PREFIX), "AF_UNIX") as connection:
        connection.send((list(keywords), list(map(_portable, values))))
        outputs: list[Any] | None = connection.recv()
    if outputs is None:
        raise Invalid("the reference has raised an exception")
    return outputs


@contextmanager
def serving(
    path: str, function: Callable[[list[str], list[Any]], list[Any]], errors: list[BaseException]
) -> Iterator[str]:
    """Gives the address for --reference. What the function raises goes to `errors`."""
    from multiprocessing.connection import Client, Listener

    def serve(listener: Listener) -> None:
        with suppress(EOFError, OSError):
            while True:
                with listener.accept() as connection:
                    request, outputs = connection.recv(), None
                    try:
                        outputs = function(*request)
                    except BaseException as error:
                        errors.append(error)
                    connection.send(outputs)

    with Listener(path, "AF_UNIX") as listener:
        server = threading.Thread(target=serve, args=(listener,), daemon=True)
        server.start()
        try:
            yield _PREFIX + path
        finally:
            Client(path, "AF_UNIX").close()
            server.join()
