"""Chapter 11: unrolling a memory, targets for sequences, the burn-in, and R2D2's other parts."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_book.agents.drqn import burned_in, sequence_targets
from rl_book.agents.r2d2 import actor_epsilons, rescaled_targets
from rl_book.blocks.priorities import sequence_priorities
from rl_book.blocks.recurrent import masked_unroll
from rl_book.blocks.returns import rescale, unrescale
from rl_book.exercises.ch03 import numbers
from rl_book.exercises.judging import (
    THROUGH,
    Case,
    Exercise,
    Function,
    Mistake,
    call,
    call_with_gradients,
)


class Halving:
    """A memory small enough to follow by hand, as a single step or as a network."""

    def __call__(self, inputs: Tensor, memory: Tensor) -> Tensor:
        return memory / 2 + inputs

    def __repr__(self) -> str:
        return "memory / 2 + inputs"


class HalvingNetwork:
    def __init__(self) -> None:
        self.half = torch.tensor(0.5, requires_grad=True)  # a weight, which no gradient may reach

    def __call__(
        self, observations: Tensor, extras: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor]:
        for row in observations + extras:
            memory = self.half * memory + row
        return -observations, memory

    def __repr__(self) -> str:
        return "at each step, memory / 2 + observations + extras"


def unroll_cases(rng: np.random.Generator) -> Iterator[Case]:
    inputs, memory = torch.tensor([4.0, 1.0, 2.0]).view(3, 1, 1), torch.tensor([[8.0]])
    for wiped in (-1, 1, 0):
        starts = torch.arange(3)[:, None] == wiped
        yield {"step": Halving(), "inputs": inputs, "memory": memory, "starts": starts}
    starts = torch.tensor([[False, True, False], [True, False, False], [False] * 3, [False] * 3])
    inputs, memory = numbers(rng, 4, 3, 2), numbers(rng, 3, 2)
    yield {"step": Halving(), "inputs": inputs, "memory": memory, "starts": starts}


def unroll_with(slip: str, step: Halving, inputs: Tensor, memory: Tensor, starts: Tensor) -> Tensor:
    memories = []
    for row, start in zip(inputs, starts[..., None], strict=True):
        before = memory if slip == "late" else torch.where(start, 0.0, memory)
        memory = step(row, before.detach() if slip == "detached" else before)
        memory = torch.where(start, 0.0, memory) if slip == "late" else memory
        memories.append(before if slip == "before" else memory)
    return torch.stack(memories)


def window_cases(rng: np.random.Generator) -> Iterator[Case]:
    names = ("rewards", "next_q_online", "next_q_target", "terminated", "truncated")
    online, target = [[[2.0, 1.0]], [[0.0, 5.0]]], [[[4.0, 6.0]], [[12.0, 8.0]]]
    for n, ended in [(1, False), (2, False), (2, True)]:
        fields = [[[1.0], [2.0]], online, target, [[False], [ended]], [[False], [False]]]
        yield dict(zip(names, map(torch.tensor, fields), strict=True)) | {"gamma": 0.5, "n": n}
    places = torch.arange(12).view(4, 3)
    many = [numbers(rng, 4, 3), *numbers(rng, 2, 4, 3, 2), places == 3, places == 7]
    yield dict(zip(names, many, strict=True)) | {"gamma": 0.9, "n": 3}


def lead_cases(rng: np.random.Generator) -> Iterator[Case]:
    names = ("network", "observations", "extras", "memory", "has_burn_in")
    rows = torch.tensor([4.0, 1.0]).view(2, 1, 1)
    for has in (True, False):
        fields = [HalvingNetwork(), rows, 0 * rows, torch.tensor([[8.0]]), torch.tensor([has])]
        yield dict(zip(names, fields, strict=True))
    many = [*numbers(rng, 2, 3, 2, 2), numbers(rng, 2, 2), torch.tensor([False, True])]
    yield dict(zip(names, [HalvingNetwork(), *many], strict=True))


def observe_burn_in(function: Function, case: Case) -> dict[str, Any]:
    result = call(function, case)
    traced = isinstance(result, Tensor) and result.requires_grad
    return {"result": result, "gradient": "flows" if traced else "none"}


def error_cases(rng: np.random.Generator) -> Iterator[Case]:
    for errors, length in [([1.0, 3.0], 2), ([1.0, -3.0], 2), ([1.0, 3.0, 9.0], 2)]:
        mask = torch.arange(len(errors))[:, None] < length
        yield {"td_errors": torch.tensor(errors)[:, None], "mask": mask}
    mask = torch.arange(4)[:, None] < torch.tensor([4, 1, 3])
    yield {"td_errors": numbers(rng, 4, 3), "mask": mask}


def ladder_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield {"count": 3, "epsilon": 0.5, "spread": 2.0}
    yield {"count": 1, "epsilon": 0.4, "spread": 7.0}
    yield {"count": int(rng.integers(4, 9)), "epsilon": 0.8, "spread": 7.0}


EXERCISES = (
    Exercise(
        masked_unroll,
        unroll_cases,
        hints=(
            "Loop over the rows, keep each new memory in a list, and stack the list.",
            "A row of `starts` is [B], and a memory is [B, M]: give it a second axis.",
            "Wipe with `torch.where`, or by multiplying, before the call of `step`.",
        ),
        mistakes=(
            Mistake(
                "the memory is never wiped",
                "What should a new episode know of the last?",
                lambda step, x, memory, starts: masked_unroll(step, x, memory, starts & ~starts),
            ),
            Mistake(
                "the memory is wiped after an episode's first step, not before it",
                "What becomes of a sign that is shown in the first step?",
                lambda *arguments: unroll_with("late", *arguments),
            ),
            Mistake(
                "you return the memory from before each step",
                "Should the choice at a step depend on what was just seen?",
                lambda *arguments: unroll_with("before", *arguments),
            ),
            Mistake(
                "the memory is detached between steps",
                "How is a late error to change what was stored early?",
                lambda *arguments: unroll_with("detached", *arguments),
            ),
        ),
        observe=call_with_gradients("inputs"),
    ),
    Exercise(
        sequence_targets,
        window_cases,
        hints=(
            "Find each successor's value, [T, B], and leave the rest to `n_step_returns`.",
            "The actions lie along the last axis, which is 2.",
            "`argmax` on the online values, and `gather` from the target network's.",
        ),
        mistakes=(
            Mistake(
                "the target network both picks the action and prices it",
                "The two networks prefer different actions here. Whose choice should count?",
                lambda r, online, target, *rest: sequence_targets(r, target, target, *rest),
            ),
            Mistake(
                "the two networks' roles are swapped",
                "Which network is there to hold the targets still?",
                lambda r, online, target, *rest: sequence_targets(r, target, online, *rest),
            ),
            Mistake(
                "the two flags are swapped",
                "Which of them drops the successor's value?",
                lambda r, a, b, end, cut, g, n: sequence_targets(r, a, b, cut, end, g, n),
            ),
            Mistake(
                *THROUGH,
                lambda r, a, b, end, cut, g, n: sequence_targets(
                    r, a, b, end & cut, end | cut, g, n
                ),
            ),
        ),
    ),
    Exercise(
        burned_in,
        lead_cases,
        hints=(
            "The network returns two things, and you need the second.",
            "Run it on every column, and then choose for each with `torch.where`.",
            "Do all that under `torch.no_grad()`.",
        ),
        mistakes=(
            Mistake(
                "a sequence with no burn-in is run through its padding",
                "What comes before the first step of an episode?",
                lambda net, x, e, memory, has: burned_in(net, x, e, memory, has | ~has),
            ),
            Mistake(
                "the burn-in starts from a blank memory",
                "What was the stored state kept for?",
                lambda net, x, e, memory, has: burned_in(net, x, e, memory * ~has[:, None], has),
            ),
            Mistake(
                "a gradient flows through the burn-in",
                "Are these steps there to be learned from?",
                lambda net, x, e, m, has: torch.where(has[:, None], net(x, e, m)[1], m),
            ),
        ),
        observe=observe_burn_in,
    ),
    Exercise(
        rescaled_targets,
        window_cases,
        hints=(
            "`sequence_targets` does the work, but it must be given values in units of reward.",
            "The target network's outputs need `unrescale`, and the rewards need nothing.",
            "The loss compares the result with the network's output, so `rescale` it.",
        ),
        mistakes=(
            Mistake(
                "a rescaled value is added to a raw reward",
                "In what units does the target network answer?",
                lambda *arguments: rescale(sequence_targets(*arguments)),
            ),
            Mistake(
                "the target is left in units of reward",
                "What will it be compared with?",
                lambda *arguments: unrescale(rescaled_targets(*arguments)),
            ),
            Mistake(
                "the rewards are rescaled, and not the sum",
                "Is h(a + b) the same as h(a) + h(b)?",
                lambda rewards, *rest: sequence_targets(rescale(rewards), *rest),
            ),
        ),
    ),
    Exercise(
        sequence_priorities,
        error_cases,
        hints=(
            "Time is the first axis. The result has one number for each column.",
            "Take sizes first, and set those of the padding to 0.",
            "The mean divides by the number of real steps, `mask.sum(dim=0)`.",
        ),
        mistakes=(
            Mistake(
                "the padding counts",
                "Is an error beyond the episode's end a reason to replay it?",
                lambda errors, mask: sequence_priorities(errors, mask | ~mask),
            ),
            Mistake(
                "the mean is divided by the padded length",
                "Should a short episode's errors be watered down?",
                lambda errors, mask: sequence_priorities(errors * mask, mask | ~mask),
            ),
            Mistake(
                "the errors keep their signs",
                "Is an unpleasant surprise less of a surprise?",
                lambda e, mask: 0.9 * (e * mask).amax(0) + 0.1 * (e * mask).sum(0) / mask.sum(0),
            ),
        ),
    ),
    Exercise(
        actor_epsilons,
        ladder_cases,
        hints=(
            "It is one number raised to an array of powers.",
            "The powers run evenly from 1 to 1 + `spread`, with both ends included.",
            "`np.linspace` does that, and does not divide by 0 for a single actor.",
        ),
        mistakes=(
            Mistake(
                "the powers stop short of 1 + spread",
                "What is i / (N − 1) for the last actor?",
                lambda count, epsilon, spread: epsilon ** (1 + spread * np.arange(count) / count),
            ),
            Mistake(
                "the powers start at 0",
                "Should the first actor be wholly random?",
                lambda count, epsilon, spread: actor_epsilons(count, epsilon, spread) / epsilon,
            ),
        ),
    ),
)

RETIRED: tuple[Exercise, ...] = ()
EARLIER_EDITIONS = (
    (
        "masked_unroll",
        "sequence_targets",
        "burned_in",
        "rescaled_targets",
        "sequence_priorities",
        "actor_epsilons",
    ),
)
