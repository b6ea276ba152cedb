"""Chapter 12: a count bonus, a forward model's surprise, and RND with its two normalisers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_book.blocks.normalizers import Moments, merge_moments
from rl_book.blocks.novelty import distillation_errors, whiten
from rl_book.exercises.ch03 import numbers
from rl_book.exercises.ch12_loss import CURIOUS_LOSS
from rl_book.exercises.ch12_novelty import NOVELTY
from rl_book.exercises.judging import (
    Case,
    Exercise,
    Function,
    Mistake,
    call_for_several,
    call_with_gradients,
)


def count_bonuses(counts: np.ndarray, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    counts = counts + np.bincount(states, minlength=len(counts))
    return 1 / np.sqrt(counts[states]), counts


def surprises(
    model: Function,
    observations: Tensor,  # [B, D]
    actions: Tensor,  # [B]
    next_observations: Tensor,  # [B, D]
) -> Tensor:  # [B]
    predictions = model(observations)[torch.arange(len(actions)), actions]
    return (predictions - next_observations).square().sum(dim=1)


def scaled_errors(
    errors: np.ndarray, sums: np.ndarray, moments: Moments, gamma: float
) -> tuple[np.ndarray, np.ndarray, Moments]:  # [N], [N], and the moments of all sums so far
    sums = gamma * sums + errors
    moments = merge_moments(moments, (len(sums), sums.mean(), sums.var()))
    return errors / np.sqrt(moments[2]), sums, moments


def divided_by(slip: str, errors: np.ndarray, *rest: Any) -> tuple[np.ndarray, ...]:
    bonuses, sums, moments = scaled_errors(errors, *rest)
    wrong = {
        "sums": bonuses * sums / errors,
        "variance": errors / moments[2],
        "centred": bonuses * (errors - moments[1]) / errors,
    }
    return wrong[slip], sums, np.array(moments)


def merged_as(count: Function, spread: Function, *case: Any) -> tuple[np.ndarray, ...]:
    errors, sums, moments, gamma = case
    sums = gamma * sums + errors
    moments = merge_moments(moments, (count(sums), sums.mean(), spread(sums)))
    return errors / np.sqrt(moments[2]), sums, np.array(moments)


def visit_cases(rng: np.random.Generator) -> Iterator[Case]:
    for counts, states in [([3, 8], [0]), ([0, 8], [0, 1]), ([2, 8], [0, 0])]:
        yield {"counts": np.array(counts), "states": np.array(states)}
    yield {"counts": rng.integers(20, size=6), "states": rng.integers(5, size=8)}


def counted_once(counts: np.ndarray, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    counts = count_bonuses(counts, np.unique(states))[1]
    return 1 / np.sqrt(counts[states]), counts


class TwoGuesses:
    def __call__(self, observations: Tensor) -> Tensor:
        return torch.stack([observations, 2 * observations], dim=1)

    def __repr__(self) -> str:
        return "guesses the observation for action 0, and twice that for action 1"


def guess_cases(rng: np.random.Generator) -> Iterator[Case]:
    names = ("model", "observations", "actions", "next_observations")
    for action in (0, 1):
        fields = map(torch.tensor, ([[1.0, 2.0]], [action], [[2.0, 0.0]]))
        yield dict(zip(names, [TwoGuesses(), *fields], strict=True))
    before, after = numbers(rng, 2, 3, 3)
    yield dict(zip(names, [TwoGuesses(), before, torch.tensor([1, 0, 1]), after], strict=True))


def output_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield {"predictions": torch.tensor([[1.0, 2.0]]), "targets": torch.tensor([[2.0, 5.0]])}
    yield dict(zip(("predictions", "targets"), numbers(rng, 2, 3, 3), strict=True))


def input_cases(rng: np.random.Generator) -> Iterator[Case]:
    names = ("observations", "mean", "std")
    for fields in [
        ([[3.0]], [1.0], [4.0]),
        ([[-30.0]], [1.0], [2.0]),
        ([[0.0, 1.0]], [0.0] * 2, [0.0] * 2),
    ]:
        yield dict(zip(names, map(torch.tensor, fields), strict=True))
    many = [numbers(rng, 4, 3), numbers(rng, 3), numbers(rng, 3).abs() + 0.5]
    yield dict(zip(names, many, strict=True))


def stream_cases(rng: np.random.Generator) -> Iterator[Case]:
    names = ("errors", "sums", "moments", "gamma")
    yield dict(zip(names, [np.array([5.0]), np.array([2.0]), (1, 2.0, 0.0), 0.5], strict=True))
    errors, sums = 1 + rng.integers(9, size=(2, 3)) / 2
    yield dict(zip(names, [errors, sums, (6, 2.0, 3.0), 0.9], strict=True))


EXERCISES = (
    Exercise(
        count_bonuses,
        visit_cases,
        hints=(
            "Count first, so that a first visit does not divide by 0.",
            "Two copies may be in the same state. `counts[states] += 1` would count them once.",
            "`np.bincount(states, minlength=len(counts))` counts every one.",
        ),
        mistakes=(
            Mistake(
                "copies in the same state are counted once",
                "What does `counts[[0, 0]] += 1` do?",
                counted_once,
            ),
            Mistake(
                "the present visit is counted twice",
                "What should a first visit pay?",
                lambda n, s: (count_bonuses(n + 1, s)[0], count_bonuses(n, s)[1]),
            ),
            Mistake(
                "the bonus falls as 1/N",
                "How does the uncertainty of a mean fall with its number of samples?",
                lambda *case: (count_bonuses(*case)[0] ** 2, count_bonuses(*case)[1]),
            ),
        ),
        observe=call_for_several("bonuses", "counts"),
    ),
    CURIOUS_LOSS,
    Exercise(
        surprises,
        guess_cases,
        hints=(
            "The model gives [B, A, D], and you need [B, D].",
            "Index with `torch.arange(len(actions))` and `actions` together.",
            "Add up the squared differences of each row.",
        ),
        mistakes=(
            Mistake(
                "the guess is compared with the present observation",
                "What is the model trying to foresee?",
                lambda model, before, actions, after: surprises(model, before, actions, before),
            ),
            Mistake(
                "the squares are averaged, not added",
                "What is a squared distance?",
                lambda model, x, actions, after: surprises(model, x, actions, after) / x.shape[1],
            ),
            Mistake(
                "the distance is not squared",
                "What did the example's guess of (1, 2) for (2, 0) come to?",
                lambda *case: surprises(*case).sqrt(),
            ),
            Mistake(
                "the result is detached",
                "It is also the model's loss. How would the model learn?",
                lambda *case: surprises(*case).detach(),
            ),
        ),
        observe=call_with_gradients("observations"),
    ),
    Exercise(
        scaled_errors,
        stream_cases,
        hints=(
            "There are three steps, and each uses the result of the one before.",
            "The new batch's moments are `(len(sums), sums.mean(), sums.var())`.",
            "The last of the merged moments is a variance. Divide the errors by its root.",
        ),
        mistakes=(
            Mistake(
                "the sums are paid, not the errors",
                "Should a step be paid again for the novelty of the steps before it?",
                lambda *case: divided_by("sums", *case),
            ),
            Mistake(
                "the errors are divided by the variance",
                "If every error were doubled, should the bonuses change?",
                lambda *case: divided_by("variance", *case),
            ),
            Mistake(
                "the batch's deviation is merged in place of its variance",
                "What is the last of the three moments?",
                lambda *case: merged_as(len, np.std, *case),
            ),
            Mistake(
                "the batch is merged as one number",
                "How many sums does one step add?",
                lambda *case: merged_as(lambda sums: 1, np.var, *case),
            ),
            Mistake(
                "the errors are centred too",
                "What would a negative bonus teach an agent that can end its episode?",
                lambda *case: divided_by("centred", *case),
            ),
        ),
        observe=call_for_several("bonuses", "sums", "moments"),
    ),
    Exercise(
        distillation_errors,
        output_cases,
        hints=(
            "Each observation gets an error of its own.",
            "Take the mean over the outputs, which lie along axis 1.",
            "Detach the targets.",
        ),
        mistakes=(
            Mistake(
                "the errors are averaged over the batch",
                "Which of the observations was the new one?",
                lambda *pair: distillation_errors(*pair).mean(),
            ),
            Mistake(
                "the gradient reaches the random network",
                "If both networks may move, what is the easiest way for them to agree?",
                lambda predictions, targets: (predictions - targets).square().mean(dim=1),
            ),
            Mistake(
                "the squares are added, not averaged",
                "Should the error grow with the number of outputs?",
                lambda ours, theirs: distillation_errors(ours, theirs) * ours.shape[1],
            ),
        ),
        observe=call_with_gradients("predictions", "targets"),
    ),
    NOVELTY,
)
RETIRED = (
    Exercise(
        whiten,
        input_cases,
        hints=(
            "Subtract, divide and clip.",
            "A number that has never varied has a deviation of 0. Add 1e-8 to it.",
            "`clamp(-5, 5)` comes last.",
        ),
        mistakes=(
            Mistake(
                "the result is not clipped",
                "What becomes of a number that changes for the first time?",
                lambda x, mean, std: (x - mean) / (std + 1e-8),
            ),
            Mistake(
                "a deviation of 0 gives NaN",
                "What is 0 / 0?",
                lambda x, mean, std: ((x - mean) / std).clamp(-5, 5),
            ),
        ),
    ),
)
EARLIER_EDITIONS = (
    ("count_bonuses", "surprises", "scaled_errors", "distillation_errors", "whiten"),
)
