"""Tests the searches on random one-line mistakes in the simulator's ops and tensors.

    python3 tests/bench/mutants.py --seed 1 --count 100

It copies the sources, puts each mistake behind a switch, and builds the copy once. The copy has no
corpus. A search has caught a mistake if it fails in time from every one of the seeds.
"""

import argparse
import os
import random
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = ("src/tensix/ops", "src/tensix/tensor")
#: Statements that make no value: planted faults, assertions, modelled time and declarations.
LEFT_ALONE = re.compile(r"Fault::|invariant|constexpr|spend\(|cycles|^\s*(#|//|case |template)")
MOST_BYTES = 8 << 30
SWITCH = """#pragma once
#include <cstdlib>
inline const int kMutant = std::getenv("MUTANT") ? std::atoi(std::getenv("MUTANT")) : -1;
inline bool mutant(int number) { return number == kMutant; }
"""
PARTNERS = {"height": "width", "rows": "cols", "row": "col", "x": "y", "min": "max"}
PARTNERS |= {other: one for one, other in PARTNERS.items()}
FIELD = r"(?<![\w.>)\]])((?:\w+(?:\.|->))+)(height|width|rows|cols|row|col|x|y)\b(?![(.]| [-+*]?= )"
ARGUMENTS = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"

#: What to find, what the mistake would read like, and the same behind the switch `ON`.
Rewrite = Callable[[re.Match[str]], tuple[str, str]]
RULES: list[tuple[str, Rewrite]] = [
    (r" < ", lambda m: (" <= ", " < ON + ")),
    (r" >= ", lambda m: (" > ", " >= ON + ")),
    (r" > ", lambda m: (" >= ", " > -ON + ")),
    (r" <= ", lambda m: (" < ", " <= -ON + ")),
    (r" \+ ", lambda m: (" - ", " + (ON ? -1 : 1) * ")),
    (r" - ", lambda m: (" + ", " - (ON ? -1 : 1) * ")),
    (r" \+= (.*);$", lambda m: (f" -= {m[1]};", f" += (ON ? -1 : 1) * ({m[1]});")),
    (r" \* (\w[\w.]*)(?![\w.(\[:<-])", lambda m: ("", f" * (ON ? 1 : {m[1]})")),
    (r"(?<![\w.<'])\d+(?![\w.>'])", lambda m: (str(int(m[0]) + 1), f"({m[0]} + ON)")),
    (rf"\bif ({ARGUMENTS})", lambda m: (f"if (!{m[1]})", f"if (ON != bool{m[1]})")),
    (
        FIELD,
        lambda m: (m[1] + PARTNERS[m[2]], f"(ON ? {m[1]}{PARTNERS[m[2]]} : {m[0]})"),
    ),
    (
        rf"std::(min|max)((?:<\w+>)?{ARGUMENTS})",
        lambda m: (
            f"std::{PARTNERS[m[1]]}{m[2]}",
            f"(ON ? std::{PARTNERS[m[1]]}{m[2]} : {m[0]})",
        ),
    ),
    (
        rf"\bceil_div({ARGUMENTS})",
        lambda m: (f"std::divides(){m[1]}", f"(ON ? std::divides<>(){m[1]} : {m[0]})"),
    ),
    (rf"(?<=  )[\w.:>-]+{ARGUMENTS};$", lambda m: (";", f"if (!ON) {m[0]}")),
]


@dataclass(frozen=True)
class Mutant:
    file: str
    line: int
    was: str
    reads: str
    switched: str


def lines_with_values(text: str) -> Iterator[tuple[int, str]]:
    statement: list[tuple[int, str]] = []
    for number, line in enumerate(text.splitlines(), 1):
        statement.append((number, line))
        if line.endswith((";", "{", "}")) or not line or line.lstrip().startswith("//"):
            if not any(LEFT_ALONE.search(each) for _, each in statement):
                yield from statement
            statement = []


def mutants_of(file: str, number: int, line: str) -> Iterator[Mutant]:
    for pattern, rewrite in RULES:
        for found in re.finditer(pattern, line):
            before, after = line[: found.start()], line[found.end() :]
            if before.count('"') % 2 == 0 and "//" not in before:
                reads, switched = rewrite(found)
                yield Mutant(file, number, line, before + reads + after, before + switched + after)


def draw(seed: int, count: int) -> list[Mutant]:
    """Each line that can be changed is as likely as any other."""
    chance = random.Random(seed)
    drawn = []
    for path in sorted(path for folder in FOLDERS for path in (ROOT / folder).glob("*.cpp")):
        for number, line in lines_with_values(path.read_text()):
            if options := list(mutants_of(str(path.relative_to(ROOT)), number, line)):
                drawn.append(chance.choice(options))
    chance.shuffle(drawn)
    return drawn[:count]


