"""Imports the user's files, rewritten, with the stand-ins in place of the Neuron SDK."""

import ast
import difflib
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Sequence
from functools import cache
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from tilecheck._nki import control
from tilecheck._nki.errors import Invalid, traced_files
from tilecheck._nki.launch import Kernel
from tilecheck._nki.rewrite import RUNTIME, rewritten
from tilecheck._nki.stand_ins import ROOTS, StandIn, stand_ins
from tilecheck._users_code import is_library


def _parsed(path: str) -> ast.Module:
    return ast.parse(Path(path).read_bytes(), path)


@cache
def _compiled(path: str) -> CodeType:
    return compile(rewritten(_parsed(path)), path, "exec", dont_inherit=True)


class _RewritingLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """Neither reads nor writes a .pyc, which would outlive the check."""
        traced_files.add(self.path)
        return _compiled(self.path)

    def exec_module(self, module: ModuleType) -> None:
        setattr(module, RUNTIME, control)
        exec(self.get_code(module.__name__), vars(module))


class StandIns(MetaPathFinder, Loader):
    """Serves `nki` and `neuronxcc`."""

    def __init__(self) -> None:
        self._modules: dict[str, ModuleType] = {}

    def dialects(self) -> list[str]:
        return [dialect for root, dialect in ROOTS.items() if root in self._modules]

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        is_ours = fullname.partition(".")[0] in ROOTS
        return ModuleSpec(fullname, self, is_package=True) if is_ours else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        if spec.name in ROOTS:
            self._modules |= stand_ins(spec.name)
        return self._modules.get(spec.name) or StandIn(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """A stand-in is complete when it is made."""


class Importer(StandIns):
    """Also rewrites the user's files. In force from `install` on, for the rest of the process."""

    def __init__(self) -> None:
        super().__init__()
        self._loaded: list[str] = []
        self._by_path: dict[str, ModuleType] = {}

    def install(self) -> None:
        sys.dont_write_bytecode = True
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def namespaces(self, file: str) -> list[dict[str, Any]]:
        """The globals of a loaded file, and then those of the user's other files."""
        others = [vars(sys.modules[name]) for name in self._loaded if name in sys.modules]
        return [vars(self._by_path[file]), *others]

    def forget(self) -> None:
        """So that the next trace finds the user's globals as new."""
        for name in self._loaded:
            sys.modules.pop(name, None)
        self._loaded.clear()
        self._by_path.clear()

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if stand_in := super().find_spec(fullname, path):
            return stand_in
        if fullname.partition(".")[0] in (*sys.stdlib_module_names, "tilecheck"):
            return None
        spec = PathFinder.find_spec(fullname, path)
        if not spec or type(spec.loader) is not SourceFileLoader or is_library(str(spec.origin)):
            return None
        spec.loader = _RewritingLoader(fullname, str(spec.origin))
        self._loaded.append(fullname)
        return spec

    def function(self, spec: str) -> tuple[str, Callable[..., Any]]:
        """The file and the function that FILE.py:FUNCTION names."""
        file, name = split_spec(spec)
        path = os.path.abspath(file)
        if not os.path.isfile(path):
            raise Invalid(f"{file}: there is no such file")
        if path not in self._by_path:
            self._by_path[path] = self._load(path)
        members = vars(self._by_path[path])
        if not callable(members.get(name)):
            raise Invalid(f"{file} {_what_it_has(name, members)}")
        return path, members[name]

    def _load(self, path: str) -> ModuleType:
        """As `python FILE` would, or as part of its package if its imports are relative."""
        root, parts = Path(path).parent, [Path(path).stem]
        while (root / "__init__.py").exists() and root != root.parent:
            root, parts = root.parent, [root.name, *parts]
        sys.path.append(str(root))
        if any(isinstance(n, ast.ImportFrom) and n.level for n in ast.walk(_parsed(path))):
            return importlib.import_module(".".join(parts))
        sys.path.insert(0, os.path.dirname(path))
        name = parts[-1]
        while name in (*sys.modules, *ROOTS, *sys.stdlib_module_names):
            name += "_"
        loader = _RewritingLoader(name, path)
        spec = ModuleSpec(name, loader, origin=path)
        spec.has_location = True
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        self._loaded.append(name)
        loader.exec_module(module)
        return module


def split_spec(spec: str) -> tuple[str, str]:
    file, colon, name = spec.rpartition(":")
    return (file, name) if colon and name.isidentifier() else (spec.removesuffix(":"), "")


def _what_it_has(name: str, members: dict[str, Any]) -> str:
    kernels = [key for key, value in members.items() if isinstance(value, Kernel)]
    own = members["__name__"]
    functions = [
        k for k, v in members.items() if callable(v) and getattr(v, "__module__", 0) == own
    ]
    lack = (
        f"has no function {name}" if name else "needs a function after it, as in FILE.py:FUNCTION"
    )
    if near := difflib.get_close_matches(name, functions, 1):
        return f"{lack}; did you mean {near[0]}?"
    return f"{lack}; it has {', '.join(kernels or functions) or 'none'}"
