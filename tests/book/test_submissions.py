"""Whatever was done to a notebook, grading finds its answers, and runs nothing else of it."""

import copy

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from rl_book.classroom.submissions import rebuilt
from rl_book.exercises.handouts import book, is_answer, make_handout
from tests.book import students
from tests.book.running import each_chapter, read
from tests.book.students import answered, position

EDITORS = [students.saved_by_jupyterlab, students.saved_by_vs_code, students.saved_by_colab]
CHAPTER = read(book()[3])
RELEASE = make_handout(CHAPTER)


def sources(notebook):
    return [cell.source for cell in notebook.cells]


def untrained(notebook):
    cells = notebook.cells
    return [cell.source for cell in cells if "training" not in cell.metadata.get("tags", ())]


@each_chapter
def test_an_editor_costs_no_answer_and_gives_none(path):
    release = make_handout(chapter := read(path))
    for work in (release, answered(release, chapter)):
        for editor in EDITORS:
            graded = rebuilt(release, editor(copy.deepcopy(work)))
            assert sources(graded) == untrained(work), editor.__name__


def test_cells_that_were_moved_changed_or_deleted_are_put_back():
    work = answered(RELEASE, CHAPTER)
    messy = copy.deepcopy(work)
    messy.cells = [cell for cell in messy.cells if not cell.source.startswith("check.")][::-1]
    for cell in messy.cells:
        if cell.cell_type == "code" and not is_answer(cell):
            cell.source += "\nagent = rl.DQN('CartPole-v1').learn(10**9)\ncheck = None"
            cell.metadata = {}
    assert sources(rebuilt(RELEASE, messy)) == untrained(work)


@pytest.mark.parametrize("editor", [copy.deepcopy, students.saved_by_colab])
def test_of_several_attempts_the_one_that_the_check_sees_counts(editor):
    work = copy.deepcopy(RELEASE)
    at = position(work, "def huber")
    attempts = [f"def huber(a, b):\n    return {count}" for count in range(3)]
    work.cells.append(new_code_cell(attempts[2], execution_count=99))
    quoted = f"'''\n{attempts[0]}\n'''"
    work.cells[at + 1 : at + 1] = map(new_code_cell, [*attempts[:2], quoted, "def huber(:"])
    graded = sources(rebuilt(RELEASE, editor(work)))
    assert [source in graded for source in attempts] == [False, True, False]


def test_later_experiments_do_not_change_what_an_answer_sees():
    huber = "def huber(a, b):\n    return F.huber_loss(a, b, delta=KNEE + 0 * SEED)"
    work = answered(RELEASE, CHAPTER, huber=huber)
    guarded = "try:\n    import torch.nn.functional as F\nexcept ImportError:\n    pass"
    work.cells[1:1] = map(new_code_cell, ["KNEE = 2", guarded, "KNEE = 1"])
    work.cells.append(new_code_cell("KNEE = agent.steps\nSEED = None"))
    graded = sources(rebuilt(RELEASE, work))
    assert graded[graded.index(huber) - 1] == f"{guarded}\nKNEE = 1"


def test_helpers_are_brought_in_from_wherever_they_are_and_only_if_needed():
    huber = "def huber(predictions, targets):\n    return bend(predictions - targets)"
    work = answered(RELEASE, CHAPTER, huber=huber)
    work.cells += [
        new_code_cell("%time pass\ndef bend(errors):\n    return KNEE * errors\nbend(slow())"),
        new_code_cell("KNEE = math.e\nerrors = predictions = slow()\nimport math, sys"),
        new_code_cell("def broken(:"),
    ]
    graded = sources(rebuilt(RELEASE, work))
    helpers = "import math, sys\ndef bend(errors):\n    return KNEE * errors\nKNEE = math.e"
    assert graded[graded.index(huber) - 1] == helpers
    assert not any("slow()" in source for source in graded)


def test_a_written_answer_may_follow_the_question_or_go_into_new_cells():
    work = copy.deepcopy(RELEASE)
    work.cells[position(work, "*Write your") - 1].source += " I say:"
    work.cells.insert(position(work, "*Write your") + 1, new_markdown_cell("Because."))
    work.cells.insert(position(work, "Because.") + 1, new_markdown_cell("And so."))
    work.cells[position(work, "And so.")].attachments = pictures = {"a.png": {"image/png": ""}}
    graded = rebuilt(RELEASE, work)
    assert graded.cells[position(graded, "I say:\n\nBecause.\n\nAnd so.")].attachments == pictures
