"""What a kernel gets when it imports `neuronxcc.nki` (legacy) or `nki` (current)."""

import difflib
import inspect
from collections.abc import Callable
from contextlib import nullcontext
from types import ModuleType, SimpleNamespace
from typing import Any

from tilecheck._nki import (
    allocation,
    control,
    cores,
    isa,
    isa_current,
    isa_dma,
    isa_legacy,
    isa_mx,
    isa_select,
    language,
    launch,
    registers,
    statistics,
)
from tilecheck._nki.accumulators import ReduceCommand
from tilecheck._nki.chips import Version
from tilecheck._nki.dtypes import DTYPES, FLOATS, DType, as_dtype
from tilecheck._nki.errors import Invalid, Stop, Unusable, not_modelled
from tilecheck._nki.expression import MeshGrid, arange, as_int
from tilecheck._nki.objects import NKIObject
from tilecheck._nki.rules import BANK_BYTES
from tilecheck._nki.tensor import Memory, Register, Tensor
from tilecheck._nki.trace import current, current_chip

ROOTS = {"neuronxcc": "legacy", "nki": "current"}
_PREFIXES = {"legacy": "neuronxcc.nki", "current": "nki"}

_ONLY_LEGACY = {
    "nki.language.mgrid": "use slices, or `.ap()`",
    "nki.language.arange": "use slices, or `.ap()`",
    "nki.language.par_dim": "the partition dim is the first; use a list of tiles",
    "nki.language.loop_reduce": "accumulate with nisa.tensor_tensor",
    "nki.language.spmd_dim": "launch with `kernel[2]`",
    "nki.language.nc": "launch with `kernel[2]`",
}

Members = dict[str, Any]


def _only_legacy(what: str, advice: str) -> Stop:
    return Invalid(f"{what} exists only in neuronxcc.nki; {advice}")


class _Issued:
    """What an instruction of the current dialect returns. Every legal order is checked anyway."""

    def depends_on(self, *_producers: object) -> "_Issued":
        return self


class _Call:
    """Refuses an option that we do not know. `dialect` is None for what works outside a kernel."""

    def __init__(self, function: Callable[..., Any], name: str, dialect: str | None) -> None:
        self._function, self._name, self._dialect = function, name, dialect
        self._signature = inspect.signature(function)
        self._takes_any = any(p.kind is p.VAR_KEYWORD for p in self._signature.parameters.values())
        self._nothing = _Issued() if name.startswith("nisa") and dialect == "current" else None
        self.__name__ = name.rpartition(".")[2]

    def __call__(self, *given: object, **named: object) -> Any:
        if self._dialect:
            current().speak(self._dialect)
        if self._dialect == "current" and "mask" in named:
            raise _only_legacy("`mask=`", "use a shorter slice")
        if not self._takes_any and (unknown := named.keys() - self._signature.parameters.keys()):
            raise not_modelled(f"the option `{min(unknown)}` of {self._name}")
        try:
            result = self._function(*given, **named)
        except TypeError:
            self._explain(given, named)
            raise
        return self._nothing if result is None else result

    def _explain(self, given: tuple[object, ...], named: Members) -> None:
        try:
            self._signature.bind(*given, **named)
        except TypeError as error:
            raise Invalid(f"{self._name}: {error}") from None

    def __or__(self, _other: object) -> "_Call":
        """Kernels annotate with `nl.ndarray | None`."""
        return self

    def __repr__(self) -> str:
        return self._name


def _calls(prefix: str, dialect: str | None, functions: Members) -> Members:
    return {name: _Call(f, f"{prefix}.{name}", dialect) for name, f in functions.items()}


def _by_name(*functions: Any) -> Members:
    return {function.__name__: function for function in functions}


class _Annotation:
    """`nt.tensor[128, 512]` and the like, which say nothing that the trace does not."""

    def __class_getitem__(cls, _key: object) -> type:
        return cls


