"""The advantage actor-critic (Mnih and others, 2016), in one process. Chapter 6 builds it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from rl_book.blocks.actor_critic import Outputs
from rl_book.blocks.returns import gae
from rl_book.blocks.schedules import linear
from rl_book.training.agent import REPORT_EVERY
from rl_book.training.config import ATARI, takes
from rl_book.training.policy_agent import Batch, PolicyAgent, PolicyConfig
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

    num_envs: Count = 16
    lr: ScheduledRate = linear(2e-3, 1e-4, steps=200_000)
    layer_norm: bool = True
    rollout_steps: Count = 16
    gae_lambda: Share = 0.95
    """λ: 0 trusts the critic after one step, and 1 trusts the rewards to the rollout's end."""

    continuous = {
        "gamma": 0.9,
        "gae_lambda": 0.8,
        "lr": linear(2e-3, 1e-4, steps=600_000),
        "rollout_steps": 8,
        "normalize_observations": True,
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

    advantages = staticmethod(gae)
    policy_loss = staticmethod(policy_loss)
    approximate_kl = staticmethod(approximate_kl)

    def iterate(self) -> None:
        batch = self.prepare(self.collect_rollout())
        with self.training():
            diagnostics = self.update(batch)
        self.report_tensors(diagnostics)

    def update(self, batch: Batch) -> list[tuple[str, Tensor]]:
        """One step on the whole rollout."""
        outputs = self.network(batch.observations, batch.memory, batch.starts)
        advantages, targets = self.judge(batch, outputs)
        log_probs = self.policy.log_probs(outputs.statistics, batch.actions)
        diagnostics = self.improve(outputs, self.policy_loss(log_probs, advantages), targets)

        if self.passed(REPORT_EVERY):  # only now and then, since kl costs a second pass
            with torch.no_grad():
                moved = self.network(batch.observations, batch.memory, batch.starts).statistics
                kl = self.approximate_kl(self.policy.log_probs(moved, batch.actions), log_probs)
            diagnostics += [("kl", kl), *self.rate_critic(outputs, targets)]
        return diagnostics

    @torch.no_grad()
    def judge(self, batch: Batch, outputs: Outputs) -> tuple[Tensor, Tensor]:  # [T, B], [T, B]
        """Each step's advantage, and the critic's target."""
        values = self.state_values(outputs).detach()
        advantages = self.advantages(
            batch.rewards,
            values,
            self.next_values(batch, outputs),
            batch.terminated,
            batch.truncated,
            self.config.gamma,
            self.config.gae_lambda,
        )
        return advantages, advantages + values

    def improve(
        self, outputs: Outputs, policy_loss: Tensor, targets: Tensor
    ) -> list[tuple[str, Tensor]]:
        """Add the critic's loss and the entropy bonus to the policy's loss, and take a step."""
        value_loss = self.value_loss(self.state_values(outputs), targets)
        terms = {"policy_loss": policy_loss, "value_loss": value_loss}
        loss = policy_loss.add(value_loss, alpha=self.config.value_coef)
        entropy_coef = self.now(self.config.entropy_coef)
        if entropy_coef or self.passed(REPORT_EVERY):
            terms["entropy"] = self.policy.entropy(outputs.statistics).mean()
        if entropy_coef:
            loss = loss - entropy_coef * terms["entropy"]
        self.descend(loss)
        return [(name, term.detach()) for name, term in {"loss": loss, **terms}.items()]

    @torch.no_grad()
    def rate_critic(self, outputs: Outputs, targets: Tensor) -> list[tuple[str, Tensor]]:
        values = self.state_values(outputs)
        explained = explained_variance(values, targets)
        return [("mean_value", values.mean()), ("explained_variance", explained)]
