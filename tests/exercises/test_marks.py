"""What earns marks in the chapters that build one agent out of the reader's earlier answers."""

import ast
from importlib import import_module

import nbformat
import pytest

from rl_book import exercises
from rl_book.exercises.checker import StandIn
from rl_book.exercises.grading import mark
from rl_book.exercises.handouts import book
from rl_book.exercises.judging import NotYet
from tests.exercises.reading import namespace_for, run

SET = {
    f"{chapter}.{exercise.name}": (chapter, exercise)
    for chapter in (11, 14, 15)
    for exercise in exercises.exercises_of(chapter)
    if hasattr(import_module(f"rl_book.parts.ch{chapter}"), exercise.name)
}
each_exercise = pytest.mark.parametrize(("chapter", "exercise"), SET.values(), ids=SET)


@each_exercise
def test_the_chapters_solution_earns_marks_with_or_without_stand_ins(chapter, exercise):
    cells = nbformat.read(book()[chapter], as_version=4).cells
    at = [cell.metadata.get("nbgrader", {}).get("grade_id") for cell in cells].index(exercise.name)
    solution = ast.parse(cells[at].source).body
    names = run(solution, namespace_for(solution, cells[:at]))
    answer, chapters_own = names[exercise.name], exercises.exercises_of(chapter)
    mark(exercise, answer, seed=3)
    if used := [each for each in chapters_own if each.name in names and each is not exercise]:
        names |= {each.name: StandIn(each.solution, set()) for each in used}
        mark(exercise, answer, seed=5)


@each_exercise
def test_a_call_of_the_parts_function_earns_none(chapter, exercise):
    borrowed = getattr(import_module(f"rl_book.parts.ch{chapter}"), exercise.name)
    with pytest.raises(NotYet, match="the package's own"):
        mark(exercise, lambda *arguments: borrowed(*arguments), seed=3)
