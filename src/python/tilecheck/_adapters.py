"""`--backend torch` and `--backend ttnn` start here."""

import importlib
import os
import sys

from tilecheck._protocol import Backend, SetupError, serve


def _load() -> Backend:
    # TT-NN's warnings would crowd the cause of a crash out of its last error lines.
    for name in ("TT_LOGGER_LEVEL", "TT_METAL_LOGGER_LEVEL"):
        os.environ.setdefault(name, "error")
    try:
        module = importlib.import_module(f"tilecheck._{sys.argv[1]}_backend")
    except ImportError as error:
        raise SetupError(
            f"{sys.executable} cannot load the {sys.argv[1]} backend: {error}\n"
            "Install what is missing, or name another interpreter with --python."
        ) from error
    backend: Backend = module.Adapter()
    return backend


if __name__ == "__main__":
    serve(_load)
