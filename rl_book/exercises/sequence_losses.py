"""What the checks of R2D2's and Agent57's losses share: toy networks, batches, and common slips.

A case lists only the parts of a batch that matter to it, under the names that a reader knows.
"""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rl_book.exercises.ch03 import numbers
from rl_book.exercises.judging import Case, Function, NotYet, require_unchanged
from rl_book.parts.ch11 import Sequence, burned_in, unroll

# From a case: the online and the target network's values, the class of a step, and the settings.
Reader = Callable[[Case], tuple[Tensor, Tensor, Any, Any]]

RECURRENT = "add their state to Q, where state = state / 2 (target: / 4) + reward"
USUAL = {"steps.terminated": "no termination", "mask": "no padding", "weights": "weights of 1"}


class Table(nn.Module):
    """A network that looks its values up. An observation is a row and a column of the table."""

    def __init__(self, values: Tensor, keep: float, is_recurrent: bool) -> None:
        super().__init__()
        self.values, self.keep = nn.Parameter(values.clone()), nn.Parameter(torch.tensor(keep))
        self.is_recurrent, self.action_count = is_recurrent, values.shape[-1]

    def extras(self, steps: Any) -> Tensor:
        return steps.reward[..., None]

    def forward(self, observations: Tensor, extras: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        rows = []
        for (row, column), reward in zip(observations.long().mT, extras, strict=True):
            q, state = self.values[row, column], self.keep * state + reward
            rows.append(q + self.is_recurrent * state.view(-1, *[1] * (q.ndim - 1)))
        return torch.stack(rows), state


def one_sequence(fields: Case, **settings: Any) -> Case:
    """A case with a batch of one. Each field is a list over time, and is given its axis B."""
    case = {name: torch.tensor(rows)[:, None] for name, rows in fields.items()} | settings
    usual = [words for name, words in USUAL.items() if name not in case]
    return case | ({"otherwise": ", ".join(usual)} if usual else {})


def beside_its_first_step(fields: Case, **settings: Any) -> Case:
    """A batch of two: a sequence of two steps, and a copy whose second step is padding."""
    case = one_sequence(fields | {"mask": [True, True]}, **settings)
    for name, value in case.items():
        if isinstance(value, Tensor):
            case[name] = value.repeat_interleave(2, dim=min(1, value.ndim - 1))
    case["mask"][1, 1] = False
    return case


def stored(state: float, reward: float) -> Case:
    """What makes a batch of one depend on its stored state, and on a burn-in of one step."""
    return {
        "both networks": RECURRENT,
        "state": torch.tensor([[state]]),
        "burn_in.reward": torch.tensor([[reward]]),
    }


def random_batch(rng: np.random.Generator) -> Case:
    """Five sequences with room for four steps. Two terminate, and two end at a time limit."""
    lengths, rows = torch.tensor([4, 2, 3, 4, 1]), torch.arange(5)[:, None]
    return {
        "steps.action": torch.tensor(rng.integers(3, size=(5, 5))),
        "steps.reward": numbers(rng, 5, 5) / 4,
        "steps.terminated": (rows >= lengths) & torch.tensor([False, True, False, True, False]),
        "mask": rows[:-1] < lengths,
        "weights": torch.tensor([1, *rng.integers(2, 9, 4) / 10]).float(),
        "both networks": RECURRENT,
        "state": numbers(rng, 5, 1) / 4,
        "burn_in.reward": numbers(rng, 2, 5) / 4,
        "has_burn_in": torch.tensor([True, True, False, True, False]),
    }


def arguments_for(read: Reader, case: Case) -> tuple[Table, Table, Sequence, Tensor, Any]:
    online, target, step, settings = read(case := copy.deepcopy(case))
    rows, count = case["steps.action"].shape
    places = torch.cartesian_prod(torch.arange(rows), torch.arange(count)).view(rows, count, 2)
    fields = {
        name: case.get(f"steps.{name}", torch.full((rows, count), step._field_defaults[name]))
        for name in step._field_defaults
    }
    arms = {"arm": case["arms"].repeat(rows, 1)} if "arms" in case else {}
    steps = step(observation=places.float(), **arms, **fields)
    lead = case.get("burn_in.reward", torch.zeros(1, count))
    mask = case.get("mask", torch.ones(rows - 1, count, dtype=torch.bool))
    batch = Sequence(
        burn_in=step(*(field[: len(lead)].clone() for field in steps))._replace(reward=lead),
        steps=steps,
        mask=mask,
        truncated=torch.arange(1, rows)[:, None] >= mask.sum(dim=0),
        state=case.get("state", torch.zeros(count, 1)),
        has_burn_in=case.get("has_burn_in", torch.full((count,), "state" in case)),
    )
    networks = Table(online, 0.5, "state" in case), Table(target, 0.25, "state" in case)
    return *networks, batch, case.get("weights", torch.ones(count)), settings


def tensors_of(batch: Sequence, weights: Tensor) -> Case:
    steps = {f"batch.steps.{name}": field for name, field in batch.steps._asdict().items()}
    others = {f"batch.{name}": getattr(batch, name) for name in Sequence._fields[2:]}
    return steps | others | {"weights": weights}


def observe_loss(read: Reader, function: Function, case: Case) -> Case:
    online, target, batch, weights, settings = arguments_for(read, case)
    before = {name: each.clone() for name, each in tensors_of(batch, weights).items()}
    result = function(online, target, batch, weights, settings)
    require_unchanged(before, tensors_of(batch, weights))
    loss, errors = loss_and_errors(result, batch.mask)
    if online.values.grad is not None:
        raise NotYet("Return the loss, and leave `backward` to the learner.")
    if not target.values.requires_grad:
        raise NotYet(
            "Your function freezes the target network, and `receive` passes the online one in its\n"
            "place. Keep the gradient out of the targets without changing either network."
        )
    if loss.requires_grad:
        loss.backward()
    values, keep = (torch.zeros_like(w) if w.grad is None else w.grad for w in online.parameters())
    return {
        "TD errors": torch.where(batch.mask, errors.detach(), 0.0),
        "loss": loss.detach(),
        "gradient in the TD errors": "some" if errors.requires_grad else "none",
        "gradient in the target network": "none" if target.values.grad is None else "some",
        "gradient for the online Q": values,
        "gradient for its recurrence": keep,
    }


def loss_and_errors(result: Any, mask: Tensor) -> tuple[Tensor, Tensor]:
    if not (isinstance(result, tuple | list) and len(result) == 2):
        raise NotYet("Return 2 things, in this order: the loss, and the TD errors.")
    loss, errors = result
    if not (isinstance(loss, Tensor) and loss.ndim == 0):
        raise NotYet("The loss comes first: one number, as a tensor, for `backward` to start from.")
    if not (isinstance(errors, Tensor) and errors.shape == mask.shape):
        raise NotYet(
            "The TD errors should be a tensor with the mask's shape, [T, B], which here is "
            f"{list(mask.shape)}."
        )
    return loss, errors


def first_priorities(read: Reader, function: Function, case: Case) -> None:
    """Call the loss as `Learner.receive` does, on sequences that open their episodes."""
    online, _, batch, weights, settings = arguments_for(read, case)
    batch.steps.action[0] = -1
    with torch.no_grad():
        _, errors = loss_and_errors(function(online, online, batch, weights, settings), batch.mask)
    if errors.dtype != torch.float32:
        raise NotYet(
            f"The numbers are right, but the TD errors are {errors.dtype}.\n"
            "The replay's priorities are torch.float32, and `.float()` converts."
        )
    if not errors.isfinite().all():
        raise NotYet(
            "The numbers are right, but the TD errors of the padding are not finite.\n"
            "A priority multiplies them by 0, which does not get rid of a NaN or an infinity."
        )


def replayed_with(slip: str, online: Table, target: Table, batch: Sequence) -> list[Tensor]:
    """The online and the target network's values for a batch."""
    if slip == "zeros":
        batch = batch._replace(state=0 * batch.state)
    if slip == "shared state":
        lead = batch.burn_in.observation, online.extras(batch.burn_in)
        batch = batch._replace(state=burned_in(online, *lead, batch.state, batch.has_burn_in))
    if slip in ("no burn-in", "zeros", "shared state"):
        batch = batch._replace(has_burn_in=batch.has_burn_in & False)
    return [unroll(online, batch), unroll(online if slip == "no target" else target, batch)]


def reduced_with(
    slip: str, squares: Tensor, errors: Tensor, weights: Tensor, mask: Tensor
) -> tuple[Tensor, Tensor]:
    """What a loss returns, given each step's squared error."""
    weights = {"no weights": weights**0, "squared weights": weights**2}.get(slip, weights)
    terms = weights * squares / (1 if slip == "no half" else 2)
    loss = {
        "padding": terms.mean(),
        "diluted": (terms * mask).mean(),
        "sum": terms[mask].sum(),
        "by sequence": ((terms * mask).sum(dim=0) / mask.sum(dim=0)).mean(),
        "by weight": terms[mask].sum() / (weights * mask).sum(),
        "detached": terms[mask].mean().detach(),
    }.get(slip, terms[mask].mean())
    errors = {"sign": -errors, "sizes": errors.abs(), "weighted": weights * errors}.get(
        slip, errors
    )
    return loss, errors if slip == "attached" else errors.detach()


def rows_of(slip: str, name: str, field: Tensor) -> Tensor:
    """A field's entries for the trained steps, which the slip "early <name>" takes too soon."""
    return field[:-1] if slip == f"early {name}" else field[1:]


SHIFT = "A step holds what led to it. In which row is what came of step t?"
LOSS_SLIPS = {
    "early action": ("the actions are taken from one row too early", SHIFT),
    "early reward": ("the rewards are taken from one row too early", SHIFT),
    "late values": (
        "the predictions are read from the successors' rows",
        "In which row was the action taken, and in which is it stored?",
    ),
    "best action": ("the prediction is the best action's value", "Which action earned the reward?"),
    "no target": ("the online network evaluates the successors", "What is `target` there for?"),
    "no burn-in": ("the burn-in is skipped", "Which function replays a batch from its start?"),
    "zeros": ("the networks start from a blank state", "What was the stored state kept for?"),
    "shared state": (
        "the target network starts from the online network's burn-in",
        "What does one network's state mean to the other?",
    ),
    "no half": ("the ½ is missing", "What stands in front of the square?"),
    "no weights": ("the importance weights are not used", "What makes up for drawing by priority?"),
    "squared weights": ("the weights are squared with the errors", "What does the square cover?"),
    "padding": ("the padding counts in the loss", "Which steps really happened?"),
    "diluted": (
        "the padding is left out of the sum, but counts in the divisor",
        "How many real steps are there?",
    ),
    "sum": ("the loss is a sum over the steps", "Should a larger batch have a larger loss?"),
    "by sequence": (
        "you average each sequence first, and then the sequences",
        "Should a step weigh more because its sequence is short?",
    ),
    "by weight": ("you divide by the sum of the weights", "Over what is the mean taken?"),
    "detached": ("the loss has no gradient", "Was something detached before the loss was formed?"),
    "sign": ("the TD errors have the wrong sign", "Is a pleasant surprise above 0, or below?"),
    "sizes": ("you return the sizes of the TD errors", "Which function takes the sizes later?"),
    "weighted": ("the TD errors are weighted too", "Is a weight part of a step's surprise?"),
    "attached": ("the TD errors carry a gradient", "Should a priority keep the graph alive?"),
}
