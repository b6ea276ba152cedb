"""Chapter 10: the target of a whole option, the value upon arrival, and the two gradients."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from rl_book.agents.option_critic import arrival_values, choice_values, termination_loss
from rl_book.exercises.ch03 import numbers
from rl_book.exercises.judging import THROUGH, Case, Exercise, Mistake, call_with_gradients


def option_target(
    rewards: Sequence[float], next_value: float, terminated: bool, gamma: float
) -> float:
    earned = sum(gamma**k * reward for k, reward in enumerate(rewards))
    return earned + (0.0 if terminated else gamma ** len(rewards) * next_value)


def intra_option_step(probs: Tensor, actions: Tensor, advantages: Tensor) -> Tensor:  # [B, A]
    return advantages[:, None] * (one_hot(actions, probs.shape[1]) - probs)


def run_cases(rng: np.random.Generator) -> Iterator[Case]:
    for rewards, terminated in [([1.0], False), ([0.0, 0.0, 4.0], False), ([1.0, 2.0], True)]:
        yield {"rewards": rewards, "next_value": 8.0, "terminated": terminated, "gamma": 0.5}
    rewards = numbers(rng, 6).tolist()
    yield {"rewards": rewards, "next_value": -3.0, "terminated": False, "gamma": 0.9}


def choice_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield {"q": torch.tensor([[1.0, 3.0]]), "epsilon": 0.25}
    yield {"q": numbers(rng, 4), "epsilon": 0.1}
    yield {"q": numbers(rng, 3, 2, 4), "epsilon": 0.1}


def arrival_cases(rng: np.random.Generator) -> Iterator[Case]:
    names = ("q", "values", "terminations")
    yield dict(zip(names, torch.tensor([[1.0], [3.0], [0.25]]), strict=True))
    chances = torch.tensor(rng.integers(11, size=(3, 2)) / 10).float()
    yield dict(zip(names, [*numbers(rng, 2, 3, 2), chances], strict=True))


def step_cases(rng: np.random.Generator) -> Iterator[Case]:
    names = ("probs", "actions", "advantages")
    yield dict(zip(names, map(torch.tensor, ([[0.75, 0.25]], [0], [2.0])), strict=True))
    probs = torch.tensor(np.array([rng.permutation(4) + 1 for _ in range(4)]) / 10).float()
    yield dict(zip(names, [probs, torch.tensor([1, 2, 2, 0]), numbers(rng, 4)], strict=True))


def stopping_cases(rng: np.random.Generator) -> Iterator[Case]:
    names = ("terminations", "q", "values", "terminated")
    for terminated, cost in [(False, 0.0), (False, 0.5), (True, 0.5)]:
        fields = [[0.25], [1.0], [3.0], [terminated]]
        yield dict(zip(names, map(torch.tensor, fields), strict=True)) | {"cost": cost}
    chances = torch.tensor(rng.integers(1, 10, size=(3, 2)) / 10).float()
    many = [chances, *numbers(rng, 2, 3, 2), torch.arange(6).view(3, 2) == 4]
    yield dict(zip(names, many, strict=True)) | {"cost": 0.1}


EXERCISES = (
    Exercise(
        option_target,
        run_cases,
        hints=(
            "The first part is the discounted return of Chapter 1.",
            "The state where the option stopped lies `len(rewards)` steps ahead.",
            "Its value is discounted once for each of those steps, or dropped at a termination.",
        ),
        mistakes=(
            Mistake(
                "the next value is discounted once, however long the option ran",
                "Should a long walk to a door be worth as much as a short one?",
                lambda r, v, end, g: option_target(r, v * g ** (1 - len(r)), end, g),
            ),
            Mistake(
                "the rewards along the way are not discounted",
                "What is the third reward worth, seen from the start?",
                lambda r, v, end, g: sum(r) + option_target([0.0] * len(r), v, end, g),
            ),
            Mistake(*THROUGH, lambda r, v, end, g: option_target(r, v, False, g)),
        ),
    ),
    Exercise(
        choice_values,
        choice_cases,
        hints=(
            "There are two cases: a greedy choice, and a random one.",
            "A random choice is worth the mean of the options' values.",
            "Take both the maximum and the mean over the last axis.",
        ),
        mistakes=(
            Mistake(
                "the choice is always greedy",
                "What is a choice worth when it is made at random?",
                lambda q, epsilon: choice_values(q, 0.0),
            ),
            Mistake(
                "ε and 1 − ε are swapped",
                "What should an ε of 0 give?",
                lambda q, epsilon: choice_values(q, 1 - epsilon),
            ),
        ),
    ),
    Exercise(
        arrival_values,
        arrival_cases,
        hints=(
            "It is an average of two things.",
            "If the option goes on, the state is worth that option's own value.",
            "`terminations` is the chance that it does not go on.",
        ),
        mistakes=(
            Mistake(
                "β and 1 − β are swapped",
                "What is an option that is sure to stop worth?",
                lambda q, values, stops: arrival_values(q, values, 1 - stops),
            ),
            Mistake(
                "an option that stops is worth nothing",
                "Does the episode end when an option does?",
                lambda q, values, stops: arrival_values(q, 0 * values, stops),
            ),
        ),
    ),
    Exercise(
        intra_option_step,
        step_cases,
        hints=(
            "It is the advantage times the score of a softmax, as in Chapter 6.",
            "The score has an entry for every action, and the entries add up to 0.",
            "`nn.functional.one_hot` needs the number of actions. Give `advantages` a second axis.",
        ),
        mistakes=(
            Mistake(
                "only the action that was taken moves",
                "Whose probabilities fall when that action's rises?",
                lambda p, a, gain: intra_option_step(p, a, gain) * one_hot(a, p.shape[1]),
            ),
            Mistake(
                "the step goes downhill",
                "Should a good action's logit rise or fall?",
                lambda p, a, gain: intra_option_step(p, a, -gain),
            ),
        ),
    ),
    Exercise(
        termination_loss,
        stopping_cases,
        hints=(
            "Each step's loss is β times a number that is held constant.",
            "Descent lowers β where that number is positive, so it is the gain from going on.",
            "Multiply by `~terminated`, and take the mean over all the steps, those included.",
        ),
        mistakes=(
            Mistake(
                "the cost has the wrong sign",
                "Should a cost of switching make options longer or shorter?",
                lambda b, q, v, end, cost: termination_loss(b, q, v, end, -cost),
            ),
            Mistake(
                "the advantage has the wrong sign",
                "Should an option that is worse than a fresh choice stop more often, or less?",
                lambda b, q, v, end, cost: termination_loss(b, v, q, end, cost),
            ),
            Mistake(
                "terminal states count",
                "What is there to decide once the episode is over?",
                lambda b, q, v, end, cost: termination_loss(b, q, v, end & ~end, cost),
            ),
            Mistake(
                "the gradient flows into the values",
                "Could the critic lower this loss by lying?",
                lambda b, q, v, end, cost: (b * ~end * (q - v + cost)).mean(),
            ),
        ),
        observe=call_with_gradients("terminations", "q", "values"),
    ),
)
