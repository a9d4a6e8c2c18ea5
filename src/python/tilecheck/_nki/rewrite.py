"""Routes the statements that Python would decide by itself through `control`.

On plain values the rewritten code does what the original does, and it keeps its line numbers.
"""

import ast
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

# The name under which a rewritten module finds `control`.
RUNTIME = "__tilecheck__"

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda, ast.comprehension)

_BRANCH = """
{it} = {runtime}.Branch(0)
if {it}.is_symbolic: {it}.remember({runtime}.builtins.locals(), {names!r})
if {it}.then: pass
if {it}.is_symbolic: [{targets}] = {it}.switch({runtime}.builtins.locals())
if {it}.otherwise: pass
if {it}.is_symbolic: [{targets}] = {it}.merge({runtime}.builtins.locals())
"""

_RERAISE = """
try: pass
except {runtime}.Stop: raise
"""

_OPTIONAL_IMPORT = """
try: pass
except ModuleNotFoundError as __error__: {targets} = {runtime}.missing(__error__, {module!r})
"""


def _template(text: str, place: ast.AST, **fields: object) -> list[Any]:
    statements = ast.parse(text.format(runtime=RUNTIME, **fields)).body
    for statement in statements:
        for node in ast.walk(statement):
            _pin(node, place)
    return statements


def _pin(node: Any, place: Any) -> Any:
    node.lineno = node.end_lineno = place.lineno
    node.col_offset = node.end_col_offset = place.col_offset
    return node


def _runtime_call(function: str, place: ast.AST, *arguments: ast.expr) -> ast.expr:
    name = ast.Attribute(_pin(ast.Name(RUNTIME, ast.Load()), place), function, ast.Load())
    made: ast.Call = _pin(ast.Call(_pin(name, place), list(arguments), []), place)
    return made


def _in_scope(node: ast.AST, skipping: tuple[type, ...] = ()) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, _SCOPES + skipping):
            yield from _in_scope(child, skipping)


def _jumps_out(node: ast.AST) -> bool:
    """Then only real values of the loop variables can say what runs."""
    returns = any(isinstance(each, ast.Return) for each in _in_scope(node))
    nearby = _in_scope(node, (ast.For, ast.While))
    return returns or any(isinstance(each, ast.Break | ast.Continue) for each in nearby)


def _carried(loop: ast.For) -> list[str]:
    """The names whose first assignment in the loop reads them, as in `n += 1` or `x = f(x)`."""
    reads_itself: dict[str, bool] = {}
    for node in _in_scope(loop):
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            reads_itself.setdefault(node.target.id, True)
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            read = {each.id for each in ast.walk(node.value) if isinstance(each, ast.Name)}
            reads_itself.setdefault(node.targets[0].id, node.targets[0].id in read)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            reads_itself.setdefault(node.id, False)
    return [name for name, is_carried in reads_itself.items() if is_carried]


def _is_plain_call(node: ast.AST, *names: str) -> bool:
    return (
        isinstance(node, ast.Call)
        and isinstance(node.func, ast.Name)
        and node.func.id in names
        and not node.keywords
    )


def _condition(test: ast.expr) -> ast.expr:
    """Python's `and`, `or`, `not` and `a < b < c` would each ask a mask for its truth."""
    if any(isinstance(n, ast.NamedExpr | ast.Yield | ast.Await) for n in ast.walk(test)):
        return test
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return _runtime_call("negation", test, _condition(test.operand))
    if any(isinstance(n, ast.Name) and n.id in ("super", "locals") for n in ast.walk(test)):
        return test
    if isinstance(test, ast.BoolOp):
        return _junction(isinstance(test.op, ast.And), test, list(map(_condition, test.values)))
    if isinstance(test, ast.Compare) and len(test.ops) > 1:
        middles = [n for middle in test.comparators[:-1] for n in ast.walk(middle)]
        if not any(isinstance(n, ast.Call) for n in middles):  # They are evaluated twice.
            pairs = zip(test.ops, pairwise([test.left, *test.comparators]), strict=True)
            return _junction(True, test, [ast.Compare(a, [op], [b]) for op, (a, b) in pairs])
    return test


