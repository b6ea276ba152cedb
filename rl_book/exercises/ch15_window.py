"""The check of chapter 15's repair, `window_of`."""

from collections import deque
from collections.abc import Iterator
from functools import partial

import numpy as np

from rl_book.exercises.judging import IN_FULL, Case, Exercise, Function, NotYet, call, show, slips
from rl_book.parts.ch15 import Result, window_of


def cases(rng: np.random.Generator) -> Iterator[Case]:
    results = [(0, 9.0), (1, 1.0), (1, 5.0), (1, 2.0), (1, 4.0), (1, 3.0)]
    for played, size in [(3, 2), (6, 2), (3, 4), (0, 4)]:
        yield {"results": results[:played], "size": size, "count": 2}
    for size in (5, int(rng.integers(6, 10))):
        arms, returns = rng.integers(3, size=12).tolist(), (rng.integers(5, size=12) / 2).tolist()
        yield {"results": list(zip(arms, returns, strict=True)), "size": size, "count": 3}


def observe(function: Function, case: Case) -> Case:
    window = call(function, case)
    if not isinstance(window, list | tuple | deque) or not all(
        isinstance(each, tuple | list) and len(each) == 2 for each in window
    ):
        raise NotYet("Return a list of (arm, return) pairs.")
    return {"window, sorted": show(sorted(map(tuple, window)), IN_FULL)}


def latest_of_each(results: list[Result], share: int) -> list[Result]:
    kept: list[Result] = []
    for result in reversed(results):
        if sum(arm == result[0] for arm, _ in kept) < share:
            kept.append(result)
    return kept[::-1]


def window_with(slip: str, results: list[Result], size: int, count: int) -> list[Result]:
    return {
        "planted": latest_of_each(results, size // count),
        "each arm": latest_of_each(results, size),
        "capped": latest_of_each(results[-size:], size // count),
        "everything": results,
        "oldest": results[:size],
        "dropped": results[size:],
        "share": results[-(size // count) :],
        "one more": results[-size - 1 :],
        "one fewer": results[1 - size :],
        "negative": results[len(results) - size :],
        "best": sorted(results, key=lambda result: result[1])[-size:],
    }[slip]


WINDOW_OF = Exercise(
    window_of,
    cases,
    hints=(
        "When does a bandit go back to an arm that once did badly? Can that happen here?",
        "An arm's old episodes leave this window only when that same arm is played again.",
        "Keep the latest `size` episodes, whichever arms played them. `count` is not needed.",
    ),
    mistakes=slips(
        window_with,
        {
            "each arm": (
                "each arm still has a window of its own, only longer",
                "When is an arm that is no longer played forgotten?",
            ),
            "capped": (
                "an arm is still held to an equal share of the window",
                "What should the counts be, if one arm played every recent episode?",
            ),
            "everything": ("nothing is ever forgotten", "How many episodes fit in the window?"),
            "oldest": ("you keep the oldest episodes", "At which end are new results added?"),
            "dropped": (
                "you drop `size` episodes, and keep the rest",
                "Which end is counted from?",
            ),
            "share": ("the whole window has one arm's share", "How many episodes fit in it?"),
            "one more": ("the window is one episode too long", "How many episodes fit in it?"),
            "one fewer": ("the window is one episode too short", "How many episodes fit in it?"),
            "negative": (
                "a window that is not yet full loses episodes",
                "Where does a slice start, if its first index is below 0?",
            ),
            "best": ("you keep the best episodes", "Would an arm that has got worse be found out?"),
        },
    ),
    observe=observe,
    planted=partial(window_with, "planted"),
)
