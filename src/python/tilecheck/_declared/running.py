"""Calls a declared op's `run`, for either adapter."""

from collections.abc import Callable, Sequence
from typing import Any

from tilecheck._calls import Call
from tilecheck._declared.op import DeclaredOp, mistake_in
from tilecheck._protocol import Answer
from tilecheck._torch_helpers import listed

#: How an op says no. Any other exception is a mistake in the code that calls it.
_REFUSALS = (RuntimeError, ValueError, IndexError, AssertionError, MemoryError)


def run_declared(
    op: DeclaredOp,
    call: Call,
    tensors: Sequence[Any],
    memory: object,
    tensor_type: type,
    outcome_of: Callable[[Exception], Exception],
) -> list[Any]:
    """Gives its results. Raises what `outcome_of` makes of a refusal, or Answer for a mistake."""
    inputs = op.grouped(tensors, call.step)
    try:
        returned = op.run(
            *inputs, **op.keywords(call.step), **dict.fromkeys(op.memory_keywords(), memory)
        )
    except Exception as error:
        # In another release, one of TT-NN's own may take other arguments.
        if isinstance(error, _REFUSALS) or op.function:
            raise outcome_of(error) from error
        raise Answer(
            {"mistake": str(mistake_in(error, f"the run of {op.name}", op.place))}
        ) from error
    results = listed(op.overwritten(inputs) or returned)
    wanted = len(call.targets) if op.reference else max(len(results), 1)
    if len(results) != wanted or not all(isinstance(result, tensor_type) for result in results):
        kinds = ", ".join(type(result).__name__ for result in results) or "nothing"
        cause = (
            f"the run of {op.name} gave {kinds}, and should give {wanted} of the backend's tensors"
        )
        raise Answer({"mistake": str(op.place.mistake(cause))})
    return results
