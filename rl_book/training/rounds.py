"""A round of updates from a replay, whether that holds transitions or sequences."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from torch import Tensor

VALIDATE_EVERY = 1_000  # env steps

Scalars = list[tuple[str, Tensor]]


def run_round(
    agent: Any,
    batches: Iterable[tuple[Any, np.ndarray]],  # each with its indices in the replay
    size: Callable[[Tensor, Any], Tensor],  # a batch's TD errors -> their sizes [B], or the mean []
    rank: Callable[[Tensor, Any], Tensor],  # a batch's TD errors -> its priorities [B]
) -> None:
    """Call the agent's `update` on each batch. Reports and new priorities come back in one read."""
    scalars: Scalars = []
    drawn, priorities = [], []
    with agent.training():
        for batch, indices in batches:
            report = agent.update(batch)
            agent.updates += 1
            td_errors = report.pop("td_errors")
            scalars += [*report.items(), ("td_error", size(td_errors, batch))]
            if agent.config.prioritized:
                drawn.append(indices)
                priorities.append(rank(td_errors, batch))
    ranks = agent.report_tensors(scalars + validation(agent), *priorities)
    if drawn:
        agent.replay.set_priorities(np.concatenate(drawn), np.concatenate(ranks))


def validation(agent: Any) -> Scalars:
    """When they are due, the mean value and TD error of the agent's held-out steps."""
    if not (agent.config.validation_size and agent.passed(VALIDATE_EVERY)):
        return []
    (value, td_error), scale = agent._validate(), agent.senses.reward_scale
    return [("validation_value", scale * value), ("validation_td_error", scale * td_error)]
