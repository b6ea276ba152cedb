"""The check of chapter 15's whole loss."""

from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_book.exercises import sequence_losses as shared
from rl_book.exercises.ch03 import numbers
from rl_book.exercises.judging import Case, Exercise, slips
from rl_book.parts.ch11 import Sequence, pick
from rl_book.parts.ch14 import Step, family, retrace_targets
from rl_book.parts.ch15 import agent57_loss, mixed_q

TABLES = "online Q_e", "online Q_i", "target Q_e", "target Q_i"


def read(case: Case) -> tuple[Tensor, Tensor, Any, Any]:
    online, target = torch.stack([case[name] for name in TABLES], dim=2).chunk(2, dim=2)
    # As in the chapter, these are NumPy's numbers, of which PyTorch makes a tensor of doubles.
    betas, gammas = (tuple(np.array(case[name])) for name in ("betas", "gammas"))
    return (
        online,
        target,
        Step,
        SimpleNamespace(betas=betas, gammas=gammas, gamma=case["gammas"][0]),
    )


def cases(rng: np.random.Generator) -> Iterator[Case]:
    # In row 1, Q_e, Q_i and their mixture each prefer an action of their own. In row 2, the
    # mixture prefers action 0 only if it is formed with β, and in the units of the reward.
    two: Case = {
        "online Q_e": [[1.0, 5.0, 6.0], [3.0, 2.8, 0.0], [4.0, 3.0, 0.0]],
        "online Q_i": [[0.0, 2.0, 3.0], [0.0, 2.0, 3.0], [0.0, 3.0, 5.5]],
        "target Q_e": [[0.0, 1.0, 2.0], [5.0, 1.0, 3.0], [2.0, 6.0, 4.0]],
        "target Q_i": [[2.0, 1.0, 0.0], [4.0, 2.0, 0.0], [5.0, 1.0, 3.0]],
        "steps.action": [0, 1, 1],
        "steps.reward": [0.0, 2.0, 6.0],
        "steps.intrinsic": [1.0, 8.0, 4.0],
        "steps.probability": [1.0, 0.5, 0.5],
    }
    one = {name: rows[:2] for name, rows in two.items() if name != "steps.probability"}
    case = partial(shared.one_sequence, arms=torch.tensor([1]), betas=(0.0, 0.5), gammas=(0.9, 0.5))
    yield case(one)
    yield case(one | {"steps.terminated": [False, True]})
    yield case(one, weights=torch.tensor([0.5]))
    yield case(two)
    yield case(two | {"mask": [True, False]})
    yield shared.beside_its_first_step(two, **case.keywords)
    yield case(one, **shared.stored(4.0, 1.0))
    yield (
        dict(zip(TABLES, numbers(rng, 4, 5, 5, 3) / 40, strict=True))
        | shared.random_batch(rng)
        | {
            "steps.intrinsic": numbers(rng, 5, 5).abs() / 4,
            "steps.probability": torch.tensor(rng.integers(1, 10, (5, 5)) / 10).float(),
            "arms": torch.tensor([2, 0, 1, 2, 1]),
            "betas": (0.0, 0.3, 0.8),
            "gammas": (0.95, 0.8, 0.6),
        }
    )


def targets_with(slip: str, batch: Sequence, beta: Tensor, gamma: Tensor, *values: Any) -> Any:
    q, q_target = values
    extrinsic = shared.rows_of(slip, "reward", batch.steps.reward)
    intrinsic = shared.rows_of(slip, "reward", batch.steps.intrinsic)
    rewards = {
        "mixed reward": (extrinsic + beta * intrinsic, intrinsic),
        "scaled reward": (extrinsic, beta * intrinsic),
        "swapped rewards": (intrinsic, extrinsic),
        "one reward": (extrinsic, extrinsic),
    }.get(slip, (extrinsic, intrinsic))
    mix = partial(mixed_q, scales=beta[:, None])
    q_policy = {
        "target selects": mix(*q_target),
        "extrinsic selects": q[0],
        "no β": mixed_q(q[0], q[1], beta[:, None] ** 0),
        "added": q[0] + beta[:, None] * q[1],
    }.get(slip, mix(*q))
    policies = q if slip == "selfish" else (q_policy, q_policy)
    return list(map(partial(retrace_targets, batch, gamma), rewards, policies, q_target))


