"""A student's answers, lifted out of their notebook and put into a clean copy of the assignment.

Editors drop ids and metadata, and students add, copy, move and delete cells. None of that should
cost a mark, and nothing that they left lying about should slow the grading down.
"""

import ast
import copy
from itertools import takewhile

from nbformat import NotebookNode, v4

from rl_book.classroom.reading import bound, defined, definitions, free, statements, text
from rl_book.exercises.handouts import is_answer
from rl_book.exercises.repairs import MEND, planted_for

Cells = list[NotebookNode]


def rebuilt(release: NotebookNode, submission: NotebookNode) -> NotebookNode:
    """`release` without its training cells, with the submission's answers and what those need."""
    notebook, submitted = copy.deepcopy(release), submission.cells
    cells, notebook.cells = notebook.cells, []
    # The chapter's own names keep their meanings, whatever the student did with them later.
    taken = {name for cell in cells if is_answer(cell) for name in defined(cell)}
    for index, cell in enumerate(cells):
        if "training" in cell.metadata.get("tags", ()):
            continue
        if not is_answer(cell):
            taken = taken.union(*map(bound, definitions([cell])))
        elif cell.cell_type != "code":
            write_in(cell, release.cells, index, submitted)
        elif (at := attempt(release.cells, index, submitted)) is not None:
            cell.source = text(submitted[at])
            if needed := helpers(submitted, at, taken):
                notebook.cells.append(v4.new_code_cell("\n".join(map(ast.unparse, needed))))
        notebook.cells.append(cell)
    return notebook


def attempt(released: Cells, index: int, submitted: Cells) -> int | None:
    """Where the student's code for an exercise is. Of several, the one that its check would see."""
    blank, ids = released[index], {cell.get("id") for cell in released}
    unchanged, check = set(map(text, released)), list(map(text, released[index + 1 : index + 2]))
    checked_at = next((at for at, cell in enumerate(submitted) if [text(cell)] == check), -1)

    def is_attempt(cell: NotebookNode) -> bool:
        is_new = cell.get("id", "") not in ids and not defined(cell).isdisjoint(defined(blank))
        return text(cell) not in unchanged and (is_new or is_same(cell, blank))

    def rank(at: int) -> tuple[int, ...]:
        cell, above = submitted[at], at < checked_at
        is_whole = defined(cell) >= defined(blank) and bool(statements([cell]))
        is_written = "raise NotImplementedError" not in cell.source
        return is_whole, is_written, above, above or is_same(cell, blank), at

    found = {at for at, cell in enumerate(submitted) if is_attempt(cell)}
    return max(found - {disguised_bug(released, index, submitted)}, key=rank, default=None)


def disguised_bug(released: Cells, index: int, submitted: Cells) -> int | None:
    """Where a repair's planted cell is, if it was edited and has lost its id, and so looks new.

    It is then the first to define the function, above the cells that lead up to the exercise.
    """
    if (planted := planted_for(released, index)) is None:
        return None
    bug, blank = released[planted], released[index]
    if any(text(cell) == text(bug) or cell.get("id", "") == bug.get("id") for cell in submitted):
        return None
    between = set(map(text, released[planted + 1 : index]))
    end = max((at for at, cell in enumerate(submitted) if text(cell) in between), default=0)
    for at, cell in enumerate(submitted[:end]):
        if defined(cell) >= defined(blank) and not (is_same(cell, blank) or MEND in cell.source):
            return at
    return None


def helpers(submitted: Cells, at: int, taken: set[str]) -> list[ast.stmt]:
    """The definitions that an answer uses, directly or through one another, with imports first.

    A name's is the nearest one above the answer or, if there is none, below it.
    """
    above, below = definitions(submitted[:at]), definitions(submitted[at + 1 :])
    nearest = {name: each for each in [*below[::-1], *above] for name in bound(each)}
    wanted = ["*", *(name for each in statements([submitted[at]]) for name in free(each))]
    known, chosen = taken.union(*map(bound, definitions([submitted[at]]))), []
    while wanted:
        if (name := wanted.pop()) in nearest and name not in known:
            known.add(name)
            chosen.append(nearest[name])
            wanted += free(nearest[name])
    needed = [each for each in above + below if each in chosen]
    return sorted(needed, key=lambda each: not isinstance(each, ast.Import | ast.ImportFrom))


def write_in(answer: NotebookNode, released: Cells, index: int, submitted: Cells) -> None:
    """Give `answer` the student's prose: from its own cell, the question's end, or new cells."""
    blank, question = released[index], text(released[index - 1])
    ids, others = {cell.get("id") for cell in released}, set(map(text, released)) - {text(blank)}
    asked = next((at for at, cell in enumerate(submitted) if text(cell).startswith(question)), None)
    found = [cell for cell in submitted if is_same(cell, blank)]
    if asked is not None:
        below = takewhile(lambda cell: text(cell) not in others, submitted[asked + 1 :])
        new = [cell for cell in below if cell.get("id", "") not in ids and cell not in found]
        found = [submitted[asked], *found, *new]
    pieces = (text(cell).removeprefix(question).strip() for cell in found)
    if prose := [piece for piece in pieces if piece not in ("", text(blank))]:
        answer.source = "\n\n".join(prose)
    if pictures := {k: v for cell in found for k, v in cell.get("attachments", {}).items()}:
        answer.attachments = pictures


def is_same(cell: NotebookNode, answer: NotebookNode) -> bool:
    grade_id = cell.metadata.get("nbgrader", {}).get("grade_id")
    return grade_id == answer.metadata.nbgrader.grade_id or cell.get("id", "") == answer.get("id")
