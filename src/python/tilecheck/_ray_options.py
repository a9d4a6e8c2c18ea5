"""The launcher's command line, which is checked in full before any cluster is used."""

import argparse
import re
import secrets
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tilecheck._command import find_command
from tilecheck._ray_shard import Check

# Each shard's folder is a word of the merge's command line.
MOST_SHARDS = 10_000

_NOT_FOR_SHARDS = {
    "--shard": "the launcher deals the shards; --shards sets how many",
    "--jobs": "each worker runs one job; --workers sets how many",
    "--resume": "the launcher cannot resume; a run with a new seed adds to --out",
}
# The devices are on the workers, so here a backend that only greets stands in for a real one.
_STAND_IN = """exec:echo '{"protocol": 1}'"""


@dataclass
class Options:
    address: str | None
    workers: int | None
    shards: int | None
    seconds: float | None
    out: Path
    check: Check
    merge_words: list[str]
    seed: str


def read_options(words: Sequence[str] | None) -> Options:
    """Exits with 2 if they are bad."""
    parser = _parser()
    given, passed_on = parser.parse_known_args(words)
    for word in passed_on:
        if reason := _NOT_FOR_SHARDS.get(flag := word.partition("=")[0]):
            parser.error(f"{flag}: {reason}")
    if given.resource in ("", "CPU"):
        parser.error("--resource: name an accelerator, or leave it out for one worker a core")
    if given.device_variable and not given.resource:
        parser.error("--device-variable: needs --resource")
    seed = str(secrets.randbelow(1_000_000)) if given.seed is None else given.seed
    passed_on += ["--seed", seed]
    _try_out(passed_on, given.backend, given.known, given.junit)
    passed_on += ["--backend", given.backend]
    if given.cases is not None:
        passed_on += ["--cases", str(given.cases)]
    known = None if given.known is None else Path(given.known).read_bytes()
    return Options(
        # To Ray these two also mean a new instance, and one that is not kept to loopback.
        address=None if given.address in ("", "local") else given.address,
        workers=given.workers,
        shards=given.shards,
        seconds=10 if given.time is None and given.cases is None else given.time,
        out=Path(given.out),
        check=Check(passed_on, known, given.resource, given.device_variable or "TILECHECK_DEVICE"),
        merge_words=["--json"] * given.json
        + ["--strict"] * given.strict
        + _option("--junit", given.junit),
        seed=seed,
    )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tilecheck-ray",
        usage="%(prog)s [OPTIONS]",
        description="Run `tilecheck check` in shards on Ray, and merge them. "
        "Options that are not listed here go to `check`.",
        epilog="Example: tilecheck-ray --address auto --resource TTNPU --backend ttnn --time 3600",
        allow_abbrev=False,
    )
    add, count = parser.add_argument, _number(int, 1, MOST_SHARDS)
    add("--address", help="The cluster to join (default: start a private Ray on this machine)")
    add("--resource", metavar="NAME", help="One worker for each of these, such as GPU")
    add(
        "--device-variable",
        metavar="NAME",
        type=_variable,
        help="Gives a worker's backend its device's id (default TILECHECK_DEVICE)",
    )
    add("--workers", metavar="N", type=count, help="Shards at a time (default: all there can be)")
    add("--shards", metavar="N", type=count, help="Parts to split the run into")
    add("--seed", metavar="N", help="The same seed gives the same cases (default: a new one)")
    add("--time", metavar="N", type=_number(float, 0, 1e9), help="Seconds for the whole run")
    add("--cases", metavar="N", type=_number(int, 0, 2**53), help="Cases in total")
    add("--backend", metavar="NAME", default="sim", help="What the workers test (default sim)")
    add("--known", metavar="FILE", help="Accepted failures; the file is sent to the workers")
    add("--out", metavar="DIR", default="tilecheck-out", help="The folder to merge into")
    add("--junit", metavar="FILE", help="Also write the results as JUnit XML")
    add("--strict", action="store_true", help="Exit with 1 if a case is refused")
    add("--json", action="store_true", help="Print only the merge's JSON on standard output")
    return parser


def _number(kind: Callable[[str], float], least: float, most: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= kind(text) <= most:
            raise argparse.ArgumentTypeError(f"expected {least} to {most:.0f}, not {text!r}")
        return kind(text)

    return number


def _variable(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"{text!r} is no name for an environment variable")
    return text


def _option(flag: str, value: str | None) -> list[str]:
    return [] if value is None else [flag, value]


def _try_out(words: list[str], backend: str, known: str | None, junit: str | None) -> None:
    """Runs no cases, so that the command itself judges its options."""
    is_real = re.fullmatch(r"(?i:torch|ttnn)|exec:.+", backend, re.DOTALL)
    words = [*words, "--backend", _STAND_IN if is_real else backend, "--cases", "0"]
    words += _option("--known", known) + _option("--junit", junit)
    with tempfile.TemporaryDirectory(prefix="tilecheck-") as out:
        command = [find_command(), "check", *words, "--out", out]
        status = subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode
    if status != 0:
        raise SystemExit(2 if status == 2 else 3)
    if junit and Path(junit).is_file():
        # It says that all is well, and would stay if the run never got to its merge.
        Path(junit).unlink()
