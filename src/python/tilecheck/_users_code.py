"""Tells the user's own files from ours and from libraries, so that errors name their line."""

import os
import sysconfig
from functools import cache

_LIBRARIES = (
    os.path.dirname(__file__),
    *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")),
)
_NOT_THE_USERS = ("<", *(folder + os.sep for folder in _LIBRARIES))


@cache
def is_library(file: str) -> bool:
    return file.startswith(_NOT_THE_USERS) or "site-packages" in file or "dist-packages" in file
