"""Repairs: exercises that the reader starts from a planted bug, and not from a blank.

A code cell with the tag `planted` defines the faulty function. A later exercise cell defines it
again, with the whole of the mended body between the solution's markers.
"""

import ast
import textwrap
from collections.abc import Sequence

from nbformat import NotebookNode

MEND = "# There is a bug in the lines below. Find it, and mend it here."


def planted_for(cells: Sequence[NotebookNode], index: int) -> int | None:
    """Where the bug was planted, if the exercise at `index` is a repair."""
    name = _name(cells[index])
    above = reversed(range(index))
    return next((at for at in above if is_planted(cells[at]) and _function(cells[at], name)), None)


def starting_point(cells: Sequence[NotebookNode], index: int) -> str | None:
    """What the reader finds in place of the solution at `index`, if that is a repair."""
    if (at := planted_for(cells, index)) is None:
        return None
    function, lines = _function(cells[at], _name(cells[index])), cells[at].source.split("\n")
    assert function is not None
    start = function.body[ast.get_docstring(function) is not None].lineno - 1
    while lines[start - 1].lstrip().startswith(("#", "@")):
        start -= 1
    return MEND + "\n" + textwrap.dedent("\n".join(lines[start : function.end_lineno]))


def is_planted(cell: NotebookNode) -> bool:
    return cell.cell_type == "code" and "planted" in cell.metadata.get("tags", ())


def _name(cell: NotebookNode) -> str:
    return cell.metadata.get("nbgrader", {}).get("grade_id", "")


def _function(cell: NotebookNode, name: str) -> ast.FunctionDef | None:
    functions = (each for each in ast.parse(cell.source).body if isinstance(each, ast.FunctionDef))
    return next((each for each in functions if each.name == name), None)
