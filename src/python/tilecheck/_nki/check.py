"""`tilecheck.check_nki`: the `nki` command, for a pytest."""

import dataclasses
import inspect
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from typing import Any

from tilecheck._command import find_command
from tilecheck._nki import reference as comparing
from tilecheck._nki import remote
from tilecheck._nki.dtypes import DTYPES
from tilecheck._nki.errors import Stop
from tilecheck._nki.names import MODULES, OBJECT_OF
from tilecheck._users_code import is_library

Json = dict[str, Any]


@dataclass(frozen=True)
class Report:
    """Of a kernel with no finding. `warnings` and `memory` are as in `tilecheck nki --json`."""

    outputs: list[Any]
    warnings: list[Json]
    memory: Json
    #: In a search, `outputs` and `memory` are those of the first.
    cases: int = 1


def stand_in_for_nki() -> None:
    """From now on `nki` and `neuronxcc` can be imported, where the Neuron SDK is not installed.

    A test can then import a kernel's module, for its functions, enums and dataclasses.
    """
    from tilecheck._nki.loader import StandIns

    if not any(isinstance(finder, StandIns) for finder in sys.meta_path):
        sys.meta_path.append(StandIns())


def check_nki(
    kernel: str | Callable[..., Any],
    *arguments: object,
    grid: int | str | Sequence[int] = (),
    reference: Callable[..., Any] | None = None,
    tolerance: float | None = None,
    arch: str | None = None,
    dims: Mapping[str, str | int | range] | None = None,
    cases: int | None = None,
    time: float | None = None,
    seed: int | None = None,
    **keywords: object,
) -> Report:
    """Checks a kernel, or the one that "FILE.py:FUNCTION" names. Its file runs in another process.

    An argument is a NumPy array, a PyTorch tensor, a string as for --arg, a `range` to draw from,
    or a Python value. Other keywords go to the kernel. Raises AssertionError for a finding,
    ValueError for bad input, and RuntimeError if the kernel could not be checked.

        check_nki(conv, x, "128x128x3x3:float32", pool_size=2, reference=numpy_conv)
        check_nki(softmax, "MxN:float32", dims={"M": range(1, 513)}, reference=numpy_softmax)
    """
    __tracebackhide__ = True
    import numpy

    given = [*(("", value) for value in arguments), *keywords.items()]
    if not isinstance(grid, int | str):
        grid = "x".join(map(str, grid))
    options = {"grid": grid or None, "arch": arch, "tolerance": tolerance}
    options |= {"cases": cases, "time": time, "seed": seed}
    with tempfile.TemporaryDirectory(prefix="tilecheck-nki-") as folder:
        words = [f"--{name}={value}" for name, value in options.items() if value is not None]
        words += [f"--dim={name}={_as_text(value, '')}" for name, value in (dims or {}).items()]
        for at, (name, value) in enumerate(given):
            words.append(
                f"--arg={name}{'=' * bool(name)}{_as_text(value, f'{folder}/input{at}.npy')}"
            )
        with _served(reference, [value for _, value in given], folder) as more:
            report = _run([*words, *more, f"--dump={folder}", "--", _spec_of(kernel)])
        outputs = [numpy.load(f"{folder}/out{number}.npy") for number in range(report["outputs"])]
    return Report(outputs, report["warnings"], report["memory"], report["cases"])


def _spec_of(kernel: str | Callable[..., Any]) -> str:
    if isinstance(kernel, str):
        return kernel
    function = inspect.unwrap(getattr(kernel, "func", kernel))
    if not inspect.isfunction(function) or function.__qualname__ != function.__name__:
        raise ValueError(f"{kernel!r} is no function at the top of a file")
    return f"{inspect.getfile(function)}:{function.__name__}"


def _as_text(value: Any, path: str) -> str:
    import numpy

    if isinstance(value, str) and not isinstance(value, Enum):
        is_word = re.fullmatch(r"[a-z]\w*", value) and value not in DTYPES
        return repr(value) if is_word else value
    if isinstance(value, range):
        return f"{value[0]}..{value[-1]}:{value.step}"
    if hasattr(value, "detach") or isinstance(value, numpy.ndarray):
        name = str(value.dtype).removeprefix("torch.")
        is_narrow = name.startswith(("bfloat", "float8"))
        if hasattr(value, "detach"):
            value = (value.float() if is_narrow else value).detach().cpu().numpy()
        numpy.save(path, value.astype("float32") if is_narrow else value)
        return path + f":{name}" * is_narrow
    return _source_of(value)


