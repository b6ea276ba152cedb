"""Chapter 14: the episodic reward, its embedding and multiplier, and a family of policies."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_book.agents.ngu_formulas import arm_discounts, transformed_retrace
from rl_book.blocks import episodic
from rl_book.blocks.episodic import (
    episodic_rewards,
    inverse_loss,
    lifelong_multipliers,
    nearest_distances,
)
from rl_book.blocks.networks import pick
from rl_book.blocks.returns import rescale, retrace, unrescale
from rl_book.exercises.ch03 import numbers
from rl_book.exercises.judging import (
    THROUGH,
    Case,
    Exercise,
    Mistake,
    call_with_gradients,
    slips,
)


def memory_cases(rng: np.random.Generator) -> Iterator[Case]:
    names = ("embeddings", "memories", "counts")
    for k, *fields in [
        (2, [[1.0]], [[[4.0], [-1.0], [6.0]]], [3]),
        (2, [[1.0]], [[[4.0], [0.0], [0.0]]], [1]),
        (5, [[1.0, 0.0]], [[[4.0, 4.0], [0.0, 1.0]]], [3]),
    ]:
        yield dict(zip(names, map(torch.tensor, fields), strict=True)) | {"k": k}
    many = numbers(rng, 3, 2), numbers(rng, 3, 5, 2), torch.tensor([2, 5, 4])
    yield dict(zip(names, many, strict=True)) | {"k": 3}


def distance_cases(rng: np.random.Generator) -> Iterator[Case]:
    for row, mean in [
        ([0.0] * 4, 1.0),
        ([2.0, torch.inf], 2.0),
        ([0.0] * 70, 1.0),
        ([0.0] * 10, 1.0),
    ]:
        yield {"distances": torch.tensor([row]), "mean": mean}
    yield {"distances": (numbers(rng, 3, 4).abs() / 20).sort().values, "mean": 4.0}


def kernel_with(slip: str, distances: Tensor, mean: float) -> Tensor:
    gaps = (distances / mean - episodic.CLUSTER * (slip != "no cluster")).clamp(min=0)
    visits = (episodic.KERNEL_EPSILON / (gaps + episodic.KERNEL_EPSILON)).sum(dim=1)
    inside = slip == "inside"
    similarity = (visits + episodic.FLOOR).sqrt() if inside else visits.sqrt() + episodic.FLOOR
    return (slip == "no cut" or similarity <= episodic.MOST_SIMILAR) / similarity


class Differences:
    def __call__(self, pairs: Tensor) -> Tensor:
        before, after = pairs.chunk(2, dim=1)
        return 2 * after - before

    def __repr__(self) -> str:
        return "twice the second half of each row, less the first half"


def pair_cases(rng: np.random.Generator) -> Iterator[Case]:
    names = ("classify", "embeddings", "next_embeddings", "actions")
    fields = map(torch.tensor, ([[1.0, 0.0]], [[0.0, 1.0]], [0]))
    yield dict(zip(names, [Differences(), *fields], strict=True))
    before, after = numbers(rng, 2, 4, 3) / 8
    yield dict(zip(names, [Differences(), before, after, torch.tensor([2, 0, 1, 0])], strict=True))


def error_cases(rng: np.random.Generator) -> Iterator[Case]:
    for error in (3.0, 1.0, 30.0):
        yield {"errors": torch.tensor([error]), "mean": 2.0, "std": 0.5}
    yield {"errors": numbers(rng, 6).abs(), "mean": 1.0, "std": 0.8}


def family_cases(rng: np.random.Generator) -> Iterator[Case]:
    for count in (2, 3, 1, int(rng.integers(4, 9))):
        yield {"count": count, "long": 0.99, "short": 0.75}


def sequence_cases(rng: np.random.Generator) -> Iterator[Case]:
    for steps, copies, ends in [(1, 1, False), (1, 1, True), (2, 1, False), (4, 3, True)]:
        terminated, truncated = torch.zeros(2, steps, copies, dtype=torch.bool)
        terminated[steps // 2, 0], truncated[steps // 2, 1:2] = ends, ends
        actions = torch.arange(steps * copies).view(steps, copies) % 2
        chances, behaviour = torch.tensor(rng.integers(2, 9, (2, steps + 1, copies)) / 10).float()
        yield {
            "rewards": 1 + numbers(rng, steps, copies).abs(),
            "q": 1.25 + numbers(rng, steps + 1, copies, 2).abs() / 2,
            "policy": torch.stack([chances, 1 - chances], dim=2),
            "actions": actions,
            "behaviour": behaviour[1:],
            "terminated": terminated,
            "truncated": truncated,
            "gamma": torch.tensor([0.5, 0.9, 0.8])[:copies],
            "lam": 0.8,
        }


def retrace_with(slip: str, rewards: Tensor, q: Tensor, policy: Tensor, *rest: Any) -> Tensor:
    actions, behaviour, terminated, truncated, gamma, lam = rest
    q = q if slip == "no inverse" else unrescale(q)
    ratios = pick(policy[:-1], actions) / behaviour
    traces = (1 if slip == "no lambda" else lam) * ratios.clamp(max=9 if slip == "no cut" else 1)
    policy = policy.roll(1, dims=0) if slip == "early" else policy
    values = q.amax(dim=2) if slip == "maximum" else (policy * q).sum(dim=2)
    if slip == "through":
        terminated, truncated = terminated & False, terminated | truncated
    taken = pick(q[:-1], actions)
    targets = retrace(rewards, taken, values[1:], traces, terminated, truncated, gamma)
    return targets if slip == "no rescale" else rescale(targets)


EXERCISES = (
    Exercise(
        nearest_distances,
        memory_cases,
        hints=(
            "`embeddings[:, None]` broadcasts against the memories.",
            "Compare `torch.arange(C)` with `counts[:, None]` to find the empty rows.",
            "`topk(..., largest=False)` sorts too, and cannot take more than there are.",
        ),
        mistakes=(
            Mistake(
                "the distances are not squared",
                "What does the kernel expect?",
                lambda *case: nearest_distances(*case).sqrt(),
            ),
            Mistake(
                "empty rows count as neighbours",
                "What is in the rows that this episode has not written?",
                lambda new, old, counts, k: nearest_distances(new, old, counts + 99, k),
            ),
        ),
    ),
    Exercise(
        episodic_rewards,
        distance_cases,
        hints=(
            "Divide by the mean, subtract ξ, and clamp at 0.",
            "An infinite distance needs no special care: its kernel is 0.",
            "The 0.001 is added after the root is taken.",
        ),
        mistakes=(
            Mistake(
                "the distances are not divided by their mean",
                "Should the reward change if every embedding is doubled?",
                lambda distances, mean: episodic_rewards(distances, 1.0),
            ),
            *slips(
                kernel_with,
                {
                    "inside": ("the 0.001 is under the root", "What should an empty memory pay?"),
                    "no cluster": ("ξ is not subtracted", "When is a neighbour the same state?"),
                    "no cut": ("a worn-out state is still paid", "What happens when S is over 8?"),
                },
            ),
        ),
    ),
    Exercise(
        inverse_loss,
        pair_cases,
        hints=(
            "Join the two embeddings along axis 1, the earlier one first.",
            "`torch.nn.functional.cross_entropy` takes logits and the right answers.",
        ),
        mistakes=(
            Mistake(
                "the later embedding comes first",
                "In which order does the classifier read its halves?",
                lambda classify, x, after, actions: inverse_loss(classify, after, x, actions),
            ),
            Mistake(
                "the later embedding is detached",
                "It is an input here, and no target. Is there anything to protect it from?",
                lambda classify, x, y, actions: inverse_loss(classify, x, y.detach(), actions),
            ),
            Mistake(
                "the logits go through a softmax twice",
                "What does `cross_entropy` do to its input?",
                lambda classify, *rest: inverse_loss(lambda x: classify(x).softmax(1), *rest),
            ),
        ),
        observe=call_with_gradients("embeddings", "next_embeddings"),
    ),
    Exercise(
        lifelong_multipliers,
        error_cases,
        hints=("Standardise, and add 1.", "`clamp(1, 5)` comes last."),
        mistakes=(
            Mistake(
                "the multiplier can fall below 1",
                "What would become of the episodic reward in a place that is well known?",
                lambda errors, mean, std: (1 + (errors - mean) / std).clamp(max=5),
            ),
            Mistake(
                "the raw error is used",
                "What units is an error in?",
                lambda errors, mean, std: errors.clamp(1, 5),
            ),
        ),
    ),
    Exercise(
        arm_discounts,
        family_cases,
        hints=(
            "`np.linspace(0, 1, count)` says how far along each arm is, also for a single arm.",
            "Interpolate log(1 − γ), and turn that back into γ.",
        ),
        mistakes=(
            Mistake(
                "the discounts are evenly spaced",
                "Is it the discounts or the horizons that should fall in equal ratios?",
                lambda count, long, short: np.linspace(long, short, count),
            ),
            Mistake(
                "the arms are in reverse",
                "Which arm has to see the distant goal?",
                lambda count, long, short: arm_discounts(count, short, long),
            ),
        ),
    ),
    Exercise(
        transformed_retrace,
        sequence_cases,
        hints=(
            "Undo the rescaling of `q` first, and rescale the result last.",
            "Rows `[:-1]` belong to the steps, and rows `[1:]` to their successors.",
            "`retrace` wants the values of the actions taken, and the successors' means under π.",
        ),
        mistakes=slips(
            retrace_with,
            {
                "no inverse": ("rewards are added to rescaled values", "What units is `q` in?"),
                "no rescale": ("the result is not rescaled", "What units does the network use?"),
                "maximum": ("the successor's best value is used", "Whose value is being learned?"),
                "early": (
                    "a successor is weighted by the π before it",
                    "Which rows belong together?",
                ),
                "through": THROUGH,
                "no lambda": ("λ is left out", "What does a trace consist of?"),
                "no cut": ("the ratios are not cut at 1", "What keeps their product small?"),
            },
        ),
    ),
)

RETIRED: tuple[Exercise, ...] = ()
EARLIER_EDITIONS = (
    (
        "nearest_distances",
        "episodic_rewards",
        "inverse_loss",
        "lifelong_multipliers",
        "arm_discounts",
        "transformed_retrace",
    ),
)
