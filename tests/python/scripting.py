"""What the tests of scripted backends share."""

import shlex
import sys
from pathlib import Path

X = {"op": "input", "out": "x", "shape": [2, 3], "dtype": "float32"}
NEG = {"op": "neg", "in": ["x"], "out": "y"}
ABS = {"op": "abs", "in": ["x"], "out": "y"}


def script(path, *words):
    return "--backend", "exec:" + shlex.join([sys.executable, str(path), *words])


def scripted(*flaws):
    return script(Path(__file__).with_name("scripted_backend.py"), *flaws)
