"""Writes small kernels to files, and checks them with the command."""

import sys
import textwrap
from pathlib import Path

import numpy as np

KERNELS = Path(__file__).parent / "nki_kernels"

LEGACY = """\
import neuronxcc.nki as nki
import neuronxcc.nki.compiler as ncc
import neuronxcc.nki.isa as nisa
import neuronxcc.nki.language as nl
"""

CURRENT = """\
import nki
import nki.isa as nisa
import nki.language as nl

def on_chip(x, buffer=nl.sbuf, **options):
    return nl.ndarray(getattr(x, "shape", x), nl.float32, buffer, **options)

def loaded(x, **options):
    tile = on_chip(x, **options)
    nisa.dma_copy(tile, x)
    return tile
"""


def source(body, header=LEGACY):
    """A kernel of x that returns `out`, which has x's shape."""
    lines = ["out = nl.ndarray(x.shape, x.dtype, buffer=nl.shared_hbm)", textwrap.dedent(body)]
    indented = textwrap.indent("\n".join([*lines, "return out"]), "    ")
    return f"{header}\n@nki.jit\ndef kernel(x):\n{indented}\n"


def line_of(text, mark="here"):
    (number,) = (n for n, line in enumerate(text.splitlines(), 1) if line.endswith(f"# {mark}"))
    return number


def words(kernel, *arguments, options=()):
    given = [word for argument in arguments for word in ("--arg", argument)]
    return ["nki", kernel, *given, "--python", sys.executable, *options]


def check(tilecheck, text, *arguments, options=()):
    """The exit status and the report, for the function `kernel` of the text."""
    tilecheck.write("k.py", text)
    return tilecheck.json(*words("k.py:kernel", *arguments, options=options))


def run(tilecheck, text, *arguments, options=()):
    """The arguments and the outputs of a kernel that must pass."""
    status, report = check(tilecheck, text, *arguments, options=[*options, "--dump", "dump"])
    assert (status, report["verdict"]) == (0, "pass"), report
    folder = tilecheck.folder / "dump"
    inputs = [np.load(path) for path in sorted(folder.glob("arg*.npy"))]
    return inputs, [np.load(folder / f"out{number}.npy") for number in range(report["outputs"])]
