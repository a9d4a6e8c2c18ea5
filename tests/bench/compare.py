"""Measures the ratios of docs/measurements.md, running the two sides of each in turn.

    python3 tests/bench/compare.py [baseline multiply scaling memory jobs]

`baseline` needs Hypothesis, NumPy and PyTorch 2 in the interpreter that runs this.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
FOUR_OPS = "check --op repeat_interleave,multiply,permute,concat --dtype bfloat16 --max-steps 1"


@dataclass
class Usage:
    output: str
    wall: float
    cpu: float
    peak_mib: float


class Bench:
    def __init__(self, build, rounds, scratch):
        self.build, self.rounds, self.scratch = build.resolve(), rounds, scratch

    def run(self, *command):
        began = time.perf_counter()
        with (
            tempfile.TemporaryDirectory(dir=self.scratch) as empty,
            subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=empty) as child,
        ):
            output = child.stdout.read()
            _, status, usage = os.wait4(child.pid, 0)
        if status != 0:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{output}")
        cpu = usage.ru_utime + usage.ru_stime
        return Usage(output, time.perf_counter() - began, cpu, usage.ru_maxrss / 1024)

    def tilecheck(self, words, *files):
        return self.run(self.build / "tilecheck", *words.split(), *files, "--json")

    def ratio(self, label, unit, top, bottom):
        """The median of the rounds' ratios, which a passing disturbance does not move."""
        pairs = [(top(), bottom()) for _ in range(self.rounds)]
        ratios = [a / b for a, b in pairs]
        a, b = (statistics.median(side) for side in zip(*pairs, strict=True))
        print(
            f"{label}: {statistics.median(ratios):.2f} times ({min(ratios):.2f} to "
            f"{max(ratios):.2f}); {a:.5g} against {b:.5g} {unit}",
            flush=True,
        )

    def baseline(self):
        means = {}

        def hypothesis():
            script = HERE / "baseline_hypothesis.py"
            output = self.run(sys.executable, script, "--seconds", "5").output
            means["Hypothesis"] = int(re.search(r"mean (\d+) elements", output)[1])
            return float(re.search(r"(\d+) cases/s by CPU time \(", output)[1])

        # The higher limits raise our mean to that of the baseline's first input, and of both.
        for limit in (4096, 32768, 65536):

            def ours(limit=limit):
                usage = self.tilecheck(
                    f"{FOUR_OPS} --max-elements {limit} --jobs 1 --seed 1 --cases 50000"
                )
                report = json.loads(usage.output)
                means["tilecheck"] = round(report["coverage"]["mean_elements"])
                return report["cases"] / usage.cpu

            self.ratio(f"--max-elements {limit}", "cases per CPU second", ours, hypothesis)
            print(f"  mean elements: {means}")

    def multiply(self):
        def milliseconds(name):
            options = (f"--benchmark_filter=^{name}/", "--benchmark_format=json")
            output = self.run(self.build / "tilecheck-bench", *options).output
            return json.loads(output)["benchmarks"][0]["cpu_time"]

        for argument, memory in enumerate(("touched", "fresh")):
            self.ratio(
                f"multiply against memcpy, into {memory} memory",
                "ms",
                lambda a=argument: milliseconds(f"large_multiply/{a}"),
                lambda a=argument: milliseconds(f"large_memcpy/{a}"),
            )
        usage = self.tilecheck("replay", HERE.parent / "large/scalar_multiply_activation.json")
        print(f"its whole replay: {usage.cpu:.1f} CPU seconds, at most {usage.peak_mib:.0f} MiB")

    def replay_seconds(self, rows, ops, queues=1):
        """A chain of ops that keep the shape, with every result still live at the end."""
        calls = [
            {"op": "multiply", "scalar": -1},
            {"op": "to_layout", "layout": "row_major"},
            {"op": "transpose", "dim0": 1, "dim1": 2},
            {"op": "to_layout", "layout": "tile"},
        ]
        steps = [{"op": "input", "out": "t0", "shape": [rows, 50, 50], "layout": "tile"}]
        steps += [{**calls[i % 4], "in": [f"t{i}"], "out": f"t{i + 1}"} for i in range(ops)]
        if queues == 2:
            names = {step["out"]: f"other_{step['out']}" for step in steps}
            steps += [
                step
                | {"out": names[step["out"]], "queue": 1}
                | ({"in": [names[step["in"][0]]]} if "in" in step else {})
                for step in steps
            ]
        path = self.scratch / "chain.json"
        path.write_text(json.dumps({"version": 1, "steps": steps}))
        return self.tilecheck("replay", path).cpu

    def scaling(self):
        for label, seconds in {
            "elements": lambda times: self.replay_seconds(400 * times, 4),
            "steps": lambda times: self.replay_seconds(1, 1000 * times),
            "steps on two queues": lambda times: self.replay_seconds(1, 500 * times, queues=2),
            "cases": lambda times: self.tilecheck(f"check --seed 1 --cases {4000 * times}").cpu,
        }.items():
            self.ratio(
                f"ten times the {label}", "s", lambda f=seconds: f(10), lambda f=seconds: f(1)
            )

    def memory(self):
        for cases in (100_000, 10_000_000):
            usage = self.tilecheck(f"check --seed 1 --jobs 2 --cases {cases}")
            print(f"{cases:,} cases: at most {usage.peak_mib:.0f} MiB, {usage.cpu:.0f} CPU seconds")

    def jobs(self):
        def rate(jobs):
            return 30000 / self.tilecheck(f"check --seed 1 --cases 30000 --jobs {jobs}").wall

        self.ratio("--jobs 2 against --jobs 1", "cases a second", lambda: rate(2), lambda: rate(1))


def main():
    quick = ["baseline", "multiply", "scaling", "jobs"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="default: all but `memory`, which is slow")
    parser.add_argument("--build", type=Path, default=HERE.parents[1] / "build/release")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - {*quick, "memory"}:
        parser.error(f"no such part: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.build, arguments.rounds, Path(scratch))
        for part in arguments.parts or quick:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