def loss_with(slip: str, online: Any, target: Any, batch: Sequence, *rest: Any) -> Any:
    weights, settings = rest
    beta, gamma = family(batch, settings)
    gamma = torch.full_like(gamma, settings.gamma) if slip == "one γ" else gamma
    q, q_target = (each.unbind(2) for each in shared.replayed_with(slip, online, target, batch))
    targets = targets_with(slip, batch, beta, gamma, q, q_target)
    actions = shared.rows_of(slip, "action", batch.steps.action)
    taken = [pick(own[1:] if slip == "late values" else own[:-1], actions) for own in q]
    taken = [own[:-1].amax(dim=2) for own in q] if slip == "best action" else taken
    extrinsic, intrinsic = targets[0] - taken[0], targets[1] - taken[1]
    mixed = mixed_q(targets[0], targets[1], beta) - mixed_q(taken[0], taken[1], beta)
    squares = {
        "extrinsic loss": extrinsic**2,
        "intrinsic loss": intrinsic**2,
        "scaled loss": extrinsic**2 + beta * intrinsic**2,
        "mean loss": (extrinsic**2 + intrinsic**2) / 2,
        "squared sum": (extrinsic + intrinsic) ** 2,
        "mixed loss": mixed**2,
    }.get(slip, extrinsic**2 + intrinsic**2)
    errors = {
        "extrinsic errors": extrinsic,
        "added errors": extrinsic + intrinsic,
        "scaled errors": extrinsic + beta * intrinsic,
        "mixed errors": mixed_q(extrinsic, intrinsic, beta),
    }.get(slip, mixed)
    return shared.reduced_with(slip, squares, errors, weights, batch.mask)


MIXTURE = "What is the mixture of the targets, and what is that of the predictions?"
AGENT57_LOSS = Exercise(
    agent57_loss,
    cases,
    hints=(
        "Start from `ngu_loss`. `unroll(...).unbind(2)` gives the pair Q_e, Q_i, and `family` "
        "gives each sequence's β and γ.",
        "`split_targets` needs two functions: `retrace_targets` with the batch and γ filled in, "
        "and `mixed_q` with `beta[:, None]`. Each network gets its own reward, unscaled.",
        "The loss adds the two squared errors at each step. The TD error is `mixed_q` of the two "
        "targets less `mixed_q` of the two predictions, and there β needs no new axis.",
    ),
    mistakes=slips(
        loss_with,
        {
            "mixed reward": (
                "the extrinsic network learns from the mixed reward",
                "How often is the bonus then paid?",
            ),
            "scaled reward": (
                "β is applied to the intrinsic reward too",
                "The mixture multiplies Q_i by β. How often is the bonus then scaled?",
            ),
            "swapped rewards": ("the two rewards are swapped", "Which comes first in every pair?"),
            "one reward": (
                "both networks learn from the extrinsic reward",
                "Who learns the bonus?",
            ),
            "selfish": ("each network is greedy on its own values", "Can an agent follow both?"),
            "target selects": (
                "the policy is greedy on the target networks",
                "In double Q-learning, who selects?",
            ),
            "extrinsic selects": (
                "the policy is greedy on Q_e alone",
                "What does a curious arm act on?",
            ),
            "no β": ("the policy's mixture has no β", "What would tell one arm from another?"),
            "added": ("the policy adds rescaled values", "Is h(a) + h(b) equal to h(a + b)?"),
            "one γ": ("every arm gets the same γ", "What does `family` return?"),
            "extrinsic loss": ("only the extrinsic network has a loss", "How is Q_i to learn?"),
            "intrinsic loss": ("only the intrinsic network has a loss", "How is Q_e to learn?"),
            "scaled loss": (
                "the intrinsic network's loss is scaled by β",
                "Why was Q_i given a network of its own?",
            ),
            "mean loss": ("the two losses are averaged", "What does the docstring ask for?"),
            "squared sum": (
                "the two errors are added before they are squared",
                "Should one network's error make up for the other's?",
            ),
            "mixed loss": (
                "the loss is that of the mixture",
                "What would then make each network learn its own reward?",
            ),
            "extrinsic errors": ("the TD errors are the extrinsic network's alone", MIXTURE),
            "added errors": ("the two networks' TD errors are added", MIXTURE),
            "scaled errors": ("the TD errors are mixed in rescaled units", MIXTURE),
            "mixed errors": ("you subtract first, and then mix the two errors", MIXTURE),
        }
        | shared.LOSS_SLIPS,
    ),
    observe=partial(shared.observe_loss, read),
    rehearse=partial(shared.first_priorities, read),
)
