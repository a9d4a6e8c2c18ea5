"""tilecheck's own chip, from within the process that has loaded it."""

import ctypes
import json
import os
import tempfile
from functools import cache

from tilecheck._protocol import Json

# The marks of src/tensix/metal/marks.hpp. Greater ones name the line that read some garbage.
UNKNOWN = 1
FIRST_ORIGIN = 4


def is_in_use() -> bool:
    return "TILECHECK_CHIP" in os.environ


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(os.environ["TILECHECK_CHIP_LIBRARY"])


class Events:
    """While it is open, the chip reports here too, and leaves the results for us to judge."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def open(self) -> None:
        _library().tilecheck_chip_set_reader(f"/proc/self/fd/{self._file.fileno()}".encode())

    def take(self) -> list[Json]:
        file = self._file.fileno()
        text = os.pread(file, os.fstat(file).st_size, 0)
        os.ftruncate(file, 0)
        return [json.loads(line) for line in text.splitlines()]

    def close(self) -> None:
        _library().tilecheck_chip_set_reader(b"")
        self._file.close()


def set_seed(seed: int) -> None:
    _library().tilecheck_chip_set_seed(ctypes.c_uint64(seed))


def set_previewing(previews: bool) -> None:
    """While it previews, the chip only describes each launch, and builds and runs no kernel."""
    _library().tilecheck_chip_set_previewing(previews)


def take_marks_read() -> bytes:
    """The marks of all bytes that the host has read since the last call, in order."""
    marks = ctypes.create_string_buffer(256)
    count: int = _library().tilecheck_chip_take_marks_read(marks)
    return marks.raw[:count]


def alter(mark: int) -> None:
    """From now on the host reads other values for the bytes with this mark. 0 ends that."""
    _library().tilecheck_chip_alter(ctypes.c_uint8(mark))


def blame(mark: int) -> None:
    """Makes the finding that this garbage has reached a result."""
    _library().tilecheck_chip_blame(ctypes.c_uint8(mark))
