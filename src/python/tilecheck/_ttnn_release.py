"""Tells today's TT-NN from the releases before 0.81, whose API and accuracy differ."""

import re
from importlib import metadata, util
from pathlib import Path


def is_old_release() -> bool:
    """Without importing it, which takes seconds. If none is installed, today's is meant."""
    try:
        version = tuple(map(int, re.findall(r"\d+", metadata.version("ttnn"))[:2]))
    except metadata.PackageNotFoundError:
        version = (0, 0)
    if version > (0, 0):
        return version < (0, 81)
    # A build from source has no version. Old ones must be told to keep their kernels.
    spec = util.find_spec("ttnn")
    source = Path(spec.origin).with_name("device.py") if spec and spec.origin else Path()
    return source.is_file() and "EnablePersistentKernelCache" in source.read_text()


def arithmetic() -> str:
    return "tensix_approximate" if is_old_release() else "tensix"
