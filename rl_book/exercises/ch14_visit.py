"""The check of chapter 14's repair, `visit`."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from rl_book.exercises.ch03 import numbers
from rl_book.exercises.comparing import same
from rl_book.exercises.judging import Case, Exercise, Function, NotYet, require_unchanged, slips
from rl_book.parts.ch14 import EpisodicMemory, nearest_distances, visit


class Doubling:
    def __call__(self, observations: Tensor) -> Tensor:
        return 2 * observations

    def __repr__(self) -> str:
        return "twice the observation"


def cases(rng: np.random.Generator) -> Iterator[Case]:
    def case(rows: Tensor, counts: list[int], observations: Tensor, k: int) -> Case:
        memory = {"memory.rows": rows, "memory.counts": torch.tensor(counts)}
        return memory | {"observations": observations, "embed": Doubling(), "k": k}

    rows = torch.tensor([[[1.0], [5.0], [9.0]]])
    for count, seen in [(1, 2.0), (2, 2.0), (2, 5.0), (4, 2.0)]:
        yield case(rows, [count], torch.tensor([[seen]]), k=2)
    yield case(rows.repeat(2, 1, 1), [1, 2], torch.tensor([[2.0], [4.0]]), k=3)
    yield case(numbers(rng, 3, 6, 2), [2, 5, 9], numbers(rng, 3, 2), k=4)


def observe(function: Function, case: Case) -> Case:
    rows, counts, observations, embed, k = case.values()
    memory, given = EpisodicMemory(0, 0), observations.clone()
    memory.rows, memory.counts = rows.clone(), counts.clone()
    distances = function(memory, given, embed, k)
    require_unchanged({"observations": observations}, {"observations": given})
    if not (isinstance(distances, Tensor) and distances.ndim == 2 and len(distances) == len(rows)):
        raise NotYet("Return the distances: a tensor with one row for each actor.")
    # Later cells care neither for the order, nor for how many infinite columns there are.
    padded = torch.cat([distances, torch.full((len(rows), k), torch.inf)], dim=1).sort().values
    if padded[:, k:].isfinite().any():
        raise NotYet(f"With k = {k}, an actor should have {k} finite distances at most.")
    return {
        "distances": padded[:, :k],
        "counts afterwards": memory.counts,
        "rows afterwards": memory.rows,
    }


def visit_with(slip: str, memory: EpisodicMemory, seen: Tensor, embed: Function, k: int) -> Tensor:
    if adds_first := slip in ("planted", "dropped", "one short", "own row", "no zeros", "twice"):
        memory.add(seen)
    rows = memory.rows if slip in ("raw", "raw rows") else embed(memory.rows)
    counts = {
        "own row": memory.counts - 1,
        "one fewer": memory.counts - 1,
        "shortest": memory.counts.min().expand_as(memory.counts),
    }.get(slip, memory.counts)
    now = seen if slip == "raw" else embed(seen)
    distances = nearest_distances(now, rows, counts, k + (slip == "dropped"))
    if slip == "twice" or not (adds_first or slip == "forgotten"):
        memory.add(now if slip == "embedded" else seen)
    return {
        "dropped": distances[:, 1:],
        "one short": distances[:, 1:],
        "no zeros": distances.masked_fill(distances == 0, torch.inf),
    }.get(slip, distances)


def drops_itself(case: Case, result: Case) -> bool:
    """One may also remember first, and skip the nearest. A full ring then loses a row sooner."""
    return same(result, observe(partial(visit_with, "dropped"), case), VISIT.tolerance)


VISIT: Exercise = Exercise(
    visit,
    cases,
    hints=(
        "A reward of 1 means one neighbour at a distance of 0. Who is that, on a first visit?",
        "The docstring says *earlier* ones. What is in the memory when the distances are measured?",
        "Measure first, and remember afterwards.",
    ),
    mistakes=slips(
        visit_with,
        {
            "forgotten": ("the observation is never remembered", "What would a return visit earn?"),
            "twice": (
                "the observation is remembered both before and after",
                "How many rows should one step fill?",
            ),
            "one short": (
                "you drop the nearest of k, which leaves k − 1",
                "How many earlier neighbours were asked for?",
            ),
            "own row": (
                "you hide the last filled row, which in a full ring is not the newest",
                "Where does `add` write, once the count has passed the capacity?",
            ),
            "one fewer": ("the last filled row is left out", "Is the new observation in it yet?"),
            "no zeros": (
                "every distance of 0 is thrown away",
                "How far is a return visit from the first one?",
            ),
            "shortest": ("every actor is held to the shortest memory", "Do episodes end together?"),
            "raw": ("nothing is embedded", "In what space are the distances measured?"),
            "raw rows": ("the memory's rows are not embedded", "What does the memory store?"),
            "embedded": ("the embedding is remembered", "What does the memory store, and why?"),
        },
    ),
    observe=observe,
    also_right=drops_itself,
    planted=partial(visit_with, "planted"),
)
