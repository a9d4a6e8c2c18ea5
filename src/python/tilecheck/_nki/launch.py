"""`nki.jit` and launch grids."""

import functools
import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import product
from typing import Any

from tilecheck._nki.chips import CHIPS
from tilecheck._nki.cores import Link
from tilecheck._nki.errors import Invalid, Source, definition_of, not_modelled
from tilecheck._nki.expression import Expression, Shape, as_int
from tilecheck._nki.index import of
from tilecheck._nki.tensor import as_shape
from tilecheck._nki.trace import Launch, current


class Kernel:
    """A function under `nki.jit` or its kin. Calling it traces it in place."""

    def __init__(self, function: Callable[..., Any], dialect: str, target: object = None) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self.dialect, self._target = function, dialect, target

    def __call__(self, *arguments: object, **named: object) -> object:
        trace = current()
        trace.speak(self.dialect)
        if self._target is not None and trace.given_chip is None:
            if self._target not in CHIPS:
                raise not_modelled(f"the platform target {self._target!r}", "choose with --arch")
            trace.given_chip = CHIPS[str(self._target)]
        return self._function(*arguments, **named)

    def __getitem__(self, grid: object) -> Callable[..., object]:
        return on_grid(self, as_shape(grid))


def jit(dialect: str) -> Callable[..., Any]:
    """Its other options say how to compile, time or save a kernel, and not what that means."""

    def decorate(function: Any = None, /, *_mode: object, **options: Any) -> Any:
        function = function or options.pop("func", None) or options.pop("kernel", None)
        if function is None:
            return functools.partial(decorate, **options)
        return Kernel(function, dialect, options.get("platform_target"))

    return decorate


def skip_middle_end_transformations(function: Callable[..., Any]) -> Kernel:
    """Without the middle end nothing reorders an `affine_range`, so it promises nothing."""

    @functools.wraps(function, updated=())
    def in_order(*arguments: object, **named: object) -> object:
        trace = current()
        trace.notes["under skip_middle_end_transformations, all loops count as sequential"] = None
        outer, trace.keeps_promises = trace.keeps_promises, False
        try:
            return function(*arguments, **named)
        finally:
            trace.keeps_promises = outer

    return Kernel(in_order, "legacy")


def on_grid(function: Callable[..., Any], grid: Shape) -> Callable[..., object]:
    def launched(*arguments: object, **named: object) -> object:
        trace = current()
        if isinstance(function, Kernel):
            trace.speak(function.dialect)
        if trace.launch and trace.launch.shape == grid and trace.dialect == "current":
            return function(*arguments, **named)  # A kernel that another calls.
        if trace.launch or trace.nest:
            raise Invalid("a kernel cannot be launched from inside a loop or another launch")
        if min(grid, default=0) < 1:
            raise Invalid(f"the launch grid {grid} is empty")
        launch = _launch_once if trace.dialect == "legacy" else _launch_each
        try:
            return launch(grid, lambda: function(*arguments, **named), definition_of(function))
        finally:
            trace.launch = None

    return launched


def _launch_once(grid: Shape, run: Callable[[], object], source: Source | None) -> object:
    trace = current()
    with ExitStack() as stack:
        loops = [
            stack.enter_context(
                trace.loop(f"program_id{axis}", extent, "grid", "the launch grid", source)
            )
            for axis, extent in enumerate(grid)
        ]
        trace.launch = Launch(grid, [Expression(of(loop.variable)) for loop in loops], {})
        return run()


def _launch_each(grid: Shape, run: Callable[[], object], _source: Source | None) -> object:
    """In the current dialect a program's id is a plain number, so each is traced by itself."""
    trace = current()
    trace.phase += 1
    link = Link(trace) if math.prod(grid) == 2 else None
    launches = [Launch(grid, ids, {}, link) for ids in product(*map(range, grid))]
    if link:
        result = link.run(launches, run)
    else:
        results = []
        for trace.core, trace.launch in enumerate(launches):
            results.append(run())
        result = results[0]
    # A launch waits for what comes before it, and what comes after waits for the launch.
    trace.core, trace.phase, trace.shared = 0, trace.phase + 1, {}
    return result


def _grid() -> Launch:
    return current().launch or Launch((), (), {})


def program_id(axis: int = 0) -> Expression | int:
    ids = _grid().ids
    if axis < len(ids):
        return ids[axis]
    if current().dialect == "current" and axis == 0:
        return 0
    raise Invalid(
        f"the launch grid has no axis {axis}; give the grid with --grid, as in --grid 4x2"
    )


def num_programs(axes: int | Sequence[int] | None = None) -> int:
    shape = _grid().shape
    chosen = range(len(shape)) if axes is None else as_shape(axes)
    return math.prod(shape[axis] for axis in chosen if axis < len(shape))


def program_ndim() -> int:
    return len(_grid().shape)


def spmd_dim(*factors: object) -> int:
    """How the programs are dealt out to cores does not change what they compute."""
    return math.prod(map(as_int, factors))
