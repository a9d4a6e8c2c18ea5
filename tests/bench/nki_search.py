"""Cases a CPU second of `tilecheck nki`, and of Hypothesis around a one-call `check_nki`.

Usage: python3 tests/bench/nki_search.py [OTHER_CHECKOUT]

The baseline runs with the package and the built command of OTHER_CHECKOUT, if that is given.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
KERNELS = ROOT / "docs/examples/softmax_nki.py"
MOST_ROWS, MOST_COLUMNS = 300, 64
BASELINE = f"""
import numpy
from hypothesis import Phase, given, settings, strategies
from tilecheck import check_nki

def reference(x):
    powers = numpy.exp(x - x.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)

shapes = []

@settings(max_examples=40, deadline=None, database=None, phases=[Phase.generate])
@given(strategies.integers(1, {MOST_ROWS}), strategies.integers(1, {MOST_COLUMNS}))
def test(rows, columns):
    shapes.append((rows, columns))
    check_nki("{KERNELS}:softmax", f"{{rows}}x{{columns}}:float32", reference=reference)

test()
print('{{"cases": %d}}' % len(shapes))
"""


def rate(command: list[str], checkout: Path) -> float:
    def cpu_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    environment = os.environ | {
        "PYTHONPATH": str(checkout / "src/python"),
        "TILECHECK": str(checkout / "build/release/tilecheck"),
    }
    before = cpu_seconds()
    output = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout
    return float(json.loads(output)["cases"]) / (cpu_seconds() - before)


def main() -> None:
    other = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else ROOT
    search = [str(ROOT / "build/release/tilecheck"), "nki", f"{KERNELS}:softmax", "--json"]
    search += ["--arg=MxN:float32", f"--dim=M=1..{MOST_ROWS}", f"--dim=N=1..{MOST_COLUMNS}"]
    search += [f"--reference={KERNELS}:reference", "--cases=1000", f"--python={sys.executable}"]
    rounds = [
        (rate([*search, f"--seed={seed}"], ROOT), rate([sys.executable, "-c", BASELINE], other))
        for seed in range(3)
    ]
    ours, theirs = (statistics.median(side) for side in zip(*rounds, strict=True))
    print(f"{ours:.0f} and {theirs:.1f} cases a CPU second: {ours / theirs:.0f} times")


if __name__ == "__main__":
    main()
