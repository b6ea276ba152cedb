"""The check of chapter 12's whole loss."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rl_book.blocks.networks import pick
from rl_book.blocks.returns import gae
from rl_book.exercises.ch03 import numbers
from rl_book.exercises.judging import THROUGH, Case, Exercise, Function, call_with_gradients, slips


class Outputs(NamedTuple):
    logits: Tensor  # [T, B, A]
    extrinsic: Tensor  # [T, B]
    intrinsic: Tensor  # [T, B]


WHERE = "new", "here", "there", "onward"
OUTPUTS = [f"{where}.{name}" for where in WHERE for name in Outputs._fields]
STEPS = "action", "reward", "bonus", "terminated", "truncated"


def cases(rng: np.random.Generator) -> Iterator[Case]:
    def case(outputs: list[Tensor], steps: list[Tensor], **settings: float) -> Case:
        usual = {"gamma": 0.75, "intrinsic_gamma": 0.5, "lam": 0.5, "beta": 0.5, "entropy_coef": 0}
        names = OUTPUTS + [f"steps.{name}" for name in STEPS]
        return dict(zip(names, outputs + steps, strict=True)) | usual | settings

    def two_copies(terminated: bool, truncated: bool) -> Case:
        even, values = torch.zeros(1, 2, 2), torch.tensor([[[1.0, 0.0]], [[4.0, 2.0]]])
        onward = torch.tensor([3 if terminated or truncated else 2, 2])
        outputs = [each for scale in (0.5, 1, 2, onward) for each in (even, *(scale * values))]
        steps = [0, 1], [1.0, 0.0], [2.0, 0.0], [terminated, False], [truncated, False]
        return case(outputs, [torch.tensor([each]) for each in steps])

    yield two_copies(False, False)
    yield two_copies(True, False)
    yield two_copies(False, True)
    # Small values, so that the critics' squares do not drown the actor's term.
    shapes = (4, 2, 3), (4, 2), (4, 2)
    outputs = [numbers(rng, *shape) / 20 for _ in WHERE for shape in shapes]
    places = torch.arange(8).view(4, 2)
    steps = [places % 3, *numbers(rng, 2, 4, 2).abs() / 10, places == 2, places == 5]
    yield case(outputs, steps, gamma=0.9, intrinsic_gamma=0.6, lam=0.8, beta=2, entropy_coef=0.3)


def observe(function: Function, case: Case) -> Any:
    def flat(*values: Any) -> Any:
        given = dict(zip(case, values, strict=True))
        outputs = [
            Outputs(*(given.pop(f"{where}.{name}") for name in Outputs._fields)) for where in WHERE
        ]
        steps = SimpleNamespace(**{name: given.pop(f"steps.{name}") for name in STEPS})
        return function(*outputs, steps, SimpleNamespace(**given))

    return call_with_gradients(*OUTPUTS[:3])(flat, case)


def actor_loss(logits: Tensor, old: Tensor, actions: Tensor, gains: Tensor, bonus: float) -> Tensor:
    log_probs = logits.log_softmax(dim=-1)
    ratios = pick(log_probs - old.log_softmax(dim=-1), actions).exp()
    gains = (gains - gains.mean()) / (gains.std() + 1e-8)
    objective = torch.minimum(ratios * gains, ratios.clamp(0.8, 1.2) * gains)
    return -(objective - bonus * (log_probs.exp() * log_probs).sum(dim=-1)).mean()


def advantages_with(
    slip: str, here: Outputs, there: Outputs, onward: Outputs, steps: Any, settings: Any
) -> tuple[Tensor, Tensor]:  # [T, B] each
    ends, never = (steps.terminated, steps.truncated), torch.zeros_like(steps.terminated)
    gammas = settings.gamma, settings.intrinsic_gamma
    gammas = {"one γ": gammas[:1] * 2, "swapped γ": gammas[::-1]}.get(slip, gammas)

    own_ends = {"flags": ends[::-1], "through": (never, never)}.get(slip, ends)
    ahead = (onward if slip == "extrinsic onward" else there).extrinsic
    rewards = steps.reward + settings.beta * steps.bonus * (slip == "mixed")
    extrinsic = gae(rewards, here.extrinsic, ahead, *own_ends, gammas[0], settings.lam)

    own_ends = {
        "episodic": ends,
        "episodic onward": ends,
        "time limit": (never, steps.truncated),
    }.get(slip, (never, never))
    ahead = (there if slip in ("episodic", "intrinsic after") else onward).intrinsic
    bonuses = steps.bonus * (settings.beta if slip == "scaled" else 1)
    return extrinsic, gae(bonuses, here.intrinsic, ahead, *own_ends, gammas[1], settings.lam)


def loss_with(slip: str, new: Outputs, here: Outputs, *rest: Any) -> Tensor:
    *_, steps, settings = rest
    now = Outputs(*(each.detach() for each in new))
    extrinsic, intrinsic = advantages_with(slip, now if slip == "new values" else here, *rest)
    mixed = extrinsic + {"no β": 1, "no bonus": 0}.get(slip, settings.beta) * intrinsic
    gains = {"shared": (mixed, mixed), "β in target": (extrinsic, settings.beta * intrinsic)}.get(
        slip, (extrinsic, intrinsic)
    )
    base = now if slip == "new base" else here
    errors = [
        old * (slip != "no value") + gain - value
        for old, gain, value in zip(base[1:], gains, new[1:], strict=True)
    ]
    critics = [(each**2).mean() / (1 if slip == "no half" else 2) for each in errors]
    logits = (here.logits, new.logits) if slip == "order" else (new.logits, here.logits)
    acting = actor_loss(*logits, steps.action, mixed, settings.entropy_coef)
    return (
        (-acting if slip == "sign" else acting) + critics[0] + critics[1] * (slip != "one critic")
    )


def curious_loss(
    new: Outputs, here: Outputs, there: Outputs, onward: Outputs, steps: Any, settings: Any
) -> Tensor:  # []
    """The loss of the actor and of both critics."""
    return loss_with("", new, here, there, onward, steps, settings)


RUNS_ON = "Which flags should a return that never stops be given?"
SUCCESSOR = "In Diagram 12.1, which observation does each return go on from?"
TARGET = "What is each critic's target?"
CURIOUS_LOSS = Exercise(
    curious_loss,
    cases,
    hints=(
        "Call `gae` twice, each time with old values alone. `new` appears only in the three terms.",
        "The intrinsic call takes `onward` for its successors, and flags that are all False.",
        "Mix the two advantages for `actor_loss`, and keep them apart for the critics' targets.",
    ),
    mistakes=slips(
        loss_with,
        {
            "episodic": ("the intrinsic return is episodic", RUNS_ON),
            "episodic onward": ("the intrinsic return stops at the flags", RUNS_ON),
            "time limit": ("the intrinsic return is cut at a time limit", RUNS_ON),
            "intrinsic after": ("the intrinsic return goes on from `after`", SUCCESSOR),
            "extrinsic onward": ("the extrinsic return goes on from `onward`", SUCCESSOR),
            "through": THROUGH,
            "flags": ("the two flags are swapped", "In which order does `gae` take them?"),
            "one γ": ("both returns have the same discount", "What is `intrinsic_gamma` for?"),
            "swapped γ": ("the two discounts are swapped", "Which return looks further ahead?"),
            "mixed": ("the extrinsic reward has the bonus in it", "How often is it then paid?"),
            "scaled": ("β scales the bonus as well as its advantage", "Where does β belong?"),
            "no β": ("the advantages are added without β", "What says how much curiosity counts?"),
            "no bonus": ("the actor learns from the extrinsic advantage alone", "Who is curious?"),
            "new values": (
                "the advantages come from the new values",
                "Should the targets move from one pass over the rollout to the next?",
            ),
            "shared": ("both critics learn from the mixed advantage", TARGET),
            "β in target": ("the intrinsic critic's target has β in it", TARGET),
            "new base": ("the targets start from the new values", TARGET),
            "no value": ("the critics are fitted to the advantages", TARGET),
            "no half": ("the critics' terms have no ½", "What is the slope of ½x²?"),
            "one critic": ("the intrinsic critic has no loss", "How is it to learn?"),
            "order": ("the new and the old logits are swapped", "Which have the gradient?"),
            "sign": ("the actor's term has the wrong sign", "Is `actor_loss` a loss already?"),
        },
    ),
    observe=observe,
)
