"""What a notebook's cells define and use, found without running them."""

import ast
import functools
from collections.abc import Iterable, Iterator

from IPython.core.inputtransformer2 import TransformerManager
from nbformat import NotebookNode

IMPORTS = ast.Import | ast.ImportFrom
# The methods that change a list, a dict or a set.
CHANGING_METHODS = {"add", "append", "clear", "discard", "extend", "insert", "pop", "popitem"}
CHANGING_METHODS |= {"remove", "reverse", "setdefault", "sort", "update"}


def statements(cells: Iterable[NotebookNode]) -> list[ast.stmt]:
    found = []
    for cell in cells:
        if cell.cell_type == "code":
            try:
                found += ast.parse(_plain_python(cell.source)).body
            except (SyntaxError, ValueError):
                continue  # such a cell defines nothing
    return found


def definitions(cells: Iterable[NotebookNode]) -> list[ast.stmt]:
    """Functions, classes, assignments, and imports, even guarded ones."""
    return list(filter(_is_definition, statements(cells)))


def changes(cells: Iterable[NotebookNode]) -> dict[str, ast.stmt]:
    """The names that are changed outside any function, and not by a definition, with where."""
    found = {}
    for statement in statements(cells):
        for node in _outside_functions(statement):
            match node:
                case ast.Name(name, ast.Store() | ast.Del()) if not _is_definition(statement):
                    found[name] = statement
                case ast.Subscript(ctx=ast.Store() | ast.Del()):
                    found[_owner(node)] = statement
                case ast.Attribute(attr=name, ctx=use):
                    if name in CHANGING_METHODS or not isinstance(use, ast.Load):
                        found[_owner(node)] = statement
    return found


def bound(statement: ast.stmt) -> set[str]:
    """The names that a definition gives a value to."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    imported = (node for node in ast.walk(statement) if isinstance(node, ast.alias))
    aliases = {each.asname or each.name.partition(".")[0] for each in imported}
    return aliases | _names(statement, ast.Store)


def free(statement: ast.stmt) -> set[str]:
    """The names that a statement reads, other than its own arguments and variables."""
    arguments = {node.arg for node in ast.walk(statement) if isinstance(node, ast.arg)}
    return _names(statement, ast.Load) - _names(statement, ast.Store) - arguments


@functools.lru_cache(maxsize=1024)  # each cell is read again for every experiment
def _plain_python(source: str) -> str:
    return TransformerManager().transform_cell(source)


def _is_definition(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Try | ast.If):
        return all(isinstance(each, IMPORTS) for each in statement.body)
    return isinstance(
        statement, ast.FunctionDef | ast.ClassDef | ast.Assign | ast.AnnAssign | IMPORTS
    )


def _outside_functions(node: ast.AST) -> Iterator[ast.AST]:
    if not isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Lambda | ast.comprehension):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _outside_functions(child)


def _owner(node: ast.expr) -> str:
    """The `a` of `a.b[c]`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return ast.unparse(node)


def _names(tree: ast.AST, use: type[ast.expr_context]) -> set[str]:
    return {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, use)}
