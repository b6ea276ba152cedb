"""Proximal policy optimisation (Schulman and others, 2017). Chapter 8 builds it."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from rl_book.agents.a2c import A2C, ATARI_PAPER, A2CConfig
from rl_book.blocks.schedules import linear
from rl_book.training.config import takes
from rl_book.training.policy_agent import Batch
from rl_book.training.settings import Count, ScheduledRate, Share

__all__ = ["PPO"]

MUJOCO_PAPER = {
    "num_envs": 1,
    "rollout_steps": 2048,
    "epochs": 10,
    "batch_size": 64,
    "lr": 3e-4,
    "gamma": 0.99,
    "gae_lambda": 0.95,
    "clip_range": 0.2,
    "entropy_coef": 0.0,
    "initial_std": 1.0,
    "normalize_observations": True,
}
ATARI_ZOO = ATARI_PAPER | {  # the paper's, with the RL Zoo's fourth epoch
    "num_envs": 8,
    "rollout_steps": 128,
    "epochs": 4,
    "batch_size": 256,
    "optimizer": "adam",
    "lr": linear(2.5e-4, 0, steps=10_000_000),
    "gae_lambda": 0.95,
    "clip_range": linear(0.1, 0, steps=10_000_000),
}


@dataclass(frozen=True, kw_only=True)
class PPOConfig(A2CConfig):
    """The settings of PPO."""

    lr: ScheduledRate = linear(2e-3, 1e-4, steps=100_000)
    layer_norm: bool = False
    rollout_steps: Count = 32
    gae_lambda: Share = 0.9
    epochs: Count = 8
    """Passes over each rollout."""
    batch_size: Count = 256
    """Steps in each update, at most. With a memory it is rounded to whole env copies."""
    clip_range: ScheduledRate = 0.2
    """ε: how far an action's probability can change, as a share, before it stops paying."""
    normalize_advantages: bool = True
    """Give the advantages of each minibatch a mean of 0 and a deviation of 1."""

    continuous = {
        "gamma": 0.95,
        "lr": linear(2e-3, 1e-4, steps=200_000),
        "normalize_observations": True,
    }
    presets = {"paper": MUJOCO_PAPER, "mujoco": MUJOCO_PAPER, "atari": ATARI_ZOO}


def probability_ratios(log_probs: Tensor, old_log_probs: Tensor) -> Tensor:  # all [...]
    """How many times likelier each action is now than when it was taken."""
    return (log_probs - old_log_probs.detach()).exp()


def clipped_objective(ratios: Tensor, advantages: Tensor, clip_range: float) -> Tensor:  # [...]
    """Each step's gain, which stops growing once its ratio is `clip_range` from 1."""
    clipped = ratios.clamp(1 - clip_range, 1 + clip_range)
    return torch.minimum(ratios * advantages, clipped * advantages)


def standardize(advantages: Tensor) -> Tensor:  # [...] -> [...]
    """Shift and scale to a mean of 0 and a deviation of 1. Equal advantages give no NaN."""
    return (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)


class PPO(A2C):
    """A2C that learns from each rollout several times, and clips how far that can take it."""

    Config = PPOConfig
    config: PPOConfig
    __init__ = takes(PPOConfig)

    probability_ratios = staticmethod(probability_ratios)
    clipped_objective = staticmethod(clipped_objective)
    standardize = staticmethod(standardize)

    def update(self, batch: Batch) -> list[tuple[str, Tensor]]:
        """Several epochs of minibatches, all measured against the policy that collected them."""
        config = self.config
        with torch.no_grad():
            outputs = self.network(batch.observations, batch.memory, batch.starts)
            old_log_probs = self.policy.log_probs(outputs.statistics, batch.actions)
            advantages, targets = self.judge(batch, outputs)
        diagnostics = self.rate_critic(outputs, targets)

        fields = [
            batch.observations,
            batch.starts,
            batch.actions,
            old_log_probs,
            advantages,
            targets,
        ]
        if not config.recurrent:  # nothing ties a step to the one before, so each is a column
            fields = [field.flatten(0, 1)[None] for field in fields]
        length, columns = fields[0].shape[:2]
        count = math.ceil(columns / max(config.batch_size // length, 1))
        seen = []
        for _ in range(config.epochs):
            order = torch.randperm(columns, generator=self.generator, device=self.device)
            for chosen in order.tensor_split(count):
                memory = None if batch.memory is None else batch.memory[chosen]
                losses, pair = self.step(memory, *(each.index_select(1, chosen) for each in fields))
                diagnostics += losses
                seen.append(pair)
        new, old = (torch.cat(each, dim=1) for each in zip(*seen, strict=True))
        return diagnostics + self.rate_policy(new, old)

    def step(
        self,
        memory: Tensor | None,  # [B, M]
        observations: Tensor,  # [T, B, *shape]
        starts: Tensor,  # [T, B]
        actions: Tensor,  # [T, B, ...]
        old_log_probs: Tensor,  # [T, B]
        advantages: Tensor,  # [T, B]
        targets: Tensor,  # [T, B]
    ) -> tuple[list[tuple[str, Tensor]], tuple[Tensor, Tensor]]:
        """Learn from one minibatch. Return the losses, and the new and old log-probabilities."""
        clip_range = self.now(self.config.clip_range)
        if self.config.normalize_advantages:
            advantages = self.standardize(advantages)
        outputs = self.network(observations, memory, starts)
        log_probs = self.policy.log_probs(outputs.statistics, actions)
        ratios = self.probability_ratios(log_probs, old_log_probs)
        policy_loss = -self.clipped_objective(ratios, advantages, clip_range).mean()
        return self.improve(outputs, policy_loss, targets), (log_probs.detach(), old_log_probs)

    def rate_policy(self, log_probs: Tensor, old_log_probs: Tensor) -> list[tuple[str, Tensor]]:
        """How far the policy had moved, over all the minibatches together."""
        changes = (self.probability_ratios(log_probs, old_log_probs) - 1).abs()
        clipped = (changes > self.now(self.config.clip_range)).float().mean()
        return [("kl", self.approximate_kl(log_probs, old_log_probs)), ("clip_fraction", clipped)]

    def bypassed_hooks(self) -> dict[str, str]:
        bypassed = super().bypassed_hooks() | {"policy_loss": "A2C; PPO has clipped_objective"}
        if not self.config.normalize_advantages:
            bypassed["standardize"] = "normalize_advantages=True"
        return bypassed
