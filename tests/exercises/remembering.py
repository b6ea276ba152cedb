"""Spares the tests a new run of the solution, and of each mistake, for every wrong answer."""

import dataclasses
import functools

from rl_book.exercises.judging import IN_FULL, show


@functools.cache
def remembering(exercise):
    """The exercise, running each function once on each case. Some train for hundreds of steps."""
    seen = {}

    def observe(function, case):
        key = function, show(list(case.items()), IN_FULL)
        if key not in seen:
            seen[key] = exercise.observe(function, case)
        return seen[key]

    return dataclasses.replace(exercise, observe=observe)