def _source_of(value: Any) -> str:
    """What `names.value_of` reads back."""
    import numpy

    if isinstance(value, Enum):
        return _name_in_nki(value) or f"{type(value).__name__}.{value.name}"
    for name, dtype in DTYPES.items():
        if not isinstance(value, str) and dtype == value:
            return name
    if hasattr(value, "_fields"):
        return f"{type(value).__name__}({', '.join(map(_source_of, value))})"
    if isinstance(value, list | tuple):
        return ("[{}]" if isinstance(value, list) else "({})").format(
            "".join(f"{_source_of(each)}, " for each in value)
        )
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_source_of(k)}: {_source_of(v)}" for k, v in value.items()) + "}"
    if dataclasses.is_dataclass(value) or any(
        base.__name__ == "NKIObject" for base in type(value).__mro__
    ):
        names = (
            vars(value)
            if hasattr(value, "__dict__")
            else [f.name for f in dataclasses.fields(value)]
        )
        fields = "".join(f", {name}={_source_of(getattr(value, name))}" for name in names)
        return f"{OBJECT_OF}({type(value).__name__!r}{fields})"
    if inspect.isfunction(value):
        return value.__name__
    return repr(value.item() if isinstance(value, numpy.generic) else value)


def _name_in_nki(value: Enum) -> str | None:
    """The classes of `nl.sbuf` and the like have names that no kernel's file knows."""
    for (short, module), root in itertools.product(MODULES.items(), ("", "neuronxcc.")):
        for name, member in getattr(sys.modules.get(root + module), "__dict__", {}).items():
            if member is value:
                return f"{short}.{name}"
            if member is type(value):
                return f"{short}.{name}.{value.name}"
    return None


@contextmanager
def _served(
    function: Callable[..., Any] | None, given: Sequence[Any], folder: str
) -> Iterator[list[str]]:
    """Gives the options that make the command call the function here."""
    __tracebackhide__ = True
    if function is None:
        yield []
        return
    library = _library_of(given)

    def outputs(keywords: list[str], values: list[Any]) -> list[Any]:
        own = [
            original if value is None else value
            for value, original in zip(values, given, strict=True)
        ]
        return comparing.run(
            function,
            keywords,
            [None if isinstance(v, str) and v == "None" else v for v in own],
            library,
        )

    errors: list[BaseException] = []
    try:
        with remote.serving(f"{folder}/reference", outputs, errors) as address:
            yield [f"--reference={address}"]
    except ValueError:
        if not errors:
            raise
        raise (ValueError(errors[-1]) if isinstance(errors[-1], Stop) else errors[-1]) from None


def _run(words: list[str]) -> Json:
    __tracebackhide__ = True
    command = [find_command(), "nki", "--json", "--no-save", f"--python={sys.executable}", *words]
    # The kernel's file imports what the test can import.
    own = [folder for folder in sys.path if folder and not is_library(folder + os.sep)]
    environment = os.environ | {"TILECHECK_NKI_PATH": os.pathsep.join(own)}
    done = subprocess.run(
        command, capture_output=True, text=True, errors="replace", check=False, env=environment
    )
    if done.returncode not in (0, 1):
        raise (ValueError if done.returncode == 2 else RuntimeError)(done.stderr.strip())
    sys.stderr.write(done.stderr)
    report: Json = json.loads(done.stdout)
    if report["findings"]:
        lines = [
            f"{finding.get('source', report['file'])}: {finding['kind']}: {finding['message']}"
            for finding in report["findings"]
        ]
        call = ", ".join(map(repr, report["arguments"])) + f", seed={report['seed']}"
        raise AssertionError("\n".join([*lines, f"it fails with {call}"]))
    if report["verdict"] != "pass":
        raise RuntimeError(f"{report['file']} was not checked: {report['reason']}")
    return report


def _library_of(arguments: Sequence[object]) -> comparing.Library | None:
    import numpy

    if any(hasattr(value, "detach") for value in arguments):
        return "torch"
    return "numpy" if any(isinstance(value, numpy.ndarray) for value in arguments) else None