def plant(tree: Path, mutants: list[Mutant], dropped: set[Mutant]) -> None:
    for file in {mutant.file for mutant in mutants}:
        lines = (ROOT / file).read_text().splitlines()
        for number, mutant in enumerate(mutants):
            if mutant.file == file and mutant not in dropped:
                lines[mutant.line - 1] = re.sub(r"\bON\b", f"mutant({number})", mutant.switched)
        (tree / file).write_text("\n".join(['#include "switch.hpp"', "#line 1", *lines, ""]))


def build(tree: Path, mutants: list[Mutant]) -> set[Mutant]:
    """Gives those that do not compile."""
    for name in ("src", "ref", "properties", "cmake"):
        shutil.copytree(ROOT / name, tree / name, dirs_exist_ok=True)
    for name in ("CMakeLists.txt", "pyproject.toml"):
        shutil.copy2(ROOT / name, tree)
    (tree / "corpus").mkdir(exist_ok=True)
    (tree / "switch.hpp").write_text(SWITCH)
    options = ["-GNinja", "-DTILECHECK_TESTS=OFF", "-DTILECHECK_INSTALL=OFF", "--log-level=ERROR"]
    subprocess.run(["cmake", "-S.", "-Bbuild", *options], cwd=tree, check=True, stdout=sys.stderr)
    dropped: set[Mutant] = set()
    while True:
        plant(tree, mutants, dropped)
        jobs = f"-j{len(os.sched_getaffinity(0))}"
        done = subprocess.run(
            ["ninja", "-Cbuild", jobs, "-k0", "tilecheck"], cwd=tree, text=True, capture_output=True
        )
        if done.returncode == 0:
            return dropped
        blamed = {
            mutant
            for mutant in mutants
            if re.search(rf"{mutant.file}:{mutant.line}:\d+: +(error|required)", done.stdout)
        }
        if blamed <= dropped:
            sys.exit(done.stdout)
        dropped |= blamed


def trial(command: list[str], number: int, seconds: float) -> tuple[str, float]:
    """How it ended, and when."""
    began = time.perf_counter()
    with (
        tempfile.TemporaryDirectory() as out,
        subprocess.Popen(
            [*command, f"--time={seconds}", f"--out={out}", "--shrink-time=0"],
            env={**os.environ, "MUTANT": str(number)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ) as child,
    ):
        resource.prlimit(child.pid, resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
        outcome = ""
        while not outcome:
            time.sleep(0.005)
            if (status := child.poll()) is not None:
                outcome = {0: "missed", 1: "finding"}.get(status, "crash")
            elif any(Path(out).glob("[!.]*.json")):
                outcome = "finding"
            elif time.perf_counter() > began + seconds + 5:
                outcome = "hang"
        child.kill()
    return outcome, time.perf_counter() - began


def score(command: list[str], number: int, seeds: int, seconds: float) -> tuple[str, float]:
    """A miss or a hang takes long, so the first one ends it."""
    trials = []
    for seed in range(1, seeds + 1):
        outcome, took = trial([*command, f"--seed={seed}"], number, seconds)
        if outcome in ("missed", "hang"):
            return outcome, took
        trials.append((outcome, took))
    outcomes, times = zip(*trials, strict=True)
    return statistics.mode(outcomes), statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--seed", type=int, default=1, help="chooses the mistakes")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--time", type=float, default=20, help="seconds for each trial")
    parser.add_argument("--trials", type=int, default=10, help="seeds for each search")
    parser.add_argument("--search", nargs="+", choices=["check", "fuzz"], default=["check", "fuzz"])
    parser.add_argument("--folder", type=Path, default=ROOT / "build/mutants", help="for the copy")
    given = parser.parse_args()

    drawn = draw(given.seed, given.count * 3 // 2 + 5)
    given.folder.mkdir(parents=True, exist_ok=True)
    dropped = build(given.folder, drawn)
    mutants = [each for each in enumerate(drawn) if each[1] not in dropped][: given.count]
    command = str(given.folder / "build/tilecheck")
    for search in given.search:
        if score([command, search], -1, 1, given.time)[0] != "missed":
            sys.exit(f"{search} fails with every switch off")
    outcomes: dict[str, list[str]] = {search: [] for search in given.search}
    for number, mutant in mutants:
        print(f"MUTANT={number} {mutant.file}:{mutant.line}")
        print(f"  - {mutant.was.strip()}\n  + {mutant.reads.strip()}")
        for search in given.search:
            outcome, took = score([command, search], number, given.trials, given.time)
            outcomes[search].append(outcome)
            print(f"  {search}: {outcome} after {took:.2f} s", flush=True)
    for search, seen in outcomes.items():
        counts = (f"{seen.count(word)} {word}" for word in ("finding", "crash", "hang", "missed"))
        print(f"{search}, of {len(seen)}: {', '.join(counts)}")


if __name__ == "__main__":
    main()
