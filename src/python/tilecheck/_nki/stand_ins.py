"""What a kernel gets when it imports `neuronxcc.nki` (legacy) or `nki` (current)."""

import difflib
import inspect
from collections.abc import Callable
from contextlib import nullcontext
from types import ModuleType, SimpleNamespace
from typing import Any

from tilecheck._nki import allocation, control, isa, language, launch, statistics
from tilecheck._nki.dtypes import DTYPES, LARGEST, as_dtype
from tilecheck._nki.errors import Invalid, Unusable, not_modelled
from tilecheck._nki.expression import MeshGrid, arange, as_int
from tilecheck._nki.tensor import Memory, Tensor
from tilecheck._nki.trace import current

ROOTS = {"neuronxcc": "legacy", "nki": "current"}
_PREFIXES = {"legacy": "neuronxcc.nki", "current": "nki"}

Members = dict[str, Any]


def _checked(function: Callable[..., Any], name: str, dialect: str | None) -> Callable[..., Any]:
    """Refuses an option that we do not know. `dialect` is None for what works outside a kernel."""
    signature = inspect.signature(function)
    takes_any = any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values())

    def checked(*given: object, **named: object) -> Any:
        if dialect:
            current().speak(dialect)
        for option in () if takes_any else named:
            if option not in signature.parameters or (option, dialect) == ("mask", "current"):
                raise not_modelled(f"the option `{option}` of {name}")
        try:
            signature.bind(*given, **named)
        except TypeError as error:
            raise Invalid(f"{name}: {error}") from None
        return function(*given, **named)

    checked.__name__ = name.rpartition(".")[2]
    return checked


def _calls(prefix: str, dialect: str | None, functions: Members) -> Members:
    return {name: _checked(f, f"{prefix}.{name}", dialect) for name, f in functions.items()}


def _by_name(*functions: Callable[..., Any]) -> Members:
    return {function.__name__: function for function in functions}


class _Annotation:
    """`nt.tensor[128, 512]` and the like, which say nothing that the trace does not."""

    def __class_getitem__(cls, _key: object) -> type:
        return cls


class _TileSize:
    pmax = gemm_stationary_fmax = 128
    psum_fmax = psum_bank_fmax = gemm_moving_fmax = 512
    bn_stats_fmax = statistics.MOST_ELEMENTS
    psum_bank_fmax_bytes = allocation.BANK_BYTES
    psum_num_banks = 8

    def __getattr__(self, name: str) -> Any:
        if name in ("total_available_sbuf_size", "sbuf_fmax_bytes"):
            return (176 if isa.get_nc_version() == isa.Version.gen2 else 208) * 1024
        raise AttributeError(name) if name[0] == "_" else not_modelled(f"nl.tile_size.{name}")


def _finfo(dtype: object) -> SimpleNamespace:
    kind = as_dtype(dtype)
    if not kind.is_float:
        raise Invalid(f"finfo needs a floating-point dtype, not {kind}")
    return SimpleNamespace(min=-LARGEST[kind.name], max=LARGEST[kind.name])


def _hint(*_given: object, **_named: object) -> Any:
    """A directive to the scheduler, as a value or a context. Every legal schedule is checked."""
    return nullcontext()


def _unchanged(function: Any = None, **_options: object) -> Any:
    return _unchanged if function is None else function


def _language(dialect: str) -> Members:
    declaring = _by_name(
        *(allocation.ndarray, allocation.zeros, allocation.ones, allocation.full),
        *(allocation.zeros_like, allocation.empty_like, allocation.shared_constant),
        *(allocation.shared_identity_matrix, launch.program_id, launch.num_programs),
        launch.program_ndim,
    )
    calls = language.CALLS | declaring | control.RANGES[dialect]
    members = {
        **{name: dtype for name, dtype in DTYPES.items() if name != "bool"},
        **Memory.__members__,
        **_calls("nl", None, {"ds": language.ds, "finfo": _finfo}),
        "bool_": DTYPES["bool"],
        "tile_size": _TileSize(),
        "fp32": _finfo("float32"),
    }
    if dialect == "legacy":
        members |= _calls("nl", None, {"arange": arange, "spmd_dim": launch.spmd_dim, "nc": as_int})
        members |= {"mgrid": MeshGrid(), "bfp16": _finfo("bfloat16")}
        members["par_dim"] = lambda extent: allocation.PartitionDim(as_int(extent))
    else:
        del calls["loop_reduce"]
        members |= {
            "NKIObject": type("NKIObject", (), {}),
            "NkiTensor": Tensor,
            "no_reorder": _hint,
        }
        members["MemoryRegion"] = Memory
    return members | _calls("nl", dialect, calls)


def _isa(dialect: str) -> Members:
    return {
        **_calls("nisa", dialect, isa.CALLS[dialect]),
        **{f"{name}_engine": engine for name, engine in isa.Engine.__members__.items()},
        "engine": isa.Engine,
        "reduce_cmd": isa.ReduceCommand,
        "dge_mode": isa.DgeMode,
        "oob_mode": isa.OobMode,
        "matmul_perf_mode": isa.PerfMode,
        "nc_version": isa.Version,
    }


def _legacy_compiler() -> dict[str, Members]:
    sbuf = {"mod_alloc": allocation.sbuf_mod_alloc, "alloc": allocation.sbuf_alloc}
    psum = {"mod_alloc": allocation.psum_mod_alloc, "alloc": allocation.psum_alloc}
    return {
        "compiler": {
            "skip_middle_end_transformations": launch.skip_middle_end_transformations,
            "enable_stack_allocator": _unchanged,
            **dict.fromkeys(("no_reorder", "multi_buffer", "allocation_scope"), _hint),
        },
        "compiler.sbuf": _calls("ncc.sbuf", None, sbuf) | {"auto_alloc": lambda: Memory.sbuf},
        "compiler.psum": _calls("ncc.psum", None, psum) | {"auto_alloc": lambda: Memory.psum},
    }


def _modules(dialect: str) -> dict[str, Members]:
    """By full name."""
    decorators = ("jit", "baremetal", "benchmark", "profile", "trace", "simulate")
    root: Members = dict.fromkeys(decorators, launch.jit(dialect)) | {"tensor": Tensor}
    root["simulate_kernel"] = lambda kernel, *given, **named: kernel(*given, **named)
    inner = {
        "language": _language(dialect),
        "isa": _isa(dialect),
        "isa.constants": _isa(dialect),
        "typing": dict.fromkeys(("tensor", "mutable_tensor"), _Annotation),
        **(_legacy_compiler() if dialect == "legacy" else {}),
    }
    prefix = _PREFIXES[dialect]
    return {prefix: root} | {f"{prefix}.{name}": members for name, members in inner.items()}


class StandIn(ModuleType):
    """Has every name. Those that we do not model stop the trace when they are used."""

    def __getattr__(self, name: str) -> Unusable:
        if name.startswith("__"):
            raise AttributeError(name)
        near = difflib.get_close_matches(name, [n for n in vars(self) if n[0] != "_"], 1, 0.85)
        advice = f"did you mean `{near[0]}`?" if near else ""
        return Unusable(lambda: not_modelled(f"{self.__name__}.{name}", advice))


def stand_ins(root: str) -> dict[str, ModuleType]:
    """The modules under `neuronxcc` or `nki`, by full name, each an attribute of its parent."""
    made: dict[str, ModuleType] = {}
    modules: dict[str, Members] = {root: {}, **_modules(ROOTS[root])}
    for name, members in modules.items():
        made[name] = StandIn(name)
        vars(made[name]).update(members)
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(made[parent], child, made[name])
    return made
