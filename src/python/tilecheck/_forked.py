"""Runs a backend in a forked process, so that a restart need not import its library again."""

import math
import multiprocessing
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Protocol

from tilecheck._protocol import Answer, Backend, Json, Refused, SetupError, Tensor

_SECONDS_TO_CLOSE = 4
_SECONDS_BETWEEN_LOOKS = 0.1


class Closable(Backend, Protocol):
    #: The present case's seed for timing.
    schedule: int

    def close(self) -> None:
        """Gives the device back."""


def _work(make_backend: Callable[[], Closable], requests: Connection, unused: Connection) -> None:
    unused.close()
    try:
        backend = make_backend()
    except SetupError as error:
        return requests.send(error)
    requests.send(backend.describe())
    while True:
        try:
            method, arguments, backend.schedule = requests.recv()
        except EOFError:
            return backend.close()
        try:
            requests.send(getattr(backend, method)(*arguments))
        except (Refused, SetupError, Answer) as error:
            requests.send(error)


class Forked:
    def __init__(self, make_backend: Callable[[], Closable], device_share: float) -> None:
        """A call may take `device_share` of the timeout while no kernel is being compiled."""
        self._make_backend = make_backend
        self._device_share = device_share
        #: The seconds that tilecheck waits for a reply in the present case.
        self.timeout = math.inf
        self._schedule = 0
        try:
            self._start()
        except Answer as ended:
            status = ended.args[0]["ended"]
            raise SetupError(f"it ended with status {status} as it opened the device") from None

    def describe(self) -> Json:
        return {**self._greeting, "restarts": True}

    def run(self, step: Json, result: Json | None, data: bytes) -> Json | None:
        sizes: Json | None = self._call("run", step, result, data)
        return sizes

    def preview(self, step: Json, result: Json | None, data: bytes) -> Json | None:
        reply: Json | None = self._call("preview", step, result, data)
        return reply

    def fetch(self, name: str) -> Tensor:
        tensor: Tensor = self._call("fetch", name)
        return tensor

    def reset(self) -> None:
        self._call("reset")

    def restart(self) -> None:
        self.close()
        self._start()

    def close(self) -> None:
        self._pipe.close()
        self._worker.join(_SECONDS_TO_CLOSE)
        self._worker.kill()
        self._worker.join()

    def _use_schedule(self, schedule: int) -> None:
        self._schedule = schedule

    def _start(self) -> None:
        context = multiprocessing.get_context("fork")
        self._pipe, theirs = context.Pipe()
        self._worker = context.Process(target=_work, args=(self._make_backend, theirs, self._pipe))
        self._worker.start()
        theirs.close()
        self._greeting: Json = self._receive()

    def _call(self, method: str, *arguments: object) -> Any:
        # If the worker has ended, receiving tells how.
        with suppress(OSError):
            self._pipe.send((method, arguments, self._schedule))
        self._watch()
        return self._receive()

    def _watch(self) -> None:
        """Waits until the worker has answered or ended, and kills it if it is stuck."""
        limit, waited = self.timeout * self._device_share, 0.0
        while not self._pipe.poll(_SECONDS_BETWEEN_LOOKS):
            waited = 0 if self._may_be_compiling() else waited + _SECONDS_BETWEEN_LOOKS
            if waited > limit:
                self._worker.kill()
                message = f"no answer came in {limit:.3g} s, and no kernel was being compiled"
                raise Answer({"failed": "hang", "message": message})

    def _may_be_compiling(self) -> bool:
        lists = list(Path(f"/proc/{self._worker.pid}/task").glob("*/children"))
        try:
            return not lists or any(children.read_text() for children in lists)
        except OSError:  # A thread has just ended.
            return True

    def _receive(self) -> Any:
        try:
            outcome = self._pipe.recv()
        except (EOFError, OSError):
            self.close()
            status = self._worker.exitcode or 0
            raise Answer({"ended": status if status >= 0 else 128 - status}) from None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome
