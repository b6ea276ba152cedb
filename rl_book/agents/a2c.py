"""The advantage actor-critic (Mnih and others, 2016), in one process. Chapter 6 builds it.

Algorithm. A2C
1. Start with an actor and a critic.
2. Repeat:
3.     In each copy of the environment, play T steps of π.
4.     Form the advantages Â by GAE, and the critic's targets Â + V.
5.     Add the policy's loss, the critic's loss and the entropy bonus.
6.     Take one step of gradient descent.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from rl_book.blocks.returns import gae
from rl_book.blocks.schedules import linear
from rl_book.training.config import ATARI, OptimizerChoice, takes
from rl_book.training.policy_agent import Batch, PolicyAgent, PolicyConfig
from rl_book.training.reports import REPORT_EVERY, Loss
from rl_book.training.settings import Count, ScheduledRate, Share

__all__ = ["A2C"]

ATARI_PAPER = ATARI | {
    "num_envs": 16,
    "max_grad_norm": 0.5,
    "lr": 7e-4,
    "optimizer": "rmsprop",
    "gamma": 0.99,
    "gae_lambda": 1.0,
    "rollout_steps": 5,
    "entropy_coef": 0.01,
    "clip_rewards": True,
    "normalize_rewards": False,
    "normalize_observations": False,
}


@dataclass(frozen=True, kw_only=True)
class A2CConfig(PolicyConfig):
    """The settings of A2C."""

    num_envs: Count = 4
    gamma: Share = 0.995
    lr: ScheduledRate = linear(2e-3, 1e-4, steps=500_000)
    optimizer: OptimizerChoice = "rmsprop"
    layer_norm: bool = True
    rollout_steps: Count = 64
    gae_lambda: Share = 0.98
    """λ: 0 trusts the critic after one step, and 1 trusts the rewards to the rollout's end."""
    entropy_coef: ScheduledRate = linear(0.04, 0.001, steps=100_000)

    continuous = {
        "hidden": (128, 128),
        "gae_lambda": 0.95,
        "initial_std": 0.35,
        "entropy_coef": 0.0,
        "lr": linear(3e-4, 2e-5, steps=500_000),  # a narrow policy is moved far by a small step
        "normalize_observations": True,
    }
    # With the settings above, the policy often hardens on a poor path across FrozenLake.
    tabular = {
        "num_envs": 8,
        "rollout_steps": 32,
        "optimizer": "adam",
        "gae_lambda": 0.9,
        "entropy_coef": linear(0.06, 0.005, steps=200_000),
    }
    presets = {"paper": ATARI_PAPER, "atari": ATARI_PAPER}


def policy_loss(log_probs: Tensor, advantages: Tensor) -> Tensor:  # [...], [...] -> []
    """Its gradient is minus the policy gradient (Williams, 1992). Its value means nothing."""
    return -(log_probs * advantages.detach()).mean()


def approximate_kl(log_probs: Tensor, old_log_probs: Tensor) -> Tensor:  # [...], [...] -> []
    """How far the policy has moved, judged on actions that the old one drew. Never negative."""
    log_ratios = log_probs - old_log_probs
    return (log_ratios.expm1() - log_ratios).mean()


def explained_variance(values: Tensor, targets: Tensor) -> Tensor:  # [...], [...] -> []
    """1 for a perfect critic, and 0 or less for one that does no better than a constant."""
    spread = targets.var(correction=0)
    return torch.where(spread > 0, 1 - (targets - values).var(correction=0) / spread, 0.0)


class A2C(PolicyAgent):
    """Makes the actions that turned out better than the critic expected more likely."""

    Config = A2CConfig
    config: A2CConfig
    __init__ = takes(A2CConfig)
    _only_tensors = ("act",)  # so compile=True can record it whole

    advantages = staticmethod(gae)
    policy_loss = staticmethod(policy_loss)
    approximate_kl = staticmethod(approximate_kl)

    def iterate(self) -> None:  # lines 1 and 2: `PolicyAgent.build` has made the networks
        batch = self.prepare(self.collect_rollout())  # line 3
        with self.reporting_kl(batch), self.training():
            self.report(self.update(batch))

    def update(self, batch: Batch) -> list[tuple[str, Tensor]]:
        loss, diagnostics = self.loss(batch)
        self.optimizer.descend(loss, self.steps)  # line 6
        self.updates += 1
        return list(diagnostics.items())

    def loss(self, batch: Batch) -> Loss:
        config, outputs = self.config, self.outputs(batch)
        values, next_values = self.state_values(outputs), self.next_values(batch, outputs)
        ends = batch.terminated, batch.truncated
        advantages = self.advantages(  # line 4
            batch.rewards, values.detach(), next_values, *ends, config.gamma, config.gae_lambda
        )
        targets = advantages + values.detach()

        log_probs = self.policy.log_probs(outputs.statistics, batch.actions)  # line 5
        policy_loss = self.policy_loss(log_probs, advantages)
        value_loss = self.value_loss(values, targets)
        entropy = self.policy.entropy(outputs.statistics).mean()
        loss = (
            policy_loss + config.value_coef * value_loss - self.now(config.entropy_coef) * entropy
        )
        return loss, {
            "loss": loss,
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "entropy": entropy,
            "mean_value": values,
            "explained_variance": explained_variance(values.detach(), targets),
        }

    @contextlib.contextmanager
    def reporting_kl(self, batch: Batch) -> Iterator[None]:
        """Report how far the block moves the policy. That costs two passes, so not every time."""

        @torch.no_grad()
        def log_probs() -> Tensor:
            return self.policy.log_probs(self.outputs(batch).statistics, batch.actions)

        old_log_probs = log_probs() if self.passed(REPORT_EVERY) else None
        yield
        if old_log_probs is not None:
            self.report({"kl": self.approximate_kl(log_probs(), old_log_probs)})
