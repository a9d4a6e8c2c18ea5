"""`tilecheck.check_nki`: the `nki` command, for a pytest."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tilecheck._command import find_command
from tilecheck._nki import reference as comparing
from tilecheck._nki.arguments import parse_argument
from tilecheck._nki.errors import Stop

Json = dict[str, Any]


@dataclass(frozen=True)
class Report:
    """Of a kernel with no finding. `warnings` and `memory` are as in `tilecheck nki --json`."""

    outputs: list[Any]
    warnings: list[Json]
    memory: Json


def check_nki(
    kernel: str,
    *arguments: object,
    grid: int | Sequence[int] = (),
    reference: Callable[..., Any] | None = None,
    tolerance: float | None = None,
    arch: str | None = None,
) -> Report:
    """Checks the kernel that "FILE.py:FUNCTION" names. This runs the file, in another process.

    An argument is a NumPy array, a PyTorch tensor, a string as for --arg, or a Python literal.
    Raises AssertionError for a finding, ValueError for bad input, and RuntimeError if the kernel
    could not be checked.

        report = check_nki("conv.py:conv", x, "128x128x3x3:float32", 2, reference=numpy_conv)
        assert not report.warnings
    """
    __tracebackhide__ = True
    import numpy

    with tempfile.TemporaryDirectory(prefix="tilecheck-nki-") as folder:
        texts = [_as_text(value, f"{folder}/input{at}.npy") for at, value in enumerate(arguments)]
        words = [f"--arg={text}" for text in texts] + ([f"--arch={arch}"] if arch else [])
        if extents := [grid] if isinstance(grid, int) else grid:
            words.append("--grid=" + "x".join(map(str, extents)))
        report = _run([*words, f"--dump={folder}", "--", kernel])
        outputs = [numpy.load(f"{folder}/out{number}.npy") for number in range(report["outputs"])]
        if reference:
            allowed = report["tolerance"] if tolerance is None else tolerance
            wanted = _wanted(reference, texts, folder, _library_of(arguments))
            if differences := comparing.compare(outputs, wanted, allowed).differences:
                lines = (f"{kernel}: {d.kind}: {d.message}" for d in differences)
                raise AssertionError("\n".join(lines))
    return Report(outputs, report["warnings"], report["memory"])


def _as_text(value: Any, path: str) -> str:
    import numpy

    if isinstance(value, str):
        return value
    if hasattr(value, "detach"):
        is_bfloat16 = str(value.dtype) == "torch.bfloat16"
        numpy.save(path, (value.float() if is_bfloat16 else value).detach().cpu().numpy())
        return path + ":bfloat16" * is_bfloat16
    if isinstance(value, numpy.ndarray):
        numpy.save(path, value)
        return path
    return repr(value.item() if isinstance(value, numpy.generic) else value)


def _run(words: list[str]) -> Json:
    __tracebackhide__ = True
    command = [find_command(), "nki", "--json", f"--python={sys.executable}", *words]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode not in (0, 1):
        raise (ValueError if done.returncode == 2 else RuntimeError)(done.stderr.strip())
    sys.stderr.write(done.stderr)
    report: Json = json.loads(done.stdout)
    if report["findings"]:
        raise AssertionError(
            "\n".join(
                f"{finding.get('source', report['file'])}: {finding['kind']}: {finding['message']}"
                for finding in report["findings"]
            )
        )
    if report["verdict"] != "pass":
        raise RuntimeError(f"{report['file']} was not checked: {report['reason']}")
    return report


def _library_of(arguments: Sequence[object]) -> comparing.Library | None:
    import numpy

    if any(hasattr(value, "detach") for value in arguments):
        return "torch"
    return "numpy" if any(isinstance(value, numpy.ndarray) for value in arguments) else None


def _wanted(
    function: Callable[..., Any], texts: list[str], folder: str, library: comparing.Library | None
) -> list[Any]:
    __tracebackhide__ = True
    try:
        arguments = [parse_argument(text, at, 0, folder) for at, text in enumerate(texts)]
        return comparing.run(function, arguments, folder, library)
    except Stop as stop:
        raise ValueError(str(stop)) from None
