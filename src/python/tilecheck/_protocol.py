"""The backend's end of the protocol in docs/backends.md."""

import json
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO, Protocol

VERSION = 1

Json = Mapping[str, Any]
Answerer = Callable[[Json, bytes], tuple[Json, bytes]]


class Refused(Exception):
    """The library cleanly declines a step."""


class SetupError(Exception):
    """A step cannot run for a reason that is no fault of the library."""


class Answer(Exception):
    """Its argument is the reply, in place of the usual one. For tilecheck's own adapters."""


@dataclass(frozen=True)
class Tensor:
    """Row-major values, four little-endian bytes each: float32, int32 or uint32."""

    shape: list[int]
    dtype: str
    data: bytes


@dataclass(frozen=True)
class UnknownTensor(Tensor):
    """Only its shape and dtype mean anything. For tilecheck's own adapters."""

    reason: str


class Backend(Protocol):
    """What `serve` asks of a backend. Any other exception than the above is a crash."""

    def describe(self) -> Json:
        """The greeting, without "protocol"."""

    def run(self, step: Json, result: Json | None, data: bytes) -> Json | None:
        """Runs a step, and gives the sizes of its result where it can.

        In op set 2, `result` is a list for a step whose "out" is one.
        """

    def fetch(self, name: str) -> Tensor:
        """Waits for the device, and reads a tensor back."""

    def reset(self) -> None:
        """Forgets everything of the last case."""


def serve(make_backend: Callable[[], Backend]) -> None:
    """Answers requests until tilecheck closes standard input.

    From the call on, whatever Python or a native library prints goes to standard error. So import
    a library that prints inside `make_backend`.
    """
    with private_output() as replies:
        try:
            backend = make_backend()
        except SetupError as error:
            sys.exit(str(error))
        greet(backend, replies)
        answer_requests(partial(answer_for, backend), replies)


def private_output() -> BinaryIO:
    """Standard output, which nothing else can then write to."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return replies


def greet(backend: Backend, replies: BinaryIO) -> None:
    _send(replies, {"protocol": VERSION, **backend.describe()})


def answer_one(answer: Answerer, requests: BinaryIO, replies: BinaryIO) -> bool:
    """False at the end of the requests."""
    if line := requests.readline():
        request = json.loads(line)
        _send(replies, *answer(request, requests.read(request.get("bytes", 0))))
    return bool(line)


def answer_requests(answer: Answerer, replies: BinaryIO) -> None:
    while answer_one(answer, sys.stdin.buffer, replies):
        pass


def answer_for(backend: Backend, request: Json, data: bytes) -> tuple[Json, bytes]:
    if "timeout" in request and hasattr(backend, "timeout"):
        backend.timeout = request["timeout"]
    if "schedule" in request and hasattr(backend, "_use_schedule"):
        backend._use_schedule(request["schedule"])
    try:
        if request["request"] == "step":
            # Only a backend that greets with "previews" is asked for one.
            run = getattr(backend, "preview" if request.get("preview") else "run")
            return run(request["step"], request.get("result"), data) or {}, b""
        if request["request"] == "fetch":
            tensor = backend.fetch(request["tensor"])
            head = {"shape": tensor.shape, "dtype": tensor.dtype, "bytes": len(tensor.data)}
            if isinstance(tensor, UnknownTensor):
                head["unknown"] = tensor.reason
            return head, tensor.data
        if request["request"] == "reset":
            backend.reset()
            return {}, b""
        if request["request"] == "restart" and hasattr(backend, "restart"):
            backend.restart()
            return {}, b""
    except Answer as answer:
        return answer.args[0], b""
    except Refused as refusal:
        return {"refused": str(refusal)}, b""
    except SetupError as error:
        return {"error": str(error)}, b""
    return {"refused": f"unknown request {request['request']!r}"}, b""


def _send(replies: BinaryIO, head: Json, data: bytes = b"") -> None:
    replies.write(json.dumps(head).encode() + b"\n" + data)
    replies.flush()
