"""The check of chapter 10's repair, `learn_to_stop`."""

from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from rl_book.agents.option_critic import choice_values
from rl_book.exercises.ch03 import numbers
from rl_book.exercises.judging import Case, Exercise, Function, slips


def stop_with(slip: str, tables: Any, step: Any, settings: Any) -> None:
    def state(*left_in: str) -> Any:
        return step.before if slip in ("planted", *left_in) else step.after

    entries = state("old entry", "old option"), step.option
    q = tables.q[state("old values", "old option"), step.option]
    values = choice_values(tables.q[state("old values", "old choice")], settings.epsilon)
    chances = tables.stop_logits[entries].sigmoid()
    slopes = chances * (1 - chances) * ~step.terminated * (q - values + settings.cost)
    tables.stop_logits[entries] -= settings.stop_rate * (-slopes if slip == "uphill" else slopes)


def learn_to_stop(tables: Any, step: Any, settings: Any) -> None:
    """Move the stop chances down the termination loss, in place."""
    stop_with("", tables, step, settings)


def cases(rng: np.random.Generator) -> Iterator[Case]:
    def case(q: Any, stop_logits: Any, *step: list[Any]) -> Case:
        names = "step.before", "step.option", "step.after", "step.terminated"
        fields = dict(zip(names, map(torch.tensor, step), strict=True))
        settings = {"settings.epsilon": 0.25, "settings.cost": 0.5, "settings.stop_rate": 2.0}
        return {"tables.q": q, "tables.stop_logits": stop_logits} | fields | settings

    q = torch.tensor([[4.0, 0.0], [1.0, 3.0]])
    for terminated in (False, True):
        yield case(q, torch.zeros(2, 2), [0], [0], [1], [terminated])
    tables = numbers(rng, 4, 3), numbers(rng, 4, 3) / 10
    yield case(*tables, [0, 1, 3], [2, 0, 1], [1, 2, 0], [False, False, True])


def observe(function: Function, case: Case) -> Case:
    arguments = {name: SimpleNamespace() for name in ("tables", "step", "settings")}
    for key, value in case.items():
        name, field = key.split(".")
        setattr(arguments[name], field, value.clone() if torch.is_tensor(value) else value)
    function(*arguments.values())
    tables = arguments["tables"]
    return {"stop logits afterwards": tables.stop_logits.detach(), "q afterwards": tables.q}


WHERE = "In which state is the coin tossed, and what is at stake there?"
LEARN_TO_STOP = Exercise(
    learn_to_stop,
    cases,
    hints=(
        "Which entry of the table moved in the test above, and which should have?",
        "Look at Diagram 10.2. Where is the coin tossed?",
        "The stop chance, the option's value and the fresh choice all belong to `step.after`.",
    ),
    mistakes=slips(
        stop_with,
        {
            "old choice": ("the fresh choice is still that of the state that was left", WHERE),
            "old option": ("only the fresh choice has moved to the new state", WHERE),
            "old entry": ("the values are right, and the old state's β is trained", WHERE),
            "old values": ("the right β is trained, on the old state's values", WHERE),
            "uphill": ("the step goes uphill", "Is a loss to be raised, or lowered?"),
        },
    ),
    observe=observe,
    planted=partial(stop_with, "planted"),
)
