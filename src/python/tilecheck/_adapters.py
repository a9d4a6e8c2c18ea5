"""`--backend torch` and `--backend ttnn` start here."""

import importlib
import sys

from tilecheck._protocol import Backend, SetupError, serve


def _load() -> Backend:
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
