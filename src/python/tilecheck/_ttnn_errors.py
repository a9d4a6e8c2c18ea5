"""What an exception of TT-NN's means. It raises RuntimeError for nearly everything."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from tilecheck._protocol import Answer, Refused, SetupError

#: A death with one of these is the simulator's. The last is a dummy unpack with which TT-NN works
#: round a bug of Wormhole's on purpose, and which ttsim takes for a mistake.
SIMULATOR_GAPS = (
    "UnimplementedFunctionality",
    "UntestedFunctionality",
    "UnsupportedFunctionality",
    "MissingSpecification",
    "UndefinedBehavior: tensix_unpacr: unpack_to_dst=0",
)
_SET_UP = (
    r"No space left|Cannot allocate memory|(?i:sfpi).{0,80}not found|g\+\+: (command )?not found"
)
_FAILURES = {
    "build_failure": r"build failed|(compile|link) failure|Failed to generate binaries",
    "hang": r"device is unrecoverable|TIMEOUT: |Timeout \(\d+ ms\) waiting",
    "device_error": r"Watcher (detected|stopped|data corruption)",
}


def reason_of(error: Exception) -> str:
    """TT-NN's message, without its backtrace and the paths of its sources."""
    text = str(error).split("backtrace:")[0].split("Invoked with")[0]
    return " ".join(_without_folders(text).replace("info:", "-").split())[:300]


def _without_folders(text: str) -> str:
    return re.sub(r"(?<!\S)\S*/(?=\w+\.[ch](pp)?\b)", "", text)


def _cause_of(error: Exception) -> str:
    """Of a compiler's output, the lines that say what is wrong."""
    lines = re.findall(r"^.*(?:error:|undefined reference|overflow).*$", str(error), re.M)
    shown = [_without_folders(line).strip()[:400] for line in dict.fromkeys(lines)]
    return "\n".join(["a kernel does not build:", *shown[:4]]) if shown else reason_of(error)


def outcome_of(error: Exception) -> Exception:
    if re.search(_SET_UP, str(error)):
        return SetupError(reason_of(error))
    for kind, pattern in _FAILURES.items():
        if re.search(pattern, str(error)):
            message = _cause_of(error) if kind == "build_failure" else reason_of(error)
            return Answer({"failed": kind, "message": message})
    if re.search("doesn't exist|No such file", str(error)):
        return SetupError(reason_of(error))
    return Refused(reason_of(error))


@contextmanager
def telling_errors_apart() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, TypeError, ValueError, IndexError, MemoryError) as error:
        raise outcome_of(error) from error
