"""The catalogue's functions are source text, so that `export` prints the very call that ran."""

import functools
import importlib
import inspect
from collections.abc import Sequence
from typing import Any

#: What the text may use, beside torch and ttnn. `export` copies from these.
HELPERS = (
    "_catalogue/torch_helpers.py",
    "_catalogue/ttnn_helpers.py",
    "_model/references.py",
    "_model/attention_references.py",
)


class Expression:
    def __init__(self, parameters: Sequence[str], text: str, on_device: bool = False) -> None:
        self._parameters = parameters
        self._text = text
        self._helpers = "ttnn_helpers" if on_device else "torch_helpers"

    def source(self) -> str:
        return f"lambda {', '.join(self._parameters)}: {self._text}"

    @functools.cached_property
    def _function(self) -> Any:
        return eval(self.source(), vars(importlib.import_module(f"{__package__}.{self._helpers}")))

    @property
    def __signature__(self) -> inspect.Signature:
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        return inspect.Signature([inspect.Parameter(name, kind) for name in self._parameters])

    def __call__(self, *inputs: Any, **attributes: Any) -> Any:
        return self._function(*inputs, **attributes)
