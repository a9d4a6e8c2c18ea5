"""`tilecheck nki` starts here.

It sends a line of JSON, and gets one back once the case is in the request's folder. With a
reference, it then puts the arguments and outputs there, sends an empty line, and gets the
comparison. A reply with "stopped" ends the exchange.
"""

import json
import linecache
import os
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path

from tilecheck._nki import reference
from tilecheck._nki.arguments import Argument, parameter_names, parse_argument
from tilecheck._nki.case import Json, shown_path
from tilecheck._nki.control import missing_module
from tilecheck._nki.errors import CannotRun, Invalid, Source, Stop, is_users
from tilecheck._nki.kernel import Traced, trace_kernel
from tilecheck._nki.launch import ARCHES
from tilecheck._nki.loader import Importer

_MOST_CALLERS = 5


def _grid(text: str) -> tuple[int, ...]:
    extents = text.strip("()[], ").replace("x", ",").split(",") if text else []
    if not all(extent.strip().isdecimal() and int(extent) > 0 for extent in extents):
        raise Invalid(f"--grid {text}: expected positive extents, such as 4 or 4x2")
    return tuple(map(int, extents))


def _arch(text: str) -> str | None:
    if text and text.lower() not in ARCHES:
        raise Invalid(f"--arch {text}: expected one of {', '.join(ARCHES)}")
    return ARCHES.get(text.lower())


def _place(source: Source) -> Json:
    return {"source": f"{shown_path(source.file)}:{source.line}", "line": source.line}


def _replies(request: Json) -> Iterator[Json]:
    folder, importer = request["folder"], Importer()
    grid, arch = _grid(request["grid"]), _arch(request["arch"])
    arguments = [
        parse_argument(text, position, request["seed"], folder)
        for position, text in enumerate(request["arguments"])
    ]
    if request["reference"]:
        # Before the long run, in case it is missing, and before a user's file can hide a module.
        import numpy  # noqa: F401
    importer.install()
    traced = trace_kernel(importer, request["kernel"], arguments, grid, arch)
    Path(folder, "case.json").write_text(json.dumps(traced.case, separators=(",", ":")))
    if request["reference"]:
        parameter_names(importer.function(request["reference"])[1], arguments)
    tolerance = request.get("tolerance", traced.tolerance)
    yield {
        "inputs": [{"position": at, "buffer": name} for at, name in traced.inputs.items()],
        "outputs": [{"buffer": out.buffer, "shape": out.shape} for out in traced.outputs],
        "notes": traced.notes,
        "tolerance": tolerance,
    }
    yield _comparison(importer, request, arguments, traced, tolerance)


def _comparison(
    importer: Importer, request: Json, arguments: list[Argument], traced: Traced, tolerance: float
) -> Json:
    import numpy

    folder = request["folder"]
    wanted = reference.run(importer.function(request["reference"])[1], arguments, folder)
    actual = [numpy.load(f"{folder}/out{number}.npy") for number in range(len(traced.outputs))]
    differences, worst = reference.compare(actual, wanted, tolerance)
    findings = [
        {"kind": kind, "message": message, **_place(traced.outputs[output].source)}
        for kind, output, message in differences
    ]
    return {"findings": findings, "worst": worst}


def _as_stop(error: BaseException) -> Stop:
    if isinstance(error, Stop):
        return error
    if isinstance(error, ModuleNotFoundError):
        return missing_module(error)
    if isinstance(error, SyntaxError) and error.filename:
        return Invalid(f"syntax error: {error.msg}", Source(error.filename, error.lineno or 1))
    kind = CannotRun if isinstance(error, MemoryError | KeyboardInterrupt) else Invalid
    return kind(type(error).__name__ + (f": {error}" if str(error) else ""))


def _stopped(error: BaseException) -> Json:
    """Names the user's line, and those that led to it."""
    stop = _as_stop(error)
    frames = [Source(f.f_code.co_filename, n) for f, n in traceback.walk_tb(error.__traceback__)]
    chain = [source for source in reversed(frames) if is_users(source.file)]
    chain = [stop.source] if stop.source else chain
    reply: Json = {"stopped": "invalid" if isinstance(stop, Invalid) else "error"}
    if not chain:
        return reply | {"reason": str(stop)}
    place = _place(chain[0])
    lines = [f"{place['source']}: {stop}", f"    {linecache.getline(*chain[0]).strip()[:200]}"]
    lines += [f"  called from {_place(source)['source']}" for source in chain[1:][:_MOST_CALLERS]]
    return reply | place | {"reason": "\n".join(lines).rstrip()}


def _main() -> None:
    # The user's code gets neither end of the conversation: it reads nothing, and prints to stderr.
    with open(os.dup(0), "rb") as requests, open(os.dup(1), "w", buffering=1) as channel:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout, sys.argv = sys.stderr, sys.argv[:1]
        try:
            for reply in _replies(json.loads(requests.readline())):
                print(json.dumps(reply), file=channel)
                if not requests.readline():
                    break
        except BaseException as error:
            reply = _stopped(error)
            reply["reason"] = reply["reason"].encode(errors="replace").decode()
            print(json.dumps(reply), file=channel)


if __name__ == "__main__":
    _main()
