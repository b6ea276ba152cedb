"""The bonus that `intrinsic_scale` adds to any agent's reward."""

from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from rl_book.blocks.novelty import RND
from rl_book.envs.boundary import Step

if TYPE_CHECKING:
    from rl_book.training.agent import Agent

PREDICTOR_LR = 1e-3


def make_rnd(agent: "Agent") -> RND:
    """An RND with the agent's kind of encoder, and its hooks."""
    return RND(
        agent.make_encoder,
        agent.senses.codec.shape,
        agent.config.num_envs,
        agent.device,
        errors=agent.distillation_errors,
        whiten=agent.whiten,
    )


class RNDBonus:
    """Pays for the novelty of each successor, and then trains the predictor on it."""

    def __init__(self, agent: "Agent") -> None:
        self.rnd = make_rnd(agent).eval()
        self.optimizer = agent.make_optimizer(self.rnd, choice="adam", lr=PREDICTOR_LR)

    def __call__(
        self,
        observations: Tensor,  # [N, *shape], one for each env copy, never normalised
        actions: Tensor,  # [N, ...]
        next_observations: Tensor,  # [N, *shape]
    ) -> np.ndarray:  # [N]
        self.rnd.observe(next_observations.cpu().numpy())
        with torch.enable_grad():
            loss, errors = self.rnd.loss(next_observations)
            self.optimizer.descend(loss, steps=0)
        return self.rnd.bonuses(errors.cpu().numpy())

    def state_dict(self) -> dict[str, Any]:
        return {"rnd": self.rnd.state_dict(), "optimizer": self.optimizer.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rnd.load_state_dict(state["rnd"])
        self.optimizer.load_state_dict(state["optimizer"])


def add_bonus(agent: "Agent", step: Step) -> Step:
    """The step with the agent's bonus in its rewards. The history gets the augmented returns."""
    before, after = (
        agent.senses.codec.decode(agent.tensor(frames))
        for frames in (step.observations, step.next_observations)
    )
    paid = _checked(agent.bonus(before, agent.tensor(step.actions), after), step)
    bonuses = agent.now(agent.config.intrinsic_scale) * paid
    record_bonuses(agent, step, bonuses)
    return step._replace(rewards=step.rewards + bonuses)


def record_bonuses(agent: "Agent", step: Step, bonuses: np.ndarray) -> None:  # [N]
    earlier = np.where(step.starts, 0, agent._augmented_returns)
    agent._augmented_returns = earlier + (step.rewards + bonuses)
    for total in agent._augmented_returns[step.terminated | step.truncated]:
        agent.record("augmented_return", total)
    agent.report([("intrinsic_reward", float(bonuses.mean()))])


def _checked(paid: Any, step: Step) -> np.ndarray:  # [N]
    bonuses = np.asarray(paid.detach().cpu() if isinstance(paid, Tensor) else paid, dtype=float)
    if bonuses.shape != step.rewards.shape or not np.isfinite(bonuses).all():
        raise ValueError(
            f"A Bonus must return one finite number for each of the {len(step.rewards)} env "
            f"copies. Got {paid!r}."
        )
    return bonuses
