"""What the tests of campaigns share."""

import json
import subprocess
from contextlib import contextmanager

from conftest import COMMAND

FAULTS = "--fault", "reshard-dram-stride,layer-norm-padded-count"
SMALL = "--op", "reshard,layer_norm", "--max-steps", 2, "--max-elements", 2000
# Both faults show within its first few dozen cases, and again and again after those.
RUN = "--seed", 3, *SMALL, *FAULTS
ENDLESS = "--cases", 10**12


@contextmanager
def started(tilecheck, *words, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    with subprocess.Popen([COMMAND, *map(str, words)], cwd=tilecheck.folder, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def records(folder):
    return [json.loads(path.read_text()) for path in sorted(folder.glob(".campaign/*.json"))]


def saved_cases(folder):
    return {path.name: json.loads(path.read_text()) for path in folder.glob("*.json")}


def outcome(report):
    """All of a JSON report that does not depend on time, or on where it was saved."""
    findings = {found["label"]: {**found, "file": None} for found in report["findings"]}
    return {"findings": findings} | {key: report[key] for key in ("cases", "refused", "coverage")}
