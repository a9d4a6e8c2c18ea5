"""`tilecheck nki` starts here. Each line of JSON that it sends gets one back.

"trace" writes a case into the request's folder. On the way it may ask, with "probe", what the
kernel so far leaves in a register. "compare" runs the reference of the last trace on the arrays in
that folder. A reply with "stopped" says why a request came to nothing.
"""

import dis
import json
import linecache
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from tilecheck._nki import reference, remote
from tilecheck._nki.arguments import parameter_names, parse_argument
from tilecheck._nki.case import Json, shown_path
from tilecheck._nki.chips import chip_named
from tilecheck._nki.comparison import Comparison
from tilecheck._nki.control import missing_module
from tilecheck._nki.errors import (
    CannotRun,
    Invalid,
    Source,
    Stop,
    definition_of,
    is_users,
)
from tilecheck._nki.kernel import Call, InKernel, Traced, trace_kernel
from tilecheck._nki.launch import Kernel
from tilecheck._nki.loader import Importer, split_spec
from tilecheck._users_code import is_library

_MOST_CALLERS = 5


def _grid(text: str) -> tuple[int, ...]:
    extents = text.strip("()[], ").replace("x", ",").split(",") if text else []
    if not all(extent.strip().isdecimal() and int(extent) > 0 for extent in extents):
        raise Invalid(f"--grid {text}: expected positive extents, such as 4 or 4x2")
    return tuple(map(int, extents))


def _place(source: Source) -> Json:
    return {"source": f"{shown_path(source.file)}:{source.line}", "line": source.line}


class _Tracer:
    def __init__(self, requests: IO[bytes], replies: IO[str]) -> None:
        self._requests, self._replies = requests, replies
        self._importer = Importer()

    def serve(self) -> None:
        for line in self._requests:
            request = json.loads(line)
            try:
                reply = (self._trace if request["request"] == "trace" else self._compare)(request)
            except BaseException as error:
                reply = _stopped(error)
            print(json.dumps(reply), file=self._replies)

    def _stored(self, spec: str, folder: str) -> str:
        """A case file may name only an NKI kernel, or a function in the user's own files."""
        # A search saves its case one folder below where it ran.
        for start in "", folder, os.path.dirname(os.path.abspath(folder)):
            if os.path.exists(os.path.join(start, split_spec(spec)[0])):
                spec = os.path.join(start, spec)
                break
        function = self._importer.function(spec)[1]
        source = definition_of(function)
        if not isinstance(function, Kernel) and (
            not source or is_library(os.path.realpath(source.file))
        ):
            raise Invalid(f"{spec} is a library's function, which a case file may not name")
        return spec

    def _write(self, case: Json) -> None:
        Path(self._request["folder"], "case.json").write_text(
            json.dumps(case, separators=(",", ":"))
        )

    def _probe(self, case: Json, buffer: str) -> int | None:
        self._write(case)
        print(json.dumps({"probe": buffer}), file=self._replies)
        value: int | None = json.loads(self._requests.readline())["value"]
        return value

    def _trace(self, request: Json) -> Json:
        self._request = request
        grid = _grid(request.get("grid", ""))
        chip = chip_named(request["arch"], "--arch") if "arch" in request else None
        arguments = [
            parse_argument(text, position, request["seed"], request["folder"])
            for position, text in enumerate(request["arguments"])
        ]
        if "reference" in request:
            # Before the long run, in case it is missing, and before a user's file can hide it.
            import numpy.ma  # noqa: F401
        self._importer.install()
        for key in request.keys() & {"kernel", "reference"} if "case_folder" in request else ():
            request[key] = self._stored(request[key], request["case_folder"])
        call = Call(request["kernel"], arguments, grid, chip)
        traced = self._traced = trace_kernel(self._importer, call, self._probe)
        self._write(traced.case)
        if "reference" in request and not remote.is_address(request["reference"]):
            parameter_names(self._importer.function(request["reference"])[1], arguments)
        return {
            "inputs": [{"position": at, "buffer": name} for at, name in traced.inputs.items()],
            "outputs": [{"buffer": out.buffer, "shape": out.shape} for out in traced.outputs],
            "notes": traced.notes,
            "tolerance": request.get("tolerance", traced.arithmetic.usual),
        }

    def _reference(self, traced: Traced) -> Callable[[str], list[Any]]:
        spec, folder = self._request["reference"], self._request["folder"]
        keywords = [argument.keyword for argument in traced.arguments]

        def outputs(floats: str) -> list[Any]:
            values = reference.load_arguments(traced.arguments, folder, floats)
            if remote.is_address(spec):
                return remote.call(spec, keywords, values)
            return reference.run(self._importer.function(spec)[1], keywords, values)

        return outputs

    def _compare(self, request: Json) -> Json:
        if not request["unrounded"]:
            folder, tolerance = self._request["folder"], self._request.get("tolerance")
            self._comparison = Comparison(
                self._traced, folder, self._reference(self._traced), tolerance
            )
        return self._comparison.reply(request["unrounded"])


def _as_stop(error: BaseException) -> Stop:
    if isinstance(error, Stop):
        return error
    if isinstance(error, ModuleNotFoundError):
        return missing_module(error)
    if isinstance(error, SyntaxError) and error.filename:
        return Invalid(f"syntax error: {error.msg}", Source(error.filename, error.lineno or 1))
    kind = CannotRun if isinstance(error, MemoryError | KeyboardInterrupt) else Invalid
    return kind(type(error).__name__ + (f": {error}" if str(error) else ""))


def _is_refusal(error: BaseException) -> bool:
    """Whether the user's own `assert` or `raise` says that it does not take these arguments."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if last is None or not isinstance(error, Exception):
        return False
    code = last.tb_frame.f_code
    return is_users(code.co_filename) and (
        isinstance(error, AssertionError)
        or dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    )


def _stopped(raised: BaseException) -> Json:
    """Names the user's line, and those that led to it."""
    error = (raised.__cause__ if isinstance(raised, InKernel) else None) or raised
    stop = _as_stop(error)
    frames = [
        f for f in traceback.walk_tb(error.__traceback__) if is_users(f[0].f_code.co_filename)
    ]
    # A helper such as `kernel_assert` says less than the line that calls it.
    if len(frames) > 1 and "assert" in frames[-1][0].f_code.co_name:
        frames.pop()
    chain = [Source(frame.f_code.co_filename, line) for frame, line in reversed(frames)]
    chain = [stop.source] if stop.source else chain
    reply: Json = {
        "stopped": "invalid" if isinstance(stop, Invalid) else "error",
        "reason": str(stop),
    }
    if chain:
        if isinstance(stop, Invalid) and isinstance(raised, InKernel):
            reply["stopped"] = "rejected" if _is_refusal(error) else "broken"
        reply |= _place(chain[0])
        lines = [f"{reply['source']}: {stop}", f"    {linecache.getline(*chain[0]).strip()[:200]}"]
        lines += [
            f"  called from {_place(source)['source']}" for source in chain[1:][:_MOST_CALLERS]
        ]
        reply["reason"] = "\n".join(lines).rstrip()
    return reply | {"reason": reply["reason"].encode(errors="replace").decode()}


def _main() -> None:
    # The user's code gets neither end of the conversation: it reads nothing, and prints to stderr.
    with open(os.dup(0), "rb") as requests, open(os.dup(1), "w", buffering=1) as replies:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout, sys.argv = sys.stderr, sys.argv[:1]
        sys.path += filter(None, os.environ.get("TILECHECK_NKI_PATH", "").split(os.pathsep))
        _Tracer(requests, replies).serve()


if __name__ == "__main__":
    _main()