class _TileSize:
    pmax = gemm_stationary_fmax = 128
    psum_fmax = psum_bank_fmax = gemm_moving_fmax = 512
    bn_stats_fmax = statistics.MOST_ELEMENTS
    psum_bank_fmax_bytes = BANK_BYTES
    psum_num_banks = 8

    def __getattr__(self, name: str) -> Any:
        usable = current_chip().usable_sbuf_bytes
        sizes = dict.fromkeys(("total_available_sbuf_size", "sbuf_fmax_bytes"), usable)
        if size := (sizes | {"sbuf_fmax": usable // 4, "sbuf_size_bytes": 128 * usable}).get(name):
            return size
        raise AttributeError(name) if name[0] == "_" else not_modelled(f"nl.tile_size.{name}")


def _finfo(dtype: object) -> SimpleNamespace:
    kind = as_dtype(dtype)
    if kind.name not in FLOATS:
        raise Invalid(f"finfo needs a floating-point dtype, not {kind}")
    return SimpleNamespace(min=-FLOATS[kind.name][1], max=FLOATS[kind.name][1])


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
            "NKIObject": NKIObject,
            "NkiTensor": Tensor,
            "MemoryRegion": Memory,
            "no_reorder": _hint,
            "bool": DTYPES["bool"],
            "is_sbuf": lambda buffer: buffer is Memory.sbuf,
            "is_psum": lambda buffer: buffer is Memory.psum,
            "is_on_chip": lambda buffer: buffer in (Memory.sbuf, Memory.psum),
            "is_hbm": lambda buffer: buffer in (Memory.shared_hbm, Memory.private_hbm),
            **{name: SimpleNamespace(__name__=name) for name in ("bypass", "prelu", "average")},
        }
        calls |= _by_name(*registers.LANGUAGE_CALLS)
    return members | _calls("nl", dialect, calls)


def _isa(dialect: str) -> Members:
    calls = isa_legacy.CALLS
    if dialect == "current":
        calls = _by_name(
            *(*isa_current.CALLS, *isa_dma.CALLS, *isa_select.CALLS, *isa_mx.CALLS),
            *(*cores.CALLS, *registers.ISA_CALLS),
        )
    return {
        **_calls("nisa", dialect, calls),
        "get_nc_version": isa.get_nc_version,
        "get_nc_sub_version": lambda: 0,
        "VirtualRegister": Register,
        **{f"{name}_engine": engine for name, engine in isa.Engine.__members__.items()},
        **({"dma_engine": isa.DmaEngine} if dialect == "current" else {}),
        "engine": isa.Engine,
        "reduce_cmd": ReduceCommand,
        "dge_mode": isa.DgeMode,
        "oob_mode": isa.OobMode,
        "matmul_perf_mode": isa.PerfMode,
        "nc_version": Version,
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
    root: Members = dict.fromkeys(decorators, launch.jit(dialect)) | {
        "tensor": Tensor,
        "dtype": DType,
    }
    root["simulate_kernel"] = lambda kernel, *given, **named: kernel(*given, **named)
    inner = {
        "language": _language(dialect),
        "isa": _isa(dialect),
        "isa.constants": _isa(dialect),
        "typing": dict.fromkeys(("tensor", "mutable_tensor"), _Annotation) | DTYPES,
        **(_legacy_compiler() if dialect == "legacy" else {}),
    }
    prefix = _PREFIXES[dialect]
    return {prefix: root} | {f"{prefix}.{name}": members for name, members in inner.items()}


class StandIn(ModuleType):
    """Has every name. Those that we do not model stop the trace when they are used."""

    def __getattr__(self, name: str) -> Unusable:
        if name.startswith("__"):
            raise AttributeError(name)
        if advice := _ONLY_LEGACY.get(f"{self.__name__}.{name}", ""):
            return Unusable(lambda: _only_legacy(f"nl.{name}", advice))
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
