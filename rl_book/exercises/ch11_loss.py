"""The check of chapter 11's whole loss."""

from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_book.exercises import sequence_losses as shared
from rl_book.exercises.ch03 import numbers
from rl_book.exercises.ch11_mistakes import TARGET_SLIPS, rescaled_with
from rl_book.exercises.judging import Case, Exercise, slips
from rl_book.parts.ch11 import Sequence, Step, pick, r2d2_loss, rescaled_targets


def read(case: Case) -> tuple[Tensor, Tensor, Any, Any]:
    settings = SimpleNamespace(gamma=case["gamma"], n_step=case["n_step"])
    return case["online Q"], case["target Q"], Step, settings


def cases(rng: np.random.Generator) -> Iterator[Case]:
    two: Case = {
        "online Q": [[5.0, 3.0], [2.0, 1.0], [0.0, 4.0]],
        "target Q": [[0.0, 7.0], [1.0, 2.0], [6.0, 3.0]],
        "steps.action": [0, 1, 0],
        "steps.reward": [0.0, 2.0, 6.0],
    }
    one = {name: rows[:2] for name, rows in two.items()}
    case = partial(shared.one_sequence, gamma=0.5, n_step=2)
    yield case(one)
    yield case(one | {"steps.terminated": [False, True]})
    yield case(one, weights=torch.tensor([0.5]))
    yield case(two)
    yield case(two | {"mask": [True, False]})
    yield shared.beside_its_first_step(two, **case.keywords)
    yield case(one, **shared.stored(4.0, 1.0))
    online, target = numbers(rng, 2, 5, 5, 3) / 20
    settings = {"gamma": 0.9, "n_step": 3}
    yield {"online Q": online, "target Q": target} | shared.random_batch(rng) | settings


def loss_with(slip: str, online: Any, target: Any, batch: Sequence, *rest: Any) -> Any:
    (weights, settings), steps = rest, batch.steps
    q, q_target = shared.replayed_with(slip, online, target, batch)
    rows = partial(shared.rows_of, slip)
    # The package's returns, on which `rescaled_with` is built, never carry a gradient.
    targets = (rescaled_targets if slip == "leak" else partial(rescaled_with, slip))(
        rows("reward", steps.reward),
        q[:-1] if slip in ("early successors", "early selection") else q[1:],
        q_target[:-1] if slip in ("early successors", "early evaluation") else q_target[1:],
        rows("termination", steps.terminated),
        batch.truncated & (slip != "no truncation"),
        settings.gamma,
        settings.n_step,
    )
    taken = pick(q[1:] if slip == "late values" else q[:-1], rows("action", steps.action))
    taken = q[:-1].amax(dim=2) if slip == "best action" else taken
    errors = targets - taken
    return shared.reduced_with(slip, errors**2, errors, weights, batch.mask)


SUCCESSORS = "Which T of the T + 1 rows are the successors?"
R2D2_LOSS = Exercise(
    r2d2_loss,
    cases,
    hints=(
        "`unroll` each network. `rescaled_targets` wants the successors' values, rows `[1:]`.",
        "Take rows `[1:]` of `batch.steps`' rewards, terminations and actions. The predictions are "
        "`pick(q[:-1], actions)`.",
        "Form the targets under `torch.no_grad()`. Indexing a [T, B] tensor with `batch.mask` "
        "keeps the real steps, whose mean is the loss. Detach only the errors that you return.",
    ),
    mistakes=slips(
        loss_with,
        shared.LOSS_SLIPS
        | {slip: TARGET_SLIPS[slip] for slip in ("target", "roles", "flags", "one")}
        | {
            "early termination": (
                "the terminations are taken from one row too early",
                shared.SHIFT,
            ),
            "early successors": ("each step bootstraps from its own row", SUCCESSORS),
            "early selection": ("the next action is selected in the step's own row", SUCCESSORS),
            "early evaluation": ("the next action is evaluated in the step's own row", SUCCESSORS),
            "no truncation": (
                "a return runs on into the padding",
                "Which field of the batch marks a sequence's last real step?",
            ),
            "neither": ("the targets are not rescaled", "In what units do the networks answer?"),
            "leak": (
                "a gradient flows through the targets",
                "Should the prediction move to the target, or the target to the prediction?",
            ),
        },
    ),
    observe=partial(shared.observe_loss, read),
    rehearse=partial(shared.first_priorities, read),
)
