import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
COMMAND = Path(os.environ.get("TILECHECK", ROOT / "build/release/tilecheck")).resolve()


class Tilecheck:
    """Runs the command in a folder of the test's own."""

    root = ROOT

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *words):
        command = [COMMAND, *map(str, words)]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)

    def json(self, *words):
        """The exit status, and each line of standard output."""
        done = self(*words, "--json")
        assert done.stdout, done.stderr
        return done.returncode, *map(json.loads, done.stdout.splitlines())

    def write(self, name, content):
        path = self.folder / name
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def case(self, *steps, name="case.json"):
        return self.write(name, {"version": 1, "steps": steps})


@pytest.fixture
def tilecheck(tmp_path):
    return Tilecheck(tmp_path)
