"""The mistakes that chapter 14's checks know."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_book.blocks import episodic
from rl_book.blocks.networks import pick
from rl_book.blocks.returns import rescale, retrace, unrescale
from rl_book.exercises.judging import THROUGH, Function, slips


def nearest_with(slip: str, embeddings: Tensor, memories: Tensor, counts: Tensor, k: int) -> Tensor:
    gaps = (memories[:1] if slip == "shared" else memories) - embeddings[:, None]
    distances = {
        "root": gaps.norm(dim=2),
        "mean": gaps.square().mean(dim=2),
        "absolute": gaps.abs().sum(dim=2),
        "sum first": gaps.sum(dim=2).square(),
    }.get(slip, gaps.square().sum(dim=2))
    room = memories.shape[1]
    counts = {
        "rubbish": counts + room,
        "one more": counts + 1,
        "one fewer": counts - 1,
        "wrapped": counts % room,
    }.get(slip, counts)
    empty = (torch.arange(room) >= counts[:, None]) ^ (slip == "inverted")
    distances = distances.masked_fill(empty, 0.0 if slip == "zero" else torch.inf)
    if slip != "unsorted":
        distances = distances.sort(dim=1, descending=slip == "farthest").values
    return distances[:, :k]


NEAREST_DISTANCES = slips(
    nearest_with,
    {
        "root": ("the distances are not squared", "What does the kernel expect?"),
        "mean": ("you take the mean of the squares", "How did Pythagoras combine them?"),
        "absolute": ("you add absolute differences", "What is a squared distance made of?"),
        "sum first": ("you square the sum of the differences", "Should two of them cancel?"),
        "shared": ("every copy searches the first copy's memory", "Whose episode is it?"),
        "rubbish": (
            "empty rows count as neighbours",
            "What is in the rows that this episode has not written?",
        ),
        "one more": ("one row too many counts as filled", "Which rows does a count of 1 fill?"),
        "one fewer": ("the last filled row is left out", "Which rows does a count of 1 fill?"),
        "wrapped": ("a memory that has gone round loses rows", "How many of its rows are filled?"),
        "inverted": ("the filled rows are masked, and not the empty ones", "What does True mean?"),
        "zero": ("an empty row gets a distance of 0", "Is that far away, or as near as can be?"),
        "unsorted": ("the distances are not sorted", "Are the first rows the nearest?"),
        "farthest": ("you take the farthest rows", "Which end does `topk` take, unless told?"),
    },
)


def kernel_with(slip: str, distances: Tensor, mean: float) -> Tensor:
    allowance = episodic.CLUSTER
    gaps = {
        "no mean": distances - allowance,
        "mean squared": distances / mean**2 - allowance,
        "squared": distances**2 / mean - allowance,
        "no allowance": distances / mean,
        "allowance first": (distances - allowance) / mean,
    }.get(slip, distances / mean - allowance)
    gaps = gaps if slip == "negative" else gaps.clamp(min=0)
    width = episodic.FLOOR if slip == "wide" else episodic.KERNEL_EPSILON
    shares = width / (gaps + width)
    visits = shares.mean(dim=1) if slip == "average" else shares.sum(dim=1)
    similarity = {
        "inside": (visits + episodic.FLOOR).sqrt(),
        "no root": visits + episodic.FLOOR,
        "each root": shares.sqrt().sum(dim=1) + episodic.FLOOR,
        "no floor": visits.sqrt(),
    }.get(slip, visits.sqrt() + episodic.FLOOR)
    paid = {
        "no cut": torch.tensor(True),
        "early cut": visits <= episodic.MOST_SIMILAR,
        "inverted": similarity > episodic.MOST_SIMILAR,
    }.get(slip, similarity <= episodic.MOST_SIMILAR)
    return paid * similarity if slip == "upside down" else paid / similarity


EPISODIC_REWARDS = slips(
    kernel_with,
    {
        "no mean": (
            "the distances are not divided by their mean",
            "Should the reward change if every embedding is doubled?",
        ),
        "mean squared": ("you square the mean", "What is it the mean of?"),
        "squared": ("the distances are squared again", "What does `nearest_distances` return?"),
        "no allowance": ("ξ is not subtracted", "When is a neighbour the same state?"),
        "allowance first": ("you subtract ξ before you divide", "In what units is ξ?"),
        "negative": ("a gap can fall below 0", "What is the kernel of the very same place?"),
        "wide": ("the kernel has 0.001 in place of 0.0001", "Which small number goes where?"),
        "average": ("you average the kernels", "Should four visits count for more than one?"),
        "inside": ("the 0.001 is under the root", "What should an empty memory pay?"),
        "no root": ("there is no root", "What should the fourth return visit pay?"),
        "each root": ("you take the root of each kernel", "What is it that counts the visits?"),
        "no floor": ("the 0.001 is left out", "What would an empty memory pay?"),
        "no cut": ("a worn-out state is still paid", "What happens when S is over 8?"),
        "early cut": ("the count is cut at 8, and not its root", "After how many visits is S 8?"),
        "inverted": ("only a worn-out state is paid", "On which side of 8 is the reward 0?"),
        "upside down": ("you return S itself", "Should more visits pay more?"),
    },
)


def inverse_with(
    slip: str, classify: Function, now: Tensor, later: Tensor, taken: Tensor
) -> Tensor:
    halves = {
        "swapped": [later, now],
        "later fixed": [now, later.detach()],
        "earlier fixed": [now.detach(), later],
        "both fixed": [now.detach(), later.detach()],
        "difference": [now, later - now],
    }.get(slip, [now, later])
    logits = classify(torch.cat(halves, dim=1))
    scores = {
        "twice": logits.softmax(dim=1).log_softmax(dim=1),
        "logits": logits,
        "no log": logits.softmax(dim=1),
        "axis": logits.log_softmax(dim=0),
        "sign": -logits.log_softmax(dim=1),
    }.get(slip, logits.log_softmax(dim=1))
    surprises = -pick(scores, taken)
    return surprises.sum() if slip == "sum" else surprises.mean()


INVERSE_LOSS = slips(
    inverse_with,
    {
        "swapped": (
            "the later embedding comes first",
            "In which order does the classifier read its halves?",
        ),
        "later fixed": (
            "the later embedding is detached",
            "It is an input here, and no target. Is there anything to protect it from?",
        ),
        "earlier fixed": ("the earlier embedding is detached", "Which network is this loss for?"),
        "both fixed": ("no gradient reaches either embedding", "Which network is this loss for?"),
        "difference": ("the classifier is given a difference", "What are its two halves?"),
        "twice": (
            "the logits go through a softmax twice",
            "What does `cross_entropy` do to its input?",
        ),
        "logits": (
            "the logits are used as if they were log-probabilities",
            "What stops the classifier from raising them all?",
        ),
        "no log": ("the logarithm is missing", "How surprising is an action with a chance of 0?"),
        "axis": ("the softmax runs over the batch", "Which chances should add up to 1?"),
        "sign": ("the sign is wrong", "Should a good guess raise the loss, or lower it?"),
        "sum": ("you sum over the batch", "Should a larger batch have a larger loss?"),
    },
)


def multipliers_with(slip: str, errors: Tensor, mean: float, std: float) -> Tensor:
    unusual = (errors - mean) / std
    unclipped = {
        "raw": errors,
        "no 1": unusual,
        "brackets": 1 + errors - mean / std,
        "variance": 1 + unusual / std,
        "no mean": 1 + errors / std,
        "no deviation": 1 + errors - mean,
        "sign": 1 - unusual,
    }.get(slip, 1 + unusual)
    limits = {
        "no floor": (-np.inf, 5),
        "no ceiling": (1, np.inf),
        "no clip": (-np.inf, np.inf),
        "floor 0": (0, 5),
        "1 last": (2, 6),
    }
    return unclipped.clamp(*limits.get(slip, (1, 5)))


LIFELONG_MULTIPLIERS = slips(
    multipliers_with,
    {
        "no floor": (
            "the multiplier can fall below 1",
            "What would become of the episodic reward in a place that is well known?",
        ),
        "no ceiling": ("the multiplier can rise above 5", "What would one freak error do?"),
        "no clip": ("you do not clip", "Between which numbers must the multiplier lie?"),
        "floor 0": ("the floor is 0", "What is left of the episodic reward when novelty fades?"),
        "1 last": ("you add the 1 after you clip", "What should a usual error give?"),
        "raw": ("the raw error is used", "What units is an error in?"),
        "no 1": ("the 1 is not added", "What should an error one deviation above the mean give?"),
        "brackets": ("the difference has lost its brackets", "What is divided by the deviation?"),
        "variance": ("you divide by the variance", "Which has the units of an error?"),
        "no mean": ("you do not subtract the mean", "What should a usual error give?"),
        "no deviation": ("you do not divide by the deviation", "What units is an error in?"),
        "sign": (
            "the sign is wrong",
            "Is it a large error that marks a new place, or a small one?",
        ),
    },
)


def discounts_with(slip: str, count: int, long: float, short: float) -> np.ndarray:
    places = np.arange(count)
    x = {
        "short": places / count,
        "lone": places / (count - 1 or np.nan),
        "from 1": (places + 1) / count,
        "reversed": 1 - np.linspace(0, 1, count),
        "same": np.zeros(count),
    }.get(slip, np.linspace(0, 1, count))
    first, second = (1 - long) ** (1 - x), (1 - short) ** x
    return {
        "even": np.linspace(long, short, count),
        "ratios": long ** (1 - x) * short**x,
        "horizons": 1 - 1 / np.linspace(1 / (1 - long), 1 / (1 - short), count),
        "complement": first * second,
        "added": 1 - first - second,
    }.get(slip, 1 - first * second)


ARM_DISCOUNTS = slips(
    discounts_with,
    {
        "even": (
            "the discounts are evenly spaced",
            "Is it the discounts or the horizons that should fall in equal ratios?",
        ),
        "ratios": ("the discounts themselves fall in equal ratios", "What is a horizon?"),
        "horizons": ("the horizons shrink by the same amount", "Is 20 halfway from 100 to 4?"),
        "reversed": ("the arms are in reverse", "Which arm has to see the distant goal?"),
        "complement": ("you return 1 − γ", "What is on the left of the formula?"),
        "added": ("you add the two factors", "What should the first arm get?"),
        "short": ("you divide by N, and not by N − 1", "What is x for the last arm?"),
        "lone": ("a lone arm gets 0 / 0", "What is N − 1 when there is one arm?"),
        "from 1": ("the arms are counted from 1", "Which arm should get `long` itself?"),
        "same": ("every arm gets the same discount", "Do the curious arms need to see as far?"),
    },
)


def traces_with(slip: str, policy: Tensor, actions: Tensor, mu: Tensor, lam: float) -> Tensor:
    pi = pick(policy[1:] if slip == "next π" else policy[:-1], actions)
    ratios = {"upside down": mu / pi, "no μ": pi}.get(slip, pi / mu)
    return {
        "no lambda": ratios.clamp(max=1),
        "no cut": lam * ratios,
        "lambda inside": (lam * ratios).clamp(max=1),
        "floor": lam * ratios.clamp(min=1),
    }.get(slip, lam * ratios.clamp(max=1))


def retrace_with(slip: str, rewards: Tensor, q: Tensor, policy: Tensor, *rest: Any) -> Tensor:
    actions, behaviour, terminated, truncated, gamma, lam = rest
    values = q if slip in ("no inverse", "neither") else unrescale(q)
    following = {
        "maximum": values[1:].amax(dim=2),
        "mean": values[1:].mean(dim=2),
        "early": (policy[:-1] * values[1:]).sum(dim=2),
        "own": (policy * values)[:-1].sum(dim=2),
        "average first": unrescale((policy * q)[1:].sum(dim=2)),
        "next rescaled": (policy * q)[1:].sum(dim=2),
    }.get(slip, (policy * values)[1:].sum(dim=2))
    taken = pick(
        {"taken rescaled": q[:-1], "taken next": values[1:]}.get(slip, values[:-1]), actions
    )
    terminated, truncated = {
        "through": (terminated & False, terminated | truncated),
        "flags": (truncated, terminated),
        "limit": (terminated | truncated, truncated),
    }.get(slip, (terminated, truncated))
    rewards = rescale(rewards) if slip == "rewards" else rewards
    traces = traces_with(slip, policy, actions, behaviour, lam)
    targets = retrace(rewards, taken, following, traces, terminated, truncated, gamma)
    return targets if slip in ("no rescale", "neither") else rescale(targets)


TRANSFORMED_RETRACE = slips(
    retrace_with,
    {
        "no inverse": ("rewards are added to rescaled values", "What units is `q` in?"),
        "no rescale": ("the result is not rescaled", "What units does the network use?"),
        "neither": ("neither h nor its inverse is used", "What units is `q` in?"),
        "rewards": ("you rescale the rewards too", "In what units are the sums done?"),
        "average first": ("you average under π before you undo h", "Does h respect sums?"),
        "next rescaled": ("the successors' values are still rescaled", "What are they added to?"),
        "taken rescaled": (
            "the values of the actions taken are still rescaled",
            "What are they subtracted from?",
        ),
        "taken next": ("an action's value is read from the next row", "Where was it taken?"),
        "maximum": ("the successor's best value is used", "Whose value is being learned?"),
        "mean": ("a successor's actions all weigh the same", "Whose value is being learned?"),
        "early": ("a successor is weighted by the π before it", "Which rows belong together?"),
        "own": ("a step bootstraps from its own state", "Which rows are the successors?"),
        "through": THROUGH,
        "flags": ("the two flags are swapped", "Which of them drops the successor's value?"),
        "limit": (
            "you treat a time limit as a termination",
            "Does the future stop with the clock?",
        ),
        "no lambda": ("λ is left out", "What does a trace consist of?"),
        "no cut": ("the ratios are not cut at 1", "What keeps their product small?"),
        "lambda inside": (
            "you put λ inside the minimum",
            "What is the largest that a trace can be?",
        ),
        "floor": ("the ratios are made at least 1", "Which argument of `clamp` takes a minimum?"),
        "upside down": ("the ratio is upside down", "What if π would never take the action?"),
        "no μ": ("π is not divided by μ", "What was the player's chance stored for?"),
        "next π": ("the ratio takes π from the next row", "In which state was the action taken?"),
    },
)