def _junction(is_and: bool, place: ast.expr, parts: list[ast.expr]) -> ast.expr:
    lazy = [_template("lambda: 0", place)[0].value for _ in parts]
    for function, part in zip(lazy, parts, strict=True):
        function.body = part
    return _runtime_call("junction", place, ast.Constant(is_and), *lazy)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, may_be_legacy: bool) -> None:
        # In the current dialect Python decides every `if` and runs every loop.
        self._may_be_legacy = may_be_legacy
        self._in_function = False
        self._branches = 0

    def _within(self, node: ast.AST, is_function: bool) -> ast.AST:
        outer, self._in_function = self._in_function, is_function
        self.generic_visit(node)
        self._in_function = outer
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        return self._within(node, True)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        return self._within(node, False)

    def visit_If(self, node: ast.If) -> Any:
        if not self._may_be_legacy or not self._in_function or _jumps_out(node):
            return self.generic_visit(node)
        stored = (n for n in _in_scope(node) if isinstance(n, ast.Name))
        names = sorted({name.id for name in stored if isinstance(name.ctx, ast.Store)})
        self.generic_visit(node)
        self._branches += 1
        it, targets = f"__branch{self._branches}__", ", ".join(names)
        made = _template(_BRANCH, node, it=it, names=names, targets=targets)
        made[0].value.args = [_condition(node.test)]
        made[2].body = node.body
        made[4].body = node.orelse or made[4].body
        return made

    def visit_Try(self, node: ast.Try) -> ast.AST:
        """Not even a bare `except:` may swallow the reason why a kernel cannot be checked."""
        self.generic_visit(node)
        node.handlers.insert(0, _template(_RERAISE, node)[0].handlers[0])
        return node

    def visit_For(self, node: ast.For) -> ast.AST:
        if not self._may_be_legacy:
            return self.generic_visit(node)
        can_trace_once = _is_plain_call(node.iter, "range") and not _jumps_out(node)
        carried = map(ast.Constant, _carried(node))
        self.generic_visit(node)
        if can_trace_once and isinstance(node.iter, ast.Call):
            node.iter = _runtime_call("plain_range", node, node.iter.func, *node.iter.args)
        if isinstance(node.target, ast.Name):
            node.iter = _runtime_call(
                "named", node, ast.Constant(node.target.id), node.iter, *carried
            )
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if self._may_be_legacy and _is_plain_call(node, "min", "max") and len(node.args) > 1:
            return _runtime_call("extreme", node, node.func, *node.args)
        return node

    def _naming(self, node: ast.Assign | ast.AnnAssign, target: ast.expr) -> ast.AST:
        self.generic_visit(node)
        if self._in_function and isinstance(target, ast.Name) and node.value:
            node.value = _runtime_call("named", node, ast.Constant(target.id), node.value)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        return self._naming(node, node.targets[0])

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        return self._naming(node, node.target)


def _guarded_import(statement: ast.stmt, module: str, names: list[str]) -> ast.stmt:
    guard: ast.Try = _template(
        _OPTIONAL_IMPORT, statement, targets=" = ".join(names), module=module
    )[0]
    guard.body = [statement]
    return guard


def _with_optional_imports(statement: ast.stmt) -> list[ast.stmt]:
    if isinstance(statement, ast.Import):
        return [
            _guarded_import(
                _pin(ast.Import([alias]), statement),
                alias.name,
                [alias.asname or alias.name.split(".")[0]],
            )
            for alias in statement.names
        ]
    if isinstance(statement, ast.ImportFrom) and statement.module and not statement.level:
        names = [alias.asname or alias.name for alias in statement.names]
        if statement.module != "__future__" and names != ["*"]:
            return [_guarded_import(statement, statement.module, names)]
    return [statement]


def rewritten(module: ast.Module) -> ast.Module:
    imported = {a.name for node in module.body if isinstance(node, ast.Import) for a in node.names}
    is_current = "nki.language" in imported and "neuronxcc.nki.language" not in imported
    _Rewriter(not is_current).visit(module)
    module.body = [made for statement in module.body for made in _with_optional_imports(statement)]
    return ast.fix_missing_locations(module)
