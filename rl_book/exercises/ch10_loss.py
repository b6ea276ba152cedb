"""The check of chapter 10's whole loss."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rl_book.agents.option_critic import Steps, arrival_values, choice_values, of_option
from rl_book.blocks.networks import pick
from rl_book.blocks.returns import gae
from rl_book.exercises.ch03 import numbers
from rl_book.exercises.judging import THROUGH, Case, Exercise, Function, call_with_gradients, slips


class Heads(NamedTuple):
    q: Tensor  # [T, B, O]
    logits: Tensor  # [T, B, O, A]
    stop_chances: Tensor  # [T, B, O]


HEADS = [f"{where}.{head}" for where in ("here", "there") for head in Heads._fields]
STEPS = [f"steps.{name}" for name in ("option", "action", "reward", "terminated", "truncated")]


def cases(rng: np.random.Generator) -> Iterator[Case]:
    def case(heads: list[Tensor], steps: list[Tensor], **settings: float) -> Case:
        usual = {"gamma": 0.5, "lam": 0.5, "epsilon": 0.25, "cost": 0.0, "entropy_coef": 0.0}
        return dict(zip(HEADS + STEPS, heads + steps, strict=True)) | usual | settings

    def one_step(terminated: bool = False, **settings: float) -> Case:
        here = [2.0, 5.0], [[1.0, 0.0], [0.0, 2.0]], [0.5, 0.9]
        there = [1.0, 3.0], [[0.0, 0.0], [3.0, 0.0]], [0.25, 0.75]
        heads = [torch.tensor([[each]]) for each in (*here, *there)]
        steps = [torch.tensor([[each]]) for each in (0, 1, 4.0, terminated, False)]
        return case(heads, steps, **settings)

    yield one_step()
    yield one_step(terminated=True)
    yield one_step(cost=0.5)
    yield one_step(entropy_coef=0.5)

    def heads() -> list[Tensor]:
        chances = torch.tensor(rng.integers(1, 10, (4, 2, 3)) / 10).float()
        return [numbers(rng, 4, 2, 3) / 4, numbers(rng, 4, 2, 3, 2) / 4, chances]

    places = torch.arange(8).view(4, 2)
    steps = [places // 3, places // 2 % 2, numbers(rng, 4, 2) / 4, places == 2, places == 5]
    yield case(heads() + heads(), steps, gamma=0.9, lam=0.7, cost=0.2, entropy_coef=0.3)


def observe(function: Function, case: Case) -> Any:
    def flat(*values: Any) -> Any:
        given = dict(zip(case, values, strict=True))
        option, action, reward, *ends = (given.pop(name) for name in STEPS)
        here, there = (Heads(*map(given.pop, names)) for names in (HEADS[:3], HEADS[3:]))
        unseen = torch.zeros(*option.shape, 0)
        steps = Steps(unseen, option, action, reward, unseen, *ends)
        return function(here, there, steps, SimpleNamespace(**given))

    return call_with_gradients(*HEADS)(flat, case)


def advantages_with(slip: str, here: Heads, there: Heads, steps: Steps, settings: Any) -> Tensor:
    next_q, values = pick(there.q, steps.option), choice_values(there.q, settings.epsilon)
    chances = pick((here if slip in ("old β in U", "old β") else there).stop_chances, steps.option)
    ahead = {"no coin": next_q, "fresh": values, "maximum": there.q.amax(dim=-1)}.get(
        slip, arrival_values(next_q, values, chances)
    )
    ends = {
        "flags": (steps.truncated, steps.terminated),
        "through": (steps.terminated & False, steps.terminated | steps.truncated),
    }.get(slip, (steps.terminated, steps.truncated))
    lam = 0.0 if slip == "one step" else settings.lam
    baseline = (
        choice_values(here.q, settings.epsilon) if slip == "V" else pick(here.q, steps.option)
    )
    return gae(steps.reward, baseline, ahead, *ends, settings.gamma, lam)


def loss_with(slip: str, here: Heads, there: Heads, steps: Steps, settings: Any) -> Tensor:
    q, log_probs = pick(here.q, steps.option), of_option(here.logits, steps.option).log_softmax(-1)
    advantages = advantages_with(slip, here, there, steps, settings)
    targets = {"live target": q + advantages, "no Q": advantages}.get(slip, q.detach() + advantages)
    critic = (targets - q) ** 2 / (1 if slip == "no half" else 2)

    raw = {"probability": log_probs.exp(), "logit": of_option(here.logits, steps.option)}
    weights = {"uphill": -advantages, "no baseline": targets}.get(slip, advantages)
    policies = -weights * pick(raw.get(slip, log_probs), steps.action)

    judged = here if slip in ("left", "old values") else there
    stopped = here if slip in ("left", "old β") else there
    gaps = pick(judged.q, steps.option) - choice_values(judged.q, settings.epsilon) + settings.cost
    chances = pick(stopped.stop_chances, steps.option)
    stopping = (chances.detach() if slip == "frozen" else chances) * gaps.detach()
    ended = steps.terminated | steps.truncated if slip == "time limit" else steps.terminated
    stopping = stopping * ~ended * (slip != "no stopping")

    spread = here.logits.log_softmax(-1) if slip == "all entropies" else log_probs
    bonus = {"entropy sign": -1, "no entropy": 0}.get(slip, 1) * settings.entropy_coef
    return (critic + policies + stopping).mean() + bonus * (spread.exp() * spread).sum(-1).mean()


def option_critic_loss(here: Heads, there: Heads, steps: Steps, settings: Any) -> Tensor:  # []
    """One loss for the critic, the policies and the stop chances."""
    return loss_with("", here, there, steps, settings)


COIN = "In which state is the coin tossed?"
ARRIVAL = "What is a state worth before the arriving option has tossed its coin?"
SCORE = "What does the policy gradient multiply the advantage by?"
OPTION_CRITIC_LOSS = Exercise(
    option_critic_loss,
    cases,
    hints=(
        "Take the running option's part of each head first: its value and logits from `here`, and "
        "its value and stop chance from `there`.",
        "`gae` takes Q(s, ω) as its values and U(s′, ω) as its next values. Its result has no "
        "gradient, so the critic's target is `q.detach() + advantages`.",
        "`termination_loss` gets only things from `there`. The policy's term needs `log_softmax`, "
        "and then `pick` with the actions.",
    ),
    mistakes=slips(
        loss_with,
        {
            "no coin": ("the target assumes that the option goes on", ARRIVAL),
            "fresh": ("the target assumes that the option stops", ARRIVAL),
            "maximum": ("the target takes the best option's value", ARRIVAL),
            "old β in U": ("U takes β from the state that was left", COIN),
            "old β": ("β is taken from the state that was left", COIN),
            "left": ("the termination loss is about the state that was left", COIN),
            "old values": ("the termination loss has the values of the state that was left", COIN),
            "V": ("the advantage is measured from V(s)", "Whose value does δ subtract?"),
            "time limit": (
                "a step that meets a time limit trains no stop chance",
                "Is there a coin to toss in the state that it arrived in?",
            ),
            "frozen": ("no gradient reaches the stop chances", "Which term is to train them?"),
            "no stopping": ("the termination loss is left out", "What would train β?"),
            "flags": ("the two flags are swapped", "In which order does `gae` take them?"),
            "through": THROUGH,
            "one step": ("the advantages are one-step TD errors", "What is `lam` for?"),
            "live target": (
                "the critic's target is not held constant",
                "What is the gradient of (Q + A − Q)²?",
            ),
            "no Q": ("the critic is fitted to the advantage", "What is the target, y?"),
            "no half": ("the critic's term has no ½", "What is the slope of ½x²?"),
            "uphill": ("the policies' term has the wrong sign", "Is a loss raised, or lowered?"),
            "no baseline": ("the policies learn from y, and not from the advantage", SCORE),
            "probability": ("the policies' term has π in place of log π", SCORE),
            "logit": ("the policies' term has the logit in place of log π", SCORE),
            "entropy sign": ("entropy is punished", "Does a bonus raise a loss, or lower it?"),
            "no entropy": ("the entropy bonus is left out", "What is `entropy_coef` for?"),
            "all entropies": ("every option's entropy counts", "Which option took the step?"),
        },
    ),
    observe=observe,
)
