"""The source of a user's functions and objects, for a test that must stand alone."""

import ast
import builtins
import functools
import inspect
import linecache
import math
import sys
import textwrap
import types
from collections.abc import Iterator, Mapping
from typing import Any

from tilecheck._declared.parts import Choice
from tilecheck._protocol import Refused
from tilecheck._users_code import is_library


@functools.cache
def _parsed(file: str) -> tuple[str, ast.Module]:
    text = "".join(linecache.getlines(file))
    return text, ast.parse(text)


def _text_of(file: str, node: ast.AST) -> str:
    if isinstance(node, ast.expr):
        return ast.unparse(node)
    assert isinstance(node, ast.stmt)
    first = min([node.lineno, *(each.lineno for each in getattr(node, "decorator_list", []))])
    lines = _parsed(file)[0].splitlines()[first - 1 : node.end_lineno]
    return textwrap.dedent("\n".join(lines))


def _words_of(code: types.CodeType) -> set[str]:
    """Enough to tell two lambdas on one line apart."""
    words = {*code.co_names, *code.co_freevars, *code.co_varnames}
    for constant in code.co_consts:
        words |= _words_of(constant) if isinstance(constant, types.CodeType) else {repr(constant)}
    return {word for word in words if "<" not in word}


def _node_of(function: types.FunctionType) -> ast.AST:
    code = function.__code__
    found: list[ast.AST] = []
    for node in ast.walk(_parsed(code.co_filename)[1]):
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            if code.co_firstlineno in (node.lineno, *(d.lineno for d in node.decorator_list)):
                return node
        elif isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno:
            found.append(node)
    if not found:
        raise Refused(
            f"the source of {function.__qualname__} cannot be read from {code.co_filename}"
        )

    def distance(node: ast.AST) -> tuple[int, bool]:
        compiled = eval(ast.unparse(node), {}, _Anything()).__code__
        return len(_words_of(compiled) ^ _words_of(code)), compiled.co_code != code.co_code

    return min(found, key=distance)


class _Anything(dict[str, Any]):
    """Stands in for the names in a lambda's default values."""

    def __missing__(self, name: str) -> None:
        return None


def _free_names(node: ast.AST) -> Iterator[str]:
    """It may give a few more, which are then looked up in vain."""
    own = {each.arg for each in ast.walk(node) if isinstance(each, ast.arg)}
    for each in ast.walk(node):
        if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load) and each.id not in own:
            yield each.id


def _binds(statement: ast.stmt, name: str) -> bool:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return statement.name == name
    return isinstance(statement, ast.Assign | ast.AnnAssign) and any(
        isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store) and each.id == name
        for each in ast.walk(statement)
    )


