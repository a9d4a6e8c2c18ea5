"""Tests `tilecheck metal` on TT-NN's dataflow kernels with one barrier, flush or wait deleted.

    python3 tests/bench/kernel_mutants.py --root SITE_PACKAGES/ttnn -- python calls.py

The command is any TT-NN program that has no finding. The deleted lines are drawn from those that
it runs. They are deleted in a copy, so the installation is not changed.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
WAITS = re.compile(r"\s*[\w.:>-]*(barrier|flushed|wait|reserve_back)\w*(<.*>)?\(.*\);\s*(//.*)?")

Report = dict[str, Any]


def run(command: list[str], copy: Path) -> Report:
    done = subprocess.run(
        [ROOT / "build/release/tilecheck", "metal", "--json", "--seed=1", "--", *command],
        env=os.environ | {"TT_METAL_RUNTIME_ROOT": str(copy)},
        capture_output=True,
        text=True,
    )
    if not done.stdout:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def waits_in(report: Report) -> Iterator[tuple[Path, int]]:
    for file in report["kernel_lines"]:
        path = Path(file["source"])
        if file["source"] in report["kernels"] and "api/compute/" not in (text := path.read_text()):
            lines = text.splitlines()
            yield from ((path, at) for at in file["run"] if WAITS.fullmatch(lines[at - 1]))


@contextmanager
def deleted(path: Path, number: int) -> Iterator[str]:
    original = path.read_text()
    lines = original.splitlines(keepends=True)
    was, lines[number - 1] = lines[number - 1], ";\n"
    try:
        path.write_text("".join(lines))
        yield was.strip()
    finally:
        path.write_text(original)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("command", nargs="+")
    parser.add_argument("--root", type=Path, required=True, help="the folder that holds tt_metal")
    parser.add_argument("--seed", type=int, default=1, help="chooses the lines")
    parser.add_argument("--count", type=int, default=40)
    given = parser.parse_args()

    copy = (ROOT / "build/kernel-mutants").resolve()
    shutil.copytree(given.root, copy, dirs_exist_ok=True)
    whole = run(given.command, copy)
    if whole["findings"] or whole["unchecked"] or whole["command_status"] != 0:
        sys.exit("the command does not pass with nothing deleted")
    # The program's own kernels are outside the copy, and must stay as they are.
    waits = sorted(each for each in waits_in(whole) if each[0].is_relative_to(copy))
    drawn = random.Random(given.seed).sample(waits, min(given.count, len(waits)))
    reported = 0
    for path, number in drawn:
        with deleted(path, number) as was:
            report = run(given.command, copy)
        kinds = sorted({finding["kind"] for finding in report["findings"]})
        reported += bool(kinds)
        outcome = ", ".join(kinds) or ("unchecked" if report["unchecked"] else "not reported")
        print(f"{path.relative_to(copy)}:{number}\n  - {was}\n  {outcome}", flush=True)
    print(f"{reported} of {len(drawn)} are reported, drawn from {len(waits)} lines")


if __name__ == "__main__":
    main()
