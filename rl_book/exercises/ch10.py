"""Chapter 10: the target of a whole option, carrying one from step to step, and two gradients."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from rl_book.agents.option_critic import arrival_values, choice_values, termination_loss
from rl_book.blocks.networks import pick
from rl_book.exercises import ch10_mistakes as known
from rl_book.exercises.ch03 import numbers
from rl_book.exercises.ch10_loss import OPTION_CRITIC_LOSS
from rl_book.exercises.ch10_stopping import LEARN_TO_STOP
from rl_book.exercises.judging import Case, Exercise, Mistake, call_with_gradients


def option_target(
    rewards: Sequence[float], next_value: float, terminated: bool, gamma: float
) -> float:
    earned = sum(gamma**k * reward for k, reward in enumerate(rewards))
    return earned + (0.0 if terminated else gamma ** len(rewards) * next_value)


def next_options(
    options: Tensor,  # [N]
    stop_chances: Tensor,  # [N, O]
    coins: Tensor,  # [N]
    fresh: Tensor,  # [N]
    starts: Tensor,  # [N], bool
) -> Tensor:  # [N]
    return torch.where(starts | (coins < pick(stop_chances, options)), fresh, options)


def intra_option_step(probs: Tensor, actions: Tensor, advantages: Tensor) -> Tensor:  # [B, A]
    return advantages[:, None] * (one_hot(actions, probs.shape[1]) - probs)


def run_cases(rng: np.random.Generator) -> Iterator[Case]:
    for rewards, terminated in [([1.0], False), ([0.0, 0.0, 4.0], False), ([1.0, 4.0], True)]:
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


def carrying_cases(rng: np.random.Generator) -> Iterator[Case]:
    names = ("options", "stop_chances", "coins", "fresh", "starts")
    for coin, start in [*((coin, False) for coin in (0.1, 0.4, 0.6, 0.9, 0.25)), (0.9, True)]:
        fields = [1], [[0.5, 0.25, 0.75]], [coin], [2], [start]
        yield dict(zip(names, map(torch.tensor, fields), strict=True))
    options = torch.tensor(rng.integers(3, size=8))
    chances = torch.tensor(rng.integers(11, size=(8, 3))) / 10
    coins = torch.tensor(rng.integers(10, size=8)) / 10 + 0.05
    many = options, chances, coins, (options + 1) % 3, torch.arange(8) == 5
    yield dict(zip(names, many, strict=True))


def step_cases(rng: np.random.Generator) -> Iterator[Case]:
    names = ("probs", "actions", "advantages")
    yield dict(zip(names, map(torch.tensor, ([[0.75, 0.25]], [0], [2.0])), strict=True))
    probs = torch.tensor(np.array([rng.permutation(4) + 1 for _ in range(4)]) / 10).float()
    yield dict(zip(names, [probs, torch.tensor([1, 2, 2, 0]), numbers(rng, 4)], strict=True))


def stopping_cases(rng: np.random.Generator) -> Iterator[Case]:
    names = ("stop_chances", "q", "values", "terminated")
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
        mistakes=known.OPTION_TARGET,
    ),
    Exercise(
        next_options,
        carrying_cases,
        hints=(
            "There are two reasons to choose afresh, and either is enough.",
            "`pick` takes each walker's own option's entry from `stop_chances`.",
            "`torch.where` chooses between `fresh` and `options`, walker by walker.",
        ),
        mistakes=known.NEXT_OPTIONS,
        gives_indices=True,
    ),
    Exercise(
        intra_option_step,
        step_cases,
        hints=(
            "It is the advantage times the score of a softmax, as in Chapter 6.",
            "The score has an entry for every action, and the entries add up to 0.",
            "`nn.functional.one_hot` needs the number of actions. Give `advantages` a second axis.",
        ),
        mistakes=known.INTRA_OPTION_STEP,
    ),
    Exercise(
        termination_loss,
        stopping_cases,
        hints=(
            "Each step's loss is β times a number that is held constant.",
            "Descent lowers β where that number is positive, so it is the gain from going on.",
            "Multiply by `~terminated`, and take the mean over all the steps, those included.",
        ),
        mistakes=known.TERMINATION_LOSS,
        observe=call_with_gradients("stop_chances", "q", "values"),
    ),
    LEARN_TO_STOP,
    OPTION_CRITIC_LOSS,
)
RETIRED = (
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
)
EARLIER_EDITIONS = (
    ("option_target", "choice_values", "arrival_values", "intra_option_step", "termination_loss"),
)
