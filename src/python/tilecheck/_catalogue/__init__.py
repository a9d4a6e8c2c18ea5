"""TT-NN's own ops, declared by family. Listing them needs neither torch nor ttnn."""

import functools
import importlib
import re
from collections import defaultdict

from tilecheck import _ops, _ttnn_release
from tilecheck._declared.op import DeclaredOp
from tilecheck._protocol import Json

_MODULES = (
    *("unary", "binary", "backward", "movement", "reductions"),
    *("products", "convolutions", "attention", "moreh"),
)
#: Why an op is not declared, by its name. The first that matches counts.
_LEFT_OUT = {
    "for Quasar chips": r"\.quasar\.",
    "need several chips": r"all_?(gather|reduce|broadcast|to_all)|reduce_(scatter|to_root)|ring_"
    r"|_async|mesh_|point_to|distributed|llama_rs|fused_rms_minimal|halo|^ttnn.broadcast$",
    "no op on device tensors": r"allocate|copy_(host|device)|_tensor$|from_|to_(device|dtype|torch)"
    r"|prefetch|prepare_|\.get_|can_use|test_|manual_seed|pearson|generic_op|composite_example",
    "give random or undefined values": r"rand|bernoulli|uniform|sampling|dropout|empty",
    "not declared yet": "",
}


@functools.cache
def ops() -> dict[str, DeclaredOp]:
    modules = [importlib.import_module(f"{__name__}.{name}") for name in _MODULES]
    return {op.name: op for module in modules for family in module.FAMILIES for op in family.ops}


def is_installed(op: DeclaredOp) -> bool:
    """True for a user's op. A release before 0.81 takes other arguments, and gets none of ours."""
    return not op.function or op.function in _registered()


@functools.cache
def _registered() -> frozenset[str]:
    import ttnn

    if _ttnn_release.is_old_release() or not hasattr(ttnn, "query_registered_operations"):
        return frozenset()
    registered = ttnn.query_registered_operations(include_experimental=True)
    return frozenset(op.python_fully_qualified_name for op in registered)


def survey() -> Json:
    """What the installed release has beyond our ops, and what it lacks of them."""
    covered = {op.function for op in ops().values()}
    covered |= {f"ttnn.{prefix}{name}" for name in _ops.OPS for prefix in ("", "experimental.")}
    not_covered = defaultdict(list)
    for name in sorted(_registered() - covered):
        not_covered[next(why for why, names in _LEFT_OUT.items() if re.search(names, name))].append(
            name
        )
    return {
        "release": f"ttnn {_ttnn_release.version()}".strip(),
        "registered": len(_registered()),
        "covered": len(_registered() & covered),
        "missing": [name for name, op in ops().items() if not is_installed(op)],
        "not_covered": not_covered,
    }
