"""The check of chapter 12's repair, `novelty`."""

from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_book.blocks.novelty import distillation_errors, whiten
from rl_book.exercises.ch03 import numbers
from rl_book.exercises.judging import Case, Exercise, Function, call_with_gradients, slips


def cases(rng: np.random.Generator) -> Iterator[Case]:
    def case(observations: Tensor, mean: Tensor, variance: Tensor) -> Case:
        seen = {"mean of all seen": mean, "variance of all seen": variance}
        factors = {"rnd.model multiplies by": torch.tensor(2.0), "rnd.random_network adds": 3.0}
        return {"observations": observations} | seen | factors

    for observations in ([[5.0]], [[5.0], [2.0]], [[41.0]]):
        yield case(torch.tensor(observations), torch.tensor([1.0]), torch.tensor([4.0]))
    yield case(numbers(rng, 4, 3), numbers(rng, 3), numbers(rng, 3).abs() + 2)


def observe(function: Function, case: Case) -> Any:
    def flat(observations: Tensor, mean: Tensor, variance: Tensor, own: Tensor, its: float) -> Any:
        networks = {"model": own.mul, "random_network": lambda inputs: inputs + its}
        return function(SimpleNamespace(seen=(10, mean, variance), **networks), observations)

    return call_with_gradients("rnd.model multiplies by")(flat, case)


def novelty_with(slip: str, rnd: Any, observations: Tensor) -> Tensor:  # [B, D] -> [B]
    _, mean, variance = rnd.seen
    own_variance, own_mean = torch.var_mean(observations, dim=0, correction=0)
    mean = own_mean if slip in ("planted", "mean") else mean
    variance = own_variance if slip in ("planted", "variance") else variance
    if slip == "swapped":
        mean, variance = variance, mean
    std = variance.sqrt().sqrt() if slip == "root" else variance.sqrt()
    inputs = observations if slip == "raw" else whiten(observations, mean, std)
    errors = distillation_errors(rnd.model(inputs), rnd.random_network(inputs))
    return errors.detach() if slip == "detached" else errors


def novelty(rnd: Any, observations: Tensor) -> Tensor:  # [B, D] -> [B]
    """The predictor's error on each observation."""
    return novelty_with("", rnd, observations)


COMPANY = "Should an observation's error depend on the others in its batch?"
NOVELTY = Exercise(
    novelty,
    cases,
    hints=(
        "Ask about one cell alone, and then about the same cell among others. Does its error move?",
        "Whose mean and variance are the observations whitened by?",
        "`rnd.seen` holds the count, the mean and the variance of all that has been seen.",
    ),
    mistakes=slips(
        novelty_with,
        {
            "mean": ("the mean is still the batch's own", COMPANY),
            "variance": ("the variance is still the batch's own", COMPANY),
            "swapped": ("the mean and the variance are swapped", "In which order are moments?"),
            "root": ("the variance's root is taken twice", "What does `whiten` expect?"),
            "raw": ("nothing is whitened", "Can a frozen network adapt to its inputs' scale?"),
            "detached": ("the result has no gradient", "It is the predictor's loss too."),
        },
    ),
    observe=observe,
    planted=partial(novelty_with, "planted"),
)
