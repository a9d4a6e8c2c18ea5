"""Runs the files of --ops. Nothing else names code to run, least of all a case."""

import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path

from tilecheck._declared import op as declaring
from tilecheck._declared.op import DeclaredOp, mistake_in
from tilecheck._declared.parts import Mistake, Place


def _run(file: str, number: int) -> None:
    path = Path(file)
    if not path.is_file():
        raise Mistake(f"--ops: there is no file {file}")
    # Last, so that a file called copy.py or torch.py hides nothing.
    sys.path.append(str(path.resolve().parent))
    loader = SourceFileLoader(f"tilecheck_ops_{number}", file)
    spec = importlib.util.spec_from_loader(loader.name, loader)
    assert spec is not None
    module = sys.modules[loader.name] = importlib.util.module_from_spec(spec)
    try:
        exec(compile(path.read_bytes(), file, "exec"), vars(module))
    except Mistake:
        raise
    except (Exception, SystemExit) as error:
        raise mistake_in(error, "loading it", Place(file, 1)) from error


def load(files: Sequence[str]) -> dict[str, DeclaredOp]:
    """Raises Mistake."""
    ops: dict[str, DeclaredOp] = {}
    for number, file in enumerate(dict.fromkeys(files)):
        found: list[DeclaredOp] = []
        declaring.collected = found
        try:
            _run(file, number)
        finally:
            declaring.collected = None
        if not found:
            raise Mistake(f"--ops: {file} declares no op; call declare() as the file is imported")
        for op in found:
            earlier = ops.setdefault(op.name, op)
            # One file may import another that is listed too.
            is_same = (
                Path(earlier.place.file).resolve() == Path(op.place.file).resolve()
                and earlier.place.line == op.place.line
            )
            if earlier is not op and (not is_same or earlier in found):
                raise op.place.mistake(f"{op.name} is declared at {earlier.place} already")
    return ops
