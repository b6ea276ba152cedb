"""Chapter 15: two kinds of value under one policy, and a bandit that forgets."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_book.agents.ngu_formulas import Pair, mixed_q, split_targets
from rl_book.blocks.bandit import arm_means, best_arm, ucb_scores
from rl_book.blocks.networks import pick
from rl_book.blocks.returns import rescale, unrescale
from rl_book.exercises.ch03 import numbers
from rl_book.exercises.judging import Case, Exercise, Function, Mistake, call_for_several, slips


def value_cases(rng: np.random.Generator) -> Iterator[Case]:
    names = ("extrinsic", "intrinsic", "scales")
    yield dict(zip(names, map(torch.tensor, ([1.0, 0.0], [0.0, 2.0], [0.5])), strict=True))
    yield dict(zip(names, [*numbers(rng, 2, 2, 3), torch.tensor([[0.0], [0.3]])], strict=True))


class OneStep:
    def __call__(self, rewards: Tensor, chooser: Tensor, prices: Tensor) -> Tensor:
        return rewards + pick(prices[1:], chooser[1:].argmax(dim=2))

    def __repr__(self) -> str:
        return "the reward, plus the price of the next action that the chooser likes best"


class Sum:
    def __call__(self, extrinsic: Tensor, intrinsic: Tensor) -> Tensor:
        return extrinsic + 0.51 * intrinsic

    def __repr__(self) -> str:
        return "the extrinsic value plus 0.51 times the intrinsic"


def pair_cases(rng: np.random.Generator) -> Iterator[Case]:
    def case(rewards: Tensor, q_online: Tensor, q_target: Tensor) -> Case:
        pairs = {"rewards": rewards, "q_online": q_online, "q_target": q_target}
        return {"targets_of": OneStep(), "mix": Sum()} | {k: tuple(v) for k, v in pairs.items()}

    successors = torch.tensor([[[3.0, 2, 0], [0, 3, 4]], [[9, 6, 3], [30, 20, 10]]])
    q_online, q_target = torch.stack([0 * successors, successors], dim=2)[:, :, :, None]
    yield case(torch.tensor([[[1.0]], [[4.0]]]), q_online, q_target)
    yield case(numbers(rng, 2, 2, 2), numbers(rng, 2, 3, 2, 3), numbers(rng, 2, 3, 2, 3))


def split_with(slip: str, targets_of: Function, mix: Function, *pairs: Pair) -> Any:
    rewards, q_online, q_target = pairs
    if slip == "selfish":
        return tuple(map(targets_of, *pairs))
    if slip == "mixed":
        rewards = (mix(*rewards), rewards[1])
    q_online, q_target = {"online": (q_online,) * 2, "target": (q_target,) * 2}.get(slip, pairs[1:])
    return split_targets(targets_of, mix, rewards, q_online, q_target)


def window_cases(rng: np.random.Generator) -> Iterator[Case]:
    for arms, returns, count in [([0, 0, 1], [1, 0, 0.4], 2), ([0, 0], [1, 2], 2)]:
        yield {"arms": np.array(arms), "returns": np.array(returns, float), "count": count}
    yield {"arms": rng.integers(4, size=9), "returns": rng.integers(-5, 5, 9) / 2, "count": 5}


def scores_with(slip: str, arms: np.ndarray, returns: np.ndarray, count: int) -> np.ndarray:
    means, pulls = arm_means(arms, returns, count)
    bonuses = pulls.clip(min=1) ** (-1.0 if slip == "no root" else -0.5)
    scores = means * (pulls if slip == "total" else 1) + bonuses
    return np.where((pulls > 0) | (slip == "absent"), scores, np.inf)


def pool_cases(rng: np.random.Generator) -> Iterator[Case]:
    for arms, returns in [
        ([[0, 0], [0, 1]], [[2, 2], [2, 3]]),
        ([[-1, 1], [1, 0]], [[0, -1], [-2, -5]]),
        ([[0, 0], [0, 1]], [[2, 2], [2, 1.9]]),
        ([[-1, 2], [1, 0]], [[0, 3], [2, 1]]),
        ([[0, 0], [1, 1]], [[1, 1], [2, 2]]),
        ([[1, 2]], [[1, 1]]),
        ([[-1, -1]], [[0, 0]]),
    ]:
        yield {"arms": np.array(arms), "returns": np.array(returns, float), "count": 3}
    yield {"arms": rng.integers(-1, 4, (3, 5)), "returns": rng.random((3, 5)).round(2), "count": 4}


def best_with(slip: str, arms: np.ndarray, returns: np.ndarray, count: int) -> int:
    means, pulls = arm_means(arms.ravel(), returns.ravel(), count)
    scores = {"total": means * pulls, "bonus": means + pulls.clip(min=1) ** -0.5}.get(slip, means)
    return int(np.where((pulls > 0) | (slip == "absent"), scores, -np.inf).argmax())


EXERCISES = (
    Exercise(
        mixed_q,
        value_cases,
        hints=("Both inputs are rescaled, and so is the result.", "Add between h⁻¹ and h."),
        mistakes=(
            Mistake(
                "the rescaled values are added",
                "Is h(a) + h(b) equal to h(a + b)?",
                lambda extrinsic, intrinsic, scales: extrinsic + scales * intrinsic,
            ),
            Mistake(
                "the result is not rescaled",
                "What units does the rest of the agent expect?",
                lambda *case: unrescale(mixed_q(*case)),
            ),
            Mistake(
                "β multiplies a rescaled value",
                "Is h⁻¹(βx) equal to β h⁻¹(x)?",
                lambda e, i, scales: rescale(unrescale(e) + unrescale(scales * i)),
            ),
        ),
    ),
    Exercise(
        split_targets,
        pair_cases,
        hints=(
            "There is one chooser, and there are two calls of `targets_of`.",
            "The chooser is the mixture of the online values.",
        ),
        mistakes=slips(
            split_with,
            {
                "selfish": ("each network follows its own best action", "Can an agent take both?"),
                "target": ("the target networks choose", "In double Q-learning, who chooses?"),
                "online": ("the online networks give the prices", "What is a target network for?"),
                "mixed": ("Q_e learns from the mixed reward", "How often is the bonus then paid?"),
            },
        ),
        observe=call_for_several("extrinsic targets", "intrinsic targets"),
    ),
    Exercise(
        ucb_scores,
        window_cases,
        hints=(
            "`np.bincount(arms, minlength=count)` counts the pulls. With weights, it adds.",
            "Take care not to divide by 0 for an arm that is not in the window.",
        ),
        mistakes=slips(
            scores_with,
            {
                "total": ("the returns are added, not averaged", "Is a popular arm a good one?"),
                "no root": ("the bonus falls as 1/N", "How does a mean's uncertainty fall?"),
                "absent": ("an absent arm gets a finite score", "Will it ever be tried again?"),
            },
        ),
    ),
    Exercise(
        best_arm,
        pool_cases,
        hints=(
            "`arms == j` picks arm j's episodes from all the windows at once.",
            "Give an arm without episodes minus infinity. `argmax` takes the first of equals.",
        ),
        mistakes=slips(
            best_with,
            {
                "total": ("the returns are added, not averaged", "Is a popular arm a good one?"),
                "absent": ("an arm that was never played scores 0", "What if returns are below 0?"),
                "bonus": ("the bonus is still added", "Is a test the time to explore?"),
            },
        ),
    ),
)

RETIRED: tuple[Exercise, ...] = ()
EARLIER_EDITIONS = (("mixed_q", "split_targets", "ucb_scores", "best_arm"),)
