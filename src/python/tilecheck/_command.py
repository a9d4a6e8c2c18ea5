"""Where the `tilecheck` command is."""

import os
import shutil
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path


def find_command() -> str:
    """$TILECHECK, or else the command that came with this package, or else the one on the PATH."""
    if chosen := os.environ.get("TILECHECK"):
        return chosen
    for candidate in _candidates():
        if found := shutil.which(candidate):
            return os.path.abspath(found)
    raise RuntimeError("cannot find the tilecheck command: put its path in $TILECHECK")


def _candidates() -> Iterator[str]:
    parent = Path(__file__).resolve().parents[1]
    if parent.match("src/python"):
        yield str(parent.parents[1] / "build/release/tilecheck")
    if parent.match("share/tilecheck/python"):
        yield str(parent.parents[2] / "bin/tilecheck")
    # pip records where it put the command, which differs between a venv, --user and the system.
    for installed in metadata.distributions(name="tilecheck"):
        for file in installed.files or []:
            if file.match("bin/tilecheck"):
                yield str(file.locate())
    yield "tilecheck"
