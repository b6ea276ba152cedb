"""The mistakes that chapter 15's checks know."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from rl_book.blocks.returns import rescale, unrescale
from rl_book.exercises.judging import Function, slips

TOTAL = "the returns are added, not averaged", "Is a popular arm a good one?"


def mixture_with(slip: str, extrinsic: Tensor, intrinsic: Tensor, scales: Tensor) -> Tensor:
    task, bonus = unrescale(extrinsic), unrescale(intrinsic)
    return {
        "added": extrinsic + scales * intrinsic,
        "no rescale": task + scales * bonus,
        "no inverse": rescale(extrinsic + scales * intrinsic),
        "one inverse": rescale(task + scales * intrinsic),
        "swapped": unrescale(rescale(extrinsic) + scales * rescale(intrinsic)),
        "β inside": rescale(task + unrescale(scales * intrinsic)),
        "no β": rescale(task + bonus),
        "wrong β": rescale(scales * task + bonus),
        "β for both": rescale(scales * (task + bonus)),
        "blend": rescale((1 - scales) * task + scales * bonus),
    }[slip]


MIXED_Q = slips(
    mixture_with,
    {
        "added": ("the rescaled values are added", "Is h(a) + h(b) equal to h(a + b)?"),
        "no rescale": (
            "the result is not rescaled",
            "What units does the rest of the agent expect?",
        ),
        "no inverse": ("you never undo h", "In what units do the networks answer?"),
        "one inverse": ("only the extrinsic value is unsquashed", "Is the other one rescaled?"),
        "swapped": ("h and its inverse are swapped", "Which of them turns 3 into about 15?"),
        "β inside": ("β multiplies a rescaled value", "Is h⁻¹(βx) equal to β h⁻¹(x)?"),
        "no β": ("β is missing", "What would tell one arm from another?"),
        "wrong β": ("β scales the extrinsic value", "What should an arm with β = 0 care about?"),
        "β for both": ("β scales both values", "What should an arm with β = 0 care about?"),
        "blend": (
            "the extrinsic value is scaled by 1 − β",
            "Is a curious arm paid less for a coin?",
        ),
    },
)


def split_with(slip: str, targets_of: Function, mix: Function, *pairs: Sequence[Tensor]) -> list:
    rewards, online, target = pairs
    q_policy = {
        "target": mix(*target),
        "sum": online[0] + online[1],
        "swapped": mix(online[1], online[0]),
        "extrinsic": online[0],
        "intrinsic": online[1],
    }.get(slip, mix(*online))
    q_policies = {"selfish": online, "roles": target}.get(slip, [q_policy] * 2)
    q_targets = {
        "online": online,
        "mixed targets": [mix(*target)] * 2,
        "one target": [target[0]] * 2,
        "roles": [q_policy] * 2,
    }.get(slip, target)
    rewards = {
        "mixed": [mix(*rewards), rewards[1]],
        "all mixed": [mix(*rewards)] * 2,
        "total": [rewards[0] + rewards[1]] * 2,
        "one reward": [rewards[0]] * 2,
    }.get(slip, rewards)
    targets = list(map(targets_of, rewards, q_policies, q_targets))
    return targets[::-1] if slip == "order" else targets


SPLIT_TARGETS = slips(
    split_with,
    {
        "selfish": ("each network follows its own best action", "Can an agent take both?"),
        "target": ("the target networks select", "In double Q-learning, who selects?"),
        "sum": ("you add the online values, without `mix`", "What has become of β, and of h?"),
        "swapped": ("`mix` is given the intrinsic values first", "Which of the two does β scale?"),
        "extrinsic": ("the extrinsic network alone selects", "What does a curious arm act on?"),
        "intrinsic": ("the intrinsic network alone selects", "What does an arm act on?"),
        "online": ("the online networks evaluate", "What is a target network for?"),
        "mixed targets": ("`q_target` is mixed", "Whose future rewards does each network predict?"),
        "one target": (
            "one target network evaluates both",
            "Whose future rewards does it predict?",
        ),
        "roles": ("`q_policy` and `q_target` are swapped", "In which order are they passed?"),
        "mixed": ("Q_e learns from the mixed reward", "How often is the bonus then paid?"),
        "all mixed": ("both networks learn from the mixed reward", "Why are there two of them?"),
        "total": ("each network learns from both rewards", "How often is each reward then paid?"),
        "one reward": ("both networks learn from the extrinsic reward", "Who learns the bonus?"),
        "order": ("the pair is in the wrong order", "Which part comes first in every pair?"),
    },
)


def scores_with(slip: str, arms: np.ndarray, returns: np.ndarray, count: int) -> np.ndarray:
    def score(own: np.ndarray) -> float:
        if not (pulls := len(own)):
            return {"absent": 1.0, "zero": 0.0, "written off": -np.inf}.get(slip, np.inf)
        worth = {"total": own.sum(), "window": own.sum() / len(arms), "latest": own[-1]}
        bonus = {
            "no root": 1 / pulls,
            "no bonus": 0.0,
            "log": (np.log(len(arms)) / pulls) ** 0.5,
            "minus": -(pulls**-0.5),
            "one more": (pulls + 1) ** -0.5,
        }
        return worth.get(slip, own.mean()) + bonus.get(slip, pulls**-0.5)

    return np.array([score(returns[arms == arm]) for arm in range(count)])


UCB_SCORES = slips(
    scores_with,
    {
        "total": TOTAL,
        "window": ("you divide by the length of the window", "Over which episodes is the mean?"),
        "latest": ("only an arm's latest return counts", "What if it was played twice?"),
        "no root": ("the bonus falls as 1/N", "How does a mean's uncertainty fall?"),
        "no bonus": ("there is no bonus", "Why would an unlucky arm be tried again?"),
        "log": ("the bonus has Chapter 1's logarithm", "What does that job here?"),
        "minus": ("you subtract the bonus", "Should doubt draw the bandit, or put it off?"),
        "one more": ("you add 1 to each count", "What bonus does an arm get after one episode?"),
        "absent": ("an absent arm gets a finite score", "Will it ever be tried again?"),
        "zero": ("an absent arm scores 0", "Will it ever be tried again?"),
        "written off": ("an absent arm scores minus infinity", "Will it ever be tried again?"),
    },
)


def best_with(slip: str, arms: np.ndarray, returns: np.ndarray, count: int) -> int:
    arms = {"first": arms[:1], "wrapped": arms % count}.get(slip, arms)

    def score(played: np.ndarray) -> float:
        own = returns[: len(arms)][played]
        if not len(own):
            return 0.0 if slip == "absent" else -np.inf
        means = [row[at].mean() for row, at in zip(returns, played, strict=False) if at.any()]
        return {
            "total": own.sum(),
            "bonus": own.mean() + len(own) ** -0.5,
            "record": own.max(),
            "popular": len(own),
            "unpooled": np.mean(means),
        }.get(slip, own.mean())

    scores = np.array([score(arms == arm) for arm in range(count)])
    if slip == "positive" and scores.max() <= 0:
        return 0
    is_late = slip == "tie" and np.isfinite(scores.max())
    return int(count - 1 - scores[::-1].argmax() if is_late else scores.argmax())


BEST_ARM = slips(
    best_with,
    {
        "total": TOTAL,
        "absent": ("an arm that was never played scores 0", "What if returns are below 0?"),
        "positive": ("only a mean above 0 can win", "What if all the returns are below 0?"),
        "bonus": ("the bonus is still added", "Is a test the time to explore?"),
        "record": ("the best single episode decides", "Could that have been luck?"),
        "popular": ("the arm that was played most often wins", "What do we want of the arm?"),
        "tie": ("a tie goes to the higher arm", "Should an equal score replace the best so far?"),
        "first": ("only the first actor's window is read", "What does each row hold?"),
        "wrapped": ("an empty slot counts for the last arm", "What does an index of −1 pick?"),
        "unpooled": ("you average each actor's means", "Should one episode weigh as much as five?"),
    },
)
