"""`tilecheck.check`: the `check` command for one op, with this process as its backend."""

import json
import os
import selectors
import signal
import socket
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO, cast

from tilecheck import _catalogue, _chip
from tilecheck._command import find_command
from tilecheck._declared.declarer import Declarer
from tilecheck._declared.op import DeclaredOp
from tilecheck._protocol import Answerer, Backend, Json, answer_for, answer_one, greet

_DEFAULT_CASES = 100
_RULE = f"\n{'-' * 100}\n"


@dataclass(frozen=True)
class Report:
    """Of a run with no finding. The members are as in `tilecheck check --json`."""

    seed: int
    cases: int
    judged_calls: int
    unjudged_calls: int
    refused: int
    refusals: list[Json]


class _InProcess:
    """An adapter that cannot start anew, and forgets what it can in place of that."""

    def __init__(self, adapter: Backend) -> None:
        self._adapter = adapter
        self.run, self.fetch = adapter.run, adapter.fetch
        self.reset = self.restart = adapter.reset

    def _use_schedule(self, schedule: int) -> None:
        vars(self._adapter)["schedule"] = schedule

    def describe(self) -> Json:
        return {**self._adapter.describe(), "restarts": True}


@contextmanager
def _backend(name: str, ops: Mapping[str, DeclaredOp], device: object) -> Iterator[Backend]:
    if name == "torch":
        from tilecheck import _torch_backend

        yield cast(Backend, _InProcess(_torch_backend.Adapter(ops)))
        return
    from tilecheck import _metal_backend, _ttnn_backend

    adapter = (_metal_backend if name == "metal" else _ttnn_backend).Adapter(ops, device)
    with closing(adapter):
        yield cast(Backend, _InProcess(adapter))


def _serve(declarer: Declarer, backend: Backend, sockets: Sequence[socket.socket]) -> None:
    """Until the command has closed both, which it may do in the middle of a reply."""
    answers: list[Answerer] = [declarer.answer, partial(answer_for, backend)]
    with suppress(ConnectionError), ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        streams = [cast(BinaryIO, stack.enter_context(end.makefile("rwb"))) for end in sockets]
        for end, *served in zip(sockets, answers, streams, streams, strict=True):
            selector.register(end, selectors.EVENT_READ, served)
        greet(backend, streams[1])
        while selector.get_map():
            for key, _ in selector.select():
                if not answer_one(*key.data):
                    selector.unregister(key.fileobj)


def _run_command(words: list[str], declarer: Declarer, backend: Backend) -> tuple[int, str, str]:
    """Its exit status, standard output and standard error."""
    ours, theirs = zip(socket.socketpair(), socket.socketpair(), strict=True)
    numbers = [end.fileno() for end in theirs]
    command = [find_command(), "check", "--json", *words, "--peers", *map(str, numbers)]
    with (
        tempfile.TemporaryFile("w+") as output,
        tempfile.TemporaryFile("w+", errors="replace") as errors,
    ):
        with theirs[0], theirs[1]:
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, pass_fds=numbers
            )
        with process, ours[0], ours[1]:
            try:
                _serve(declarer, backend, ours)
            except BaseException:
                # Or it would take the end of our answers for a crash of the op.
                process.send_signal(signal.SIGINT)
                raise
        output.seek(0)
        errors.seek(0)
        return process.returncode, output.read(), errors.read().strip()


def _failure_text(finding: Json, options: str) -> str:
    lines = [f"{finding['label']}: {finding['message']}"]
    lines += [f"{key}: {finding[key]}" for key in ("trigger", "conditions") if finding.get(key)]
    if finding["file"]:
        lines.append(f"It is saved as {finding['file']}, and runs first next time. {options}")
    steps = "\n".join(map(json.dumps, finding["case"]["steps"]))
    # The test is long, and the end of a message is what stays on the screen.
    again = [f"# {line}" for line in "\n".join(lines).splitlines()]
    return "\n".join([*lines, "", "The shrunk call:", "", finding.get("reproducer", steps), *again])


def _refusals_text(report: Json) -> str:
    counts = [(each["count"], each["reason"]) for each in report.get("refusals", [])[:5]]
    counts += [(count, reason) for reason, count in report.get("setup_errors", {}).items()]
    return "".join(
        f"\n  in {count} of {report['cases']} cases: {reason}" for count, reason in counts
    )


def check(
    op: DeclaredOp | str,
    *,
    device: Any = None,
    backend: str | None = None,
    cases: int | None = None,
    time: float | None = None,
    seed: int | None = None,
    out: "str | os.PathLike[str] | None" = None,
) -> Report:
    """Checks a declared op, or TT-NN's own by a name, family or pattern, in this process.

    Failures that are saved in `out` run first. Raises AssertionError for a finding, ValueError for
    a mistake in the declaration, and RuntimeError if nothing could be judged.
    """
    __tracebackhide__ = True
    backend = backend or ("torch" if device is None else "ttnn")
    if backend not in ("torch", "ttnn", "metal"):
        raise ValueError(f'backend must be "torch", "ttnn" or "metal", not {backend!r}')
    if backend == "metal" and not _chip.is_in_use():
        raise ValueError('backend "metal" needs this process to run under `tilecheck metal --`')
    if backend == "ttnn" and _chip.is_in_use():
        backend = "metal"
    if not isinstance(op, DeclaredOp | str):
        raise ValueError(f"check takes what declare() gives, or a name, not {op!r}")
    ops = {op.name: op} if isinstance(op, DeclaredOp) else _catalogue.ops()
    options = {
        "op": op if isinstance(op, str) else op.name,
        "ops": None if isinstance(op, str) else op.place.file,
        "backend": backend,
        "python": sys.executable,
        "cases": _DEFAULT_CASES if cases is None and time is None else cases,
        **{"time": time, "seed": seed, "out": out and os.fspath(out)},
    }
    declarer = Declarer(ops)
    with _backend(backend, ops, device) as served:
        words = [f"--{key}={value}" for key, value in options.items() if value is not None]
        status, output, errors = _run_command(words, declarer, served)
    # Lines of progress come before it.
    errors = errors.partition("tilecheck: ")[2] or errors
    if status == 2:
        raise ValueError(errors) from (declarer.mistake and declarer.mistake.__cause__)
    report = json.loads(output) if output else {}
    if report.get("findings"):
        again = f"The seed was {report['seed']}."
        texts = [_failure_text(each, again) for each in report["findings"]]
        raise AssertionError(_RULE.join([*texts, errors] if "no pytest" in errors else texts))
    # The sanitizer checks a call's kernels whether or not its values are known.
    if status != 0 or not report["judged_calls"] + (backend == "metal") * report["unjudged_calls"]:
        raise RuntimeError(
            f"{options['op']} was not checked: {errors or 'no case ran'}{_refusals_text(report)}"
        )
    if 2 * report["refused"] > report["cases"]:
        warnings.warn(f"{options['op']} refused most calls{_refusals_text(report)}", stacklevel=2)
    if report["unjudged_calls"] > report["judged_calls"]:
        why = (
            "this chip checks a compute kernel's buffers, but does not work out its values"
            if backend == "metal"
            else "their bounds were too wide"
        )
        warnings.warn(f"most calls of {options['op']} were not judged: {why}", stacklevel=2)
    return Report(**{name: report[name] for name in Report.__annotations__})
