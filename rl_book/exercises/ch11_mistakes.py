"""The mistakes that chapter 11's checks know."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_book.blocks.networks import pick
from rl_book.blocks.returns import n_step_returns, rescale, unrescale
from rl_book.exercises.judging import THROUGH, Function, slips


def unroll_with(slip: str, step: Function, inputs: Tensor, given: Tensor, starts: Tensor) -> Tensor:
    wipes = {
        "never": starts & False,
        "after": starts & False,
        "late": torch.cat([starts[:1] & False, starts[:-1]]),
        "inverted": ~starts,
        "everyone": starts.any(dim=1, keepdim=True).expand_as(starts),
    }.get(slip, starts)
    blank = given if slip == "restored" else 0 * given
    states, state = [], blank if slip == "ignored" else given
    for row, wipe, start in zip(inputs, wipes[..., None], starts[..., None], strict=True):
        before = torch.where(wipe, blank, given if slip == "stuck" else state)
        state = step(row, before.detach() if slip == "detached" else before)
        state = torch.where(start, 0.0, state) if slip == "after" else state
        states.append(before if slip == "before" else state)
    return torch.stack(states)


MASKED_UNROLL = slips(
    unroll_with,
    {
        "never": (
            "the recurrent state is never wiped",
            "What should a new episode know of the last?",
        ),
        "after": (
            "the recurrent state is wiped after an episode's first step, not before it",
            "What becomes of a sign that is shown in the first step?",
        ),
        "late": (
            "the recurrent state is wiped one step late",
            "Does the flag mark an end, or a start?",
        ),
        "inverted": ("the mask is the wrong way round", "Where `starts` is True, what is kept?"),
        "everyone": ("one copy's new episode wipes every copy", "Do the columns end together?"),
        "restored": (
            "a new episode starts from the state that was passed in",
            "To which episode does that state belong?",
        ),
        "ignored": ("you always begin from zeros", "Does a rollout always open a new episode?"),
        "stuck": ("every step is given the same recurrent state", "Where does the new state go?"),
        "before": (
            "you return the recurrent state from before each step",
            "Should the choice at a step depend on what was just seen?",
        ),
        "detached": (
            "the recurrent state is detached between steps",
            "How is a late error to change what was stored early?",
        ),
    },
)


def targets_with(slip: str, rewards: Tensor, online: Tensor, target: Tensor, *rest: Any) -> Tensor:
    terminated, truncated, gamma, n = rest
    selector, evaluator = {
        "target": (target, target),
        "online": (online, online),
        "roles": (target, online),
        "worst": (-online, target),
    }.get(slip, (online, target))
    actions = selector.argmax(dim=2)
    values = actions.float() if slip == "index" else pick(evaluator, actions)
    terminated, truncated = {
        "flags": (truncated, terminated),
        "through": (terminated & False, terminated | truncated),
        "limit": (terminated | truncated, truncated),
    }.get(slip, (terminated, truncated))
    values = gamma * values if slip == "twice" else values
    gamma = gamma**n if slip == "power" else gamma
    return n_step_returns(rewards, values, terminated, truncated, gamma, 1 if slip == "one" else n)


TARGET_SLIPS = {
    "target": (
        "the target network both selects the action and evaluates it",
        "The two networks prefer different actions here. Whose choice should count?",
    ),
    "online": (
        "the online network both selects the action and evaluates it",
        "What is the target network there for?",
    ),
    "roles": (
        "the two networks' roles are swapped",
        "Which network is there to hold the targets still?",
    ),
    "worst": ("you select the worst action", "What will a greedy agent do next?"),
    "index": ("the action's number is used as its value", "What does `argmax` return?"),
    "flags": ("the two flags are swapped", "Which of them drops the successor's value?"),
    "through": THROUGH,
    "limit": ("you treat a time limit as a termination", "Does the future stop with the clock?"),
    "twice": ("you discount twice", "What does `n_step_returns` do with the values?"),
    "power": ("γ is raised to the power n too soon", "Which discount does one step take?"),
    "one": ("each target holds only one reward", "What is `n` for?"),
}
SEQUENCE_TARGETS = slips(targets_with, TARGET_SLIPS)


def burn_with(slip: str, network: Function, *case: Tensor) -> Tensor:
    observations, extras, state, has = case
    if slip == "order":
        observations, extras = extras, observations
    rows = {"last": slice(-1, None), "short": slice(-1)}.get(slip, slice(None))
    warm = network(observations[rows], extras[rows], state * (slip != "blank"))[1]
    has = {
        "padding": has | True,
        "never": has & False,
        "inverted": ~has,
        "any": has.any().expand_as(has),
        "all": has.all().expand_as(has),
    }.get(slip, has)
    result = torch.where(has if slip == "axis" else has[:, None], warm, state * (slip != "zeros"))
    return result if slip == "gradient" else result.detach()


BURNED_IN = slips(
    burn_with,
    {
        "padding": (
            "a sequence with no burn-in is run through its padding",
            "What comes before the first step of an episode?",
        ),
        "blank": ("the burn-in starts from a blank state", "What was the stored state kept for?"),
        "gradient": (
            "a gradient flows through the burn-in",
            "Are these steps there to be learned from?",
        ),
        "order": ("the extras are passed before the observations", "Which does it take first?"),
        "never": ("the stored state comes back as it was", "What does the network return?"),
        "inverted": ("the choice is the wrong way round", "What does True in `has_burn_in` say?"),
        "axis": (
            "the flags choose among the state's numbers, and not among the sequences",
            "Which axis of [B, M] does a tensor of [B] line up with?",
        ),
        "zeros": ("a sequence with no burn-in gets zeros", "What does the docstring promise it?"),
        "any": ("one burn-in decides for the whole batch", "Can the sequences differ?"),
        "all": ("one missing burn-in decides for the whole batch", "Can the sequences differ?"),
        "last": ("only the last step of the burn-in is run", "How many rows can the network take?"),
        "short": ("the burn-in stops one step early", "Which of its rows is trained on?"),
    },
)


def rescaled_with(slip: str, rewards: Tensor, online: Tensor, target: Tensor, *rest: Any) -> Tensor:
    same: Function = torch.clone
    on_rewards, on_values, on_result = {
        "no inverse": (same, same, rescale),
        "no rescale": (same, unrescale, same),
        "neither": (same, same, same),
        "rewards only": (rescale, same, same),
        "rewards too": (rescale, unrescale, rescale),
        "rewards undone": (unrescale, unrescale, rescale),
        "swapped": (same, rescale, unrescale),
        "again": (same, rescale, rescale),
    }.get(slip, (same, unrescale, rescale))
    values = on_values(online), on_values(target)
    return on_result(targets_with(slip, on_rewards(rewards), *values, *rest))


RESCALED_TARGETS = slips(
    rescaled_with,
    {
        "no inverse": (
            "a rescaled value is added to a raw reward",
            "In what units does the target network answer?",
        ),
        "no rescale": ("the target is left in units of reward", "What will it be compared with?"),
        "neither": ("neither h nor its inverse is used", "In what units do the networks answer?"),
        "rewards only": (
            "the rewards are rescaled, and not the sum",
            "Is h(a + b) the same as h(a) + h(b)?",
        ),
        "rewards too": ("you rescale the rewards too", "In what units is the sum taken?"),
        "rewards undone": ("you unsquash the rewards", "Were they ever squashed?"),
        "swapped": ("h and its inverse are swapped", "Which of them makes 99 into about 9?"),
        "again": ("the values are squashed a second time", "Which function undoes h?"),
        **{slip: TARGET_SLIPS[slip] for slip in ("target", "online", "roles", "flags")},
    },
)


def priorities_with(slip: str, errors: Tensor, mask: Tensor) -> Tensor:
    sizes = {"signs": errors, "signed": errors, "squared": errors**2}.get(slip, errors.abs())
    mask = mask | (slip == "padding")
    largest = {
        "signed": sizes.masked_fill(~mask, -torch.inf).amax(dim=0),
        "padded max": sizes.amax(dim=0),
        "batch max": (sizes * mask).max(),
    }.get(slip, (sizes * mask).amax(dim=0))
    divisors: dict[str, int | Tensor] = {"length": len(mask), "sum": 1, "batch": mask.sum()}
    steps = divisors.get(slip, mask.sum(dim=0))
    mean = sizes.mean(dim=0) if slip == "padded mean" else (sizes * mask).sum(dim=0) / steps
    share = 0.1 if slip == "swapped" else 0.9
    return share * largest + (1 - share) * mean


SEQUENCE_PRIORITIES = slips(
    priorities_with,
    {
        "padding": (
            "the padding counts",
            "Is an error beyond the episode's end a reason to replay it?",
        ),
        "padded max": ("the largest error may come from the padding", "Which terms need the mask?"),
        "padded mean": ("the mean takes in the padding", "Which terms need the mask?"),
        "length": (
            "the mean is divided by the padded length",
            "Should a short episode's errors be watered down?",
        ),
        "signs": ("the errors keep their signs", "Is an unpleasant surprise less of a surprise?"),
        "signed": ("you use the errors, and not their sizes", "Can a priority be negative?"),
        "squared": ("the errors are squared", "What do the bars round δ mean?"),
        "swapped": ("the two weights are swapped", "Which term is to keep one surprise in view?"),
        "sum": ("the second term is a sum, and not a mean", "Should length earn priority?"),
        "batch": ("the mean is divided by the steps of the whole batch", "Which axis is time?"),
        "batch max": ("every sequence gets the largest error of the batch", "Which axis is time?"),
    },
)


def ladder_with(slip: str, count: int, epsilon: float, spread: float) -> np.ndarray:
    places, gaps = np.arange(count), max(count - 1, 1)
    powers = {
        "short": 1 + spread * places / count,
        "lone": 1 + spread * places / (count - 1 or np.nan),
        "from 1": 1 + spread * (places + 1) / gaps,
        "from 0": spread * places / gaps,
        "reversed": 1 + spread * places[::-1] / gaps,
        "same": np.ones(count),
        "to spread": np.linspace(1, spread, count),
    }.get(slip, 1 + spread * places / gaps)
    return {"times": epsilon * powers, "brackets": epsilon + powers - 1}.get(slip, epsilon**powers)


ACTOR_EPSILONS = slips(
    ladder_with,
    {
        "short": ("the powers stop short of 1 + spread", "What is i / (N − 1) for the last actor?"),
        "lone": ("a lone actor gets 0 / 0", "What is N − 1 when there is one actor?"),
        "from 1": ("the actors are counted from 1", "Which actor should get `epsilon` itself?"),
        "from 0": ("the powers start at 0", "Should the first actor be wholly random?"),
        "reversed": ("the actors are in reverse order", "Does the boldest come first, or last?"),
        "same": ("every actor gets the same ε", "Where does i come in?"),
        "to spread": ("the last power is the spread itself", "What is it for i = N − 1?"),
        "times": ("you multiply ε by its power", "Can a chance be greater than 1?"),
        "brackets": ("the power has lost its brackets", "Which binds tighter, `**` or `+`?"),
    },
)
