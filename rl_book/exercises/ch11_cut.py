"""The check of chapter 11's repair, `cut`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_book.exercises.judging import Case, Exercise, Function, NotYet, call, show, slips
from rl_book.parts.ch11 import Sequence, Step, cut, stack


def cases(rng: np.random.Generator) -> Iterator[Case]:
    names = "len(steps)", "first", "burn_in", "length"
    for sizes in [
        (6, 3, 2, 2),
        (5, 2, 2, 2),
        (3, 0, 2, 2),
        (4, 1, 2, 2),
        (5, 2, 1, 4),
        (9, 3, 2, 3),
    ]:
        yield dict(zip(names, sizes, strict=True))
    for _ in range(3):
        first, burn_in, length, left = rng.integers([0, 1, 1, 2], [12, 5, 6, 8]).tolist()
        yield dict(zip(names, (max(first + left, burn_in), first, burn_in, length), strict=True))


def observe(function: Function, case: Case) -> Case:
    """Cut an episode whose steps and states hold their own numbers, and see which come out."""
    count, first, burn_in, length = case.values()
    steps = [Step(np.zeros(2, np.float32))] + [
        Step(np.full(2, t, np.float32), t % 3, t / 2, t == count - 1) for t in range(1, count)
    ]
    states = [torch.full((3,), float(t)) for t in range(count)]
    sizes = {"first": first, "burn_in": burn_in, "length": length}
    sequence = call(function, {"steps": steps, "states": states} | sizes)
    if getattr(sequence, "_fields", None) != Sequence._fields:
        raise NotYet("Return a `Sequence`.")
    for name in ("mask", "truncated", "has_burn_in"):
        flags = getattr(sequence, name)
        if not (isinstance(flags, Tensor) and flags.dtype == torch.bool):
            raise NotYet(f"`{name}` should be a tensor of bools, for `batched` to stack.")
    lead = rows_in(sequence, "burn_in", steps)
    return {
        "has_burn_in": show(sequence.has_burn_in),
        "burn_in": f"rows {lead}" if first >= burn_in else f"{len(lead)} rows of padding",
        "steps": f"rows {rows_in(sequence, 'steps', steps)}",
        "mask": show(sequence.mask),
        "truncated": show(sequence.truncated),
        "state": name_of(sequence.state, states),
    }


def rows_in(sequence: Any, name: str, steps: list[Step]) -> list[int]:
    part = getattr(sequence, name)
    if getattr(part, "_fields", None) == Step._fields and all(map(torch.is_tensor, part)):
        rows = part.observation[..., 0].flatten().long().tolist()
        if rows and all(map(torch.equal, part, stack([steps[t % len(steps)] for t in rows]))):
            return rows
    raise NotYet(f"`{name}` should be what `stack` makes of a list of the episode's steps.")


def name_of(state: Any, states: list[Tensor]) -> str:
    if not isinstance(state, Tensor):
        raise NotYet("`state` should be a tensor: one of `states`.")
    return next((f"states[{t}]" for t, each in enumerate(states) if each.equal(state)), show(state))


def cut_with(slip: str, steps: list[Step], states: list[Tensor], *sizes: int) -> Sequence:
    first, burn_in, _ = sizes
    has = {"never": False, "strict": first > burn_in}.get(slip, first >= burn_in)
    start = first - burn_in if has else first
    at = {
        "planted": first,
        "always": first - burn_in,
        "clamped": max(first - burn_in, 0),
        "after": start + 1,
        "after burn-in's": start + has,
        "before": start - has,
        "previous": max(first - 1, 0),
        "inverted": first if has else first - burn_in,
        "blank": 0,
        "latest": -1,
    }.get(slip, start)
    return cut(steps, states, *sizes)._replace(state=states[at], has_burn_in=torch.tensor(has))


WITHOUT = "Which step does the network read first, when there is no burn-in?"
AFTER = (
    "the stored state is the one from after the first step that is read",
    "Is `states[t]` from before `steps[t]` was read, or after?",
)
CUT = Exercise(
    cut,
    cases,
    hints=(
        "The right steps are in the right places. What else do the replayed values depend on?",
        "Which step does `unroll` read first? Which state did the actor have when it read that?",
        "The stored state belongs before the burn-in, if there is one. Otherwise it belongs "
        "before the first trained step.",
    ),
    mistakes=slips(
        cut_with,
        {
            "always": ("the state goes back by a burn-in even where there is none", WITHOUT),
            "clamped": ("a sequence with no burn-in gets the episode's first state", WITHOUT),
            "after": AFTER,
            "after burn-in's": AFTER,
            "before": (
                "the stored state is one step too early",
                "What is the burn-in's first row?",
            ),
            "previous": ("the state goes back by one step only", "How long is the burn-in?"),
            "inverted": ("the two cases are the wrong way round", WITHOUT),
            "blank": ("every sequence starts from the blank state", "Which agent did that?"),
            "latest": ("the stored state is the actor's latest", "When does the replay begin?"),
            "never": (
                "the burn-in is switched off",
                "That hides the symptom. What is then to refresh a stale state?",
            ),
            "strict": (
                "a burn-in that only just fits is left out",
                "How many steps come before step `first`?",
            ),
        },
    ),
    observe=observe,
    planted=partial(cut_with, "planted"),
)
