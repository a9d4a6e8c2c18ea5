"""Tells today's TT-NN from the releases before 0.81, whose API and accuracy differ."""

import re
from importlib import metadata, util
from pathlib import Path


def version() -> str:
    """Empty for a build from source."""
    try:
        return metadata.version("ttnn")
    except metadata.PackageNotFoundError:
        return ""


def is_old_release() -> bool:
    """Without importing it, which takes seconds. If none is installed, today's is meant."""
    numbers = tuple(map(int, re.findall(r"\d+", version())[:2]))
    if numbers > (0, 0):
        return numbers < (0, 81)
    # A build from source has no version. Old ones must be told to keep their kernels.
    spec = util.find_spec("ttnn")
    source = Path(spec.origin).with_name("device.py") if spec and spec.origin else Path()
    return source.is_file() and "EnablePersistentKernelCache" in source.read_text()


def arithmetic() -> str:
    return "tensix_approximate" if is_old_release() else "tensix"
