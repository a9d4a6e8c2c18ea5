"""`--backend torch`, `ttnn` and `metal` start here, with the files of --ops."""

import atexit
import importlib
import os
import sys
from functools import partial

from tilecheck import _catalogue
from tilecheck._declared import loading
from tilecheck._declared.parts import Mistake
from tilecheck._forked import Forked
from tilecheck._protocol import Backend, SetupError, serve

#: TT-NN logs a line for every core of every launch, and a backtrace with every refusal.
_QUIETER_TTNN = {"TT_LOGGER_LEVEL": "warn", "TT_METAL_DISABLE_BACKTRACE": "1"}


def _device_share_of_timeout() -> float:
    """Most of the timeout is there for compiling, and a hang need not wait for that part."""
    simulates_dispatch = (
        "TT_METAL_SIMULATOR" in os.environ and "TT_METAL_SLOW_DISPATCH_MODE" not in os.environ
    )
    # Every page of a transfer then passes through simulated dispatch cores.
    return 1 / 2 if simulates_dispatch else 1 / 6


def _load() -> Backend:
    if sys.argv[1] != "torch":
        os.environ.update(_QUIETER_TTNN | os.environ)
    try:
        module = importlib.import_module(f"tilecheck._{sys.argv[1]}_backend")
    except ImportError as error:
        raise SetupError(
            f"{sys.executable} cannot load the {sys.argv[1]} backend: {error}\n"
            "Install what is missing, or name another interpreter with --python."
        ) from error
    # Cases are small, and --jobs starts more processes.
    module.torch.set_num_threads(1)
    try:
        declared = loading.load(sys.argv[2:])
    except Mistake as mistake:
        raise SetupError(str(mistake)) from mistake
    if sys.argv[1] == "torch":
        backend: Backend = module.Adapter(declared)
        return backend
    forked = Forked(
        partial(module.Adapter, declared | _catalogue.ops()), _device_share_of_timeout()
    )
    atexit.register(forked.close)
    return forked


if __name__ == "__main__":
    serve(_load)
