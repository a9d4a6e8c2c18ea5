"""Which TT-NN is installed. The API and the accuracy differ in the releases before 0.81."""

import os
import re
import subprocess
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


def setup(package: Path) -> list[str]:
    """The simulator and the kernel compiler, as TT-Metalium looks for them."""
    simulator = os.environ.get("TT_METAL_SIMULATOR")
    lines = [f"simulated by {Path(simulator).name}, not on silicon"] if simulator else []
    for root in package / "runtime/sfpi", Path("/opt/tenstorrent/sfpi"):
        for compiler in root.glob("compiler/bin/*-g++"):
            done = subprocess.run([compiler, "--version"], capture_output=True, text=True)
            return lines + done.stdout.splitlines()[:1]
    return lines
