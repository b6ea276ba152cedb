"""The mistakes that chapter 10's short exercises can name."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from rl_book.blocks.networks import pick
from rl_book.exercises.judging import THROUGH, slips


def target_with(slip: str, rewards: Sequence[float], value: float, end: bool, g: float) -> float:
    steps = len(rewards)
    powers = {
        "undiscounted": [0] * steps,
        "late": range(1, steps + 1),
        "all late": range(1, steps + 1),
        "backwards": range(steps - 1, -1, -1),
    }.get(slip, range(steps))
    earned = sum(g**power * reward for power, reward in zip(powers, rewards, strict=True))
    power = {"once": 1, "short": steps - 1, "long": steps + 1, "all late": steps + 1, "never": 0}
    ends = {"through": False, "inverted": not end}.get(slip, end)
    ahead = 0.0 if ends else g ** power.get(slip, steps) * value
    at_the_end = {"nothing": 0.0, "last": rewards[-1]}.get(slip) if end else None
    return earned + ahead if at_the_end is None else at_the_end


FIRST = "What is the first reward multiplied by?"
AHEAD = "How many steps ahead is the state where a one-step option stops?"
OPTION_TARGET = slips(
    target_with,
    {
        "once": (
            "the next value is discounted once, however long the option ran",
            "Should a long walk to a door be worth as much as a short one?",
        ),
        "undiscounted": (
            "the rewards along the way are not discounted",
            "What is the third reward worth, seen from the start?",
        ),
        "through": THROUGH,
        "inverted": ("the next value counts only after a termination", THROUGH[1]),
        "nothing": ("a termination wipes out the rewards too", "Were they not collected?"),
        "last": ("a termination leaves only the last reward", "Were the others not collected?"),
        "short": ("the next value is discounted once too few", AHEAD),
        "long": ("the next value is discounted once too often", AHEAD),
        "never": ("the next value is not discounted", AHEAD),
        "late": ("each reward is discounted once too often", FIRST),
        "all late": ("everything is discounted once too often", FIRST),
        "backwards": ("the earliest reward is discounted the most", FIRST),
    },
)


def options_with(slip: str, options: Tensor, chances: Tensor, *rest: Tensor) -> Tensor:
    coins, fresh, starts = rest
    own = {
        "fresh chance": pick(chances, fresh),
        "first chance": chances[:, 0],
        "largest": chances.amax(dim=1),
    }.get(slip, pick(chances, options))
    stops = {"above": coins > own, "half": own > 0.5, "tie": coins <= own}.get(slip, coins < own)
    anew = {
        "no start": stops,
        "both": stops & starts,
        "only start": starts,
        "always": stops | True,
        "swapped": ~(stops | starts),
    }.get(slip, stops | starts)
    return torch.where(anew, fresh, options)


WHOSE = "Which option is deciding whether to stop?"
NEXT_OPTIONS = slips(
    options_with,
    {
        "no start": ("an option carries on into the next episode", "What is `starts` for?"),
        "both": ("an option stops only at a start, if then", "Is one reason to choose enough?"),
        "only start": ("an option lasts for its whole episode", "What are the coins for?"),
        "always": ("every step has a fresh choice", "What would then make an option last?"),
        "above": ("an option stops when its coin is above β", "What should β = 1 do?"),
        "tie": ("an option stops when its coin equals β", "May one with β = 0 ever stop?"),
        "half": ("an option stops whenever β is over a half", "What are the coins for?"),
        "swapped": ("the old option and the fresh one are swapped", "Which follows a stop?"),
        "fresh chance": ("the coin is held against the fresh option's β", WHOSE),
        "first chance": ("the coin is held against option 0's β", WHOSE),
        "largest": ("the coin is held against the largest β", WHOSE),
    },
)


def step_with(slip: str, probs: Tensor, actions: Tensor, advantages: Tensor) -> Tensor:
    taken = one_hot(actions, probs.shape[1])
    score = {
        "taken only": taken * (1 - probs),
        "every row": taken.amax(dim=0) - probs,
        "no probs": taken.float(),
        "all rise": 1 - probs,
        "one prob": taken - pick(probs, actions)[:, None],
        "downhill": probs - taken,
        "of prob": (taken - probs) * pick(probs, actions)[:, None],
    }.get(slip, taken - probs)
    return {
        "no advantage": score,
        "columns": advantages * score,
        "bracket": advantages[:, None] * taken - probs,
    }.get(slip, advantages[:, None] * score)


FALL = "Whose probabilities fall when that action's rises?"
INTRA_OPTION_STEP = slips(
    step_with,
    {
        "taken only": ("only the action that was taken moves", FALL),
        "downhill": ("the step goes downhill", "Should a good action's logit rise or fall?"),
        "every row": (
            "each action that any step took gets its 1 in every row",
            "Which entries does `x[:, actions]` pick, and which does `x[rows, actions]`?",
        ),
        "no probs": ("the score has no −π", FALL),
        "all rise": ("every action gets the 1", FALL),
        "one prob": ("every entry subtracts the taken action's π", "Whose π belongs to logit b?"),
        "of prob": ("this is the gradient of π, and not of log π", "What is a score?"),
        "no advantage": ("the advantage is not used", "Should a bad action grow likelier too?"),
        "columns": (
            "the advantages multiply the columns, and not the rows",
            "Which axis of [B, A] does a tensor of [B] line up with?",
        ),
        "bracket": ("the advantage multiplies only the 1", "Should each row add up to 0?"),
    },
)


def stopping_with(slip: str, b: Tensor, q: Tensor, v: Tensor, end: Tensor, cost: float) -> Tensor:
    bracket = {
        "cost sign": q - v - cost,
        "sign": v - q + cost,
        "uphill": v - q - cost,
        "no cost": q - v,
        "half held": q.detach() - v + cost,
    }.get(slip, q - v + cost)
    held = bracket if slip in ("live", "half held") else bracket.detach()
    counted = {"terminal": end | True, "inverted": end}.get(slip, ~end)
    losses = {"going on": 1 - b, "log": b.log(), "frozen": b.detach()}.get(slip, b) * held * counted
    return losses.sum() / {"sum": 1, "divisor": int(counted.sum())}.get(slip, losses.numel())


WORSE = "Should an option that is worse than a fresh choice stop more often, or less?"
LYING = "Could the critic lower this loss by lying?"
TERMINATION_LOSS = slips(
    stopping_with,
    {
        "cost sign": (
            "the cost has the wrong sign",
            "Should a cost of switching make options longer or shorter?",
        ),
        "sign": ("the advantage has the wrong sign", WORSE),
        "uphill": ("the whole loss has the wrong sign", WORSE),
        "no cost": ("the cost is left out", "What would keep an option long?"),
        "terminal": ("terminal states count", "What is there to decide once the episode is over?"),
        "inverted": ("only terminal states count", "What does True in `terminated` say?"),
        "live": ("the gradient flows into the values", LYING),
        "half held": ("the gradient flows into V", LYING),
        "frozen": ("no gradient reaches β", "Which factor is this loss there to train?"),
        "going on": ("the bracket multiplies 1 − β", "Is β the chance to stop, or to go on?"),
        "log": ("the bracket multiplies log β", "Is this a sampled action, or an exact slope?"),
        "sum": ("the steps are summed", "Should a larger batch take a larger step?"),
        "divisor": ("terminal steps are left out of the count", "What is the mean taken over?"),
    },
)