class Definitions:
    """Collects the imports and definitions that some expressions need."""

    def __init__(self) -> None:
        self.imports: set[str] = set()
        self.statements: list[str] = []
        self._bound: dict[str, object] = {}

    def names(self) -> list[str]:
        return list(self._bound)

    def expression(self, value: object) -> str:
        """Raises Refused if the value has no source that can be found."""
        if isinstance(value, float) and not math.isfinite(value):
            return f'float("{value}")'
        if type(value) in (bool, int, float, str, bytes, type(None)):
            return repr(value)
        if type(value) in (list, tuple) and isinstance(value, list | tuple):
            items = ", ".join(map(self.expression, value))
            return (
                f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
            )
        if type(value) is dict:
            pairs = (f"{self.expression(k)}: {self.expression(v)}" for k, v in value.items())
            return f"{{{', '.join(pairs)}}}"
        if isinstance(value, functools.partial):
            self.imports.add("import functools")
            keywords = [f"{key}={self.expression(each)}" for key, each in value.keywords.items()]
            arguments = [*map(self.expression, (value.func, *value.args)), *keywords]
            return f"functools.partial({', '.join(arguments)})"
        if isinstance(value, types.FunctionType) and not is_library(value.__code__.co_filename):
            return self._function(value)
        if name := self._library_name(value):
            return name
        raise Refused(f"no source can be found for {value!r:.100}")

    def chosen(self, choice: Choice, position: int) -> str:
        """An object that has no name is made as the declaration made it."""
        try:
            return self.expression(choice.values[position])
        except Refused:
            file = choice.place.file
            for node in ast.walk(_parsed(file)[1]):
                is_call = isinstance(node, ast.Call) and ast.unparse(node.func).endswith("choice")
                if is_call and isinstance(node, ast.Call) and node.lineno == choice.place.line:
                    starred = any(isinstance(each, ast.Starred) for each in node.args)
                    made = (
                        ast.parse(
                            f"[{', '.join(map(ast.unparse, node.args))}][{position}]", mode="eval"
                        ).body
                        if starred
                        else node.args[position]
                    )
                    self._need(made, choice.scope, file)
                    return ast.unparse(made)
            raise

    def _function(self, function: types.FunctionType) -> str:
        node, file = _node_of(function), function.__code__.co_filename
        if not isinstance(node, ast.FunctionDef):
            self._need(node, {**function.__globals__, **self._enclosed(function, node)}, file)
            return _text_of(file, node)
        if self._claim(node.name, function):
            self._need(node, {**function.__globals__, **self._enclosed(function, node)}, file)
            self.statements.append(_text_of(file, node))
        return node.name

    @staticmethod
    def _enclosed(function: types.FunctionType, node: Any) -> dict[str, object]:
        """Also the names that default values came from, as in `lambda x, k=k: ...`."""
        values = dict(inspect.getclosurevars(function).nonlocals)
        for default, value in zip(node.args.defaults, function.__defaults__ or (), strict=True):
            if isinstance(default, ast.Name):
                values[default.id] = value
        return values

    def _claim(self, name: str, value: object) -> bool:
        """False if it is defined already."""
        if name not in self._bound:
            self._bound[name] = value
            return True
        if inspect.unwrap(self._bound[name]) is not inspect.unwrap(value):  # type: ignore[arg-type]
            raise Refused(f"the name {name} stands for two things in the declaration")
        return False

    def _need(self, node: ast.AST, scope: Mapping[str, object], file: str) -> None:
        defaults = getattr(getattr(node, "args", None), "defaults", [])
        names = [*_free_names(node), *(each.id for each in defaults if isinstance(each, ast.Name))]
        for name in dict.fromkeys(names):
            if name in scope and scope[name] is not getattr(builtins, name, self):
                self._define(name, scope[name], scope, file)

    def _define(self, name: str, value: object, scope: Mapping[str, object], file: str) -> None:
        if isinstance(value, types.ModuleType):
            self.imports.add(f"import {value.__name__}" + f" as {name}" * (name != value.__name__))
            return
        is_def = (
            isinstance(value, types.FunctionType)
            and value.__code__.co_name == name
            and not is_library(value.__code__.co_filename)
        )
        if is_def:
            self.expression(value)
        elif self._claim(name, value):
            statement = next((s for s in _parsed(file)[1].body if _binds(s, name)), None)
            try:
                self.statements.append(f"{name} = {self.expression(value)}")
            except Refused:
                if statement is None:
                    raise
                self._need(
                    statement, {key: each for key, each in scope.items() if key != name}, file
                )
                self.statements.append(_text_of(file, statement))

    def _library_name(self, value: Any) -> str | None:
        """Such as "ttnn.MathFidelity.HiFi4", if that gives the very value."""
        own = getattr(value, "__qualname__", None)
        member = f"{type(value).__qualname__}.{getattr(value, 'name', '')}"
        module = getattr(value, "__module__", None) or type(value).__module__
        package = module.partition(".")[0]
        names = [getattr(value, "python_fully_qualified_name", None), str(value)]
        names += [
            f"{home}.{path}"
            for home in (package, module)
            for path in (getattr(value, "__name__", None), own, member)
        ]
        for name in filter(None, names):
            first, *path = name.split(".")
            found = functools.reduce(
                lambda owner, part: getattr(owner, part, None), path, sys.modules.get(first)
            )
            home = getattr(sys.modules.get(first), "__file__", None) or "<"
            if found is value and path and (is_library(home) or first != module):
                self.imports.add(f"import {first}")
                return str(name)
        return None
