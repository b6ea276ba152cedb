"""Proximal policy optimisation (Schulman and others, 2017). Chapter 8 builds it.

Algorithm. PPO
1. Start with an actor and a critic.
2. Repeat:
3.     In each copy of the environment, play T steps of π.
4.     Note each action's log-probability, its advantage Â by GAE, and the critic's target Â + V.
5.     For a few epochs, for each minibatch of those steps:
6.         Form the ratios of the actions' new probabilities to their old ones.
7.         Add minus the clipped objective, the critic's loss and the entropy bonus.
8.         Take a step of gradient descent.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from rl_book.agents.a2c import A2C, ATARI_PAPER, A2CConfig, explained_variance
from rl_book.blocks.schedules import linear
from rl_book.training.config import OptimizerChoice, takes
from rl_book.training.policy_agent import Batch
from rl_book.training.reports import Loss
from rl_book.training.settings import Count, Positive, ScheduledRate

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

    num_envs: Count = 16
    optimizer: OptimizerChoice = "adam"
    layer_norm: bool = False
    # While rewards are rare the advantages are mostly noise, on which a policy soon hardens.
    entropy_coef: ScheduledRate = linear(0.1, 0.002, steps=100_000)
    epochs: Count = 4
    """Passes over each rollout."""
    batch_size: Count = 128
    """Steps in each update, at most. With a memory it is rounded to whole env copies."""
    clip_range: ScheduledRate = 0.2
    """ε: how far an action's probability can change, as a share, before it stops paying."""
    target_kl: Positive | None = None
    """Leave a rollout as soon as a minibatch finds that the policy has moved further than this."""
    normalize_advantages: bool = True
    """Give the advantages of each minibatch a mean of 0 and a deviation of 1."""

    continuous = {
        "epochs": 8,
        "batch_size": 256,
        "gae_lambda": 0.97,
        "initial_std": 0.35,
        "entropy_coef": 0.0,
        "lr": linear(1e-3, 1e-4, steps=500_000),
        "normalize_observations": True,
    }
    # Without these, on Taxi, the likeliest actions go round in circles from a few starts.
    masked = {
        "rollout_steps": 32,
        "epochs": 8,
        "batch_size": 256,
        "gamma": 0.99,
        "gae_lambda": 0.9,
        "entropy_coef": 0.03,
        "lr": linear(2e-3, 1e-4, steps=200_000),
    }
    tabular = {}
    presets = {"paper": MUJOCO_PAPER, "mujoco": MUJOCO_PAPER, "atari": ATARI_ZOO}


class Steps(NamedTuple):
    """What the loss needs of a rollout, or of a minibatch of its columns."""

    observations: Tensor  # [T, B, *shape]
    starts: Tensor  # [T, B], bool
    actions: Tensor  # [T, B, ...]
    old_log_probs: Tensor  # [T, B], by the policy that acted
    advantages: Tensor  # [T, B]
    targets: Tensor  # [T, B], for the critic
    state: Tensor | None  # [B, M], the recurrent state from before the first step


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
    _only_tensors = ("act",)  # so compile=True can record it whole

    probability_ratios = staticmethod(probability_ratios)
    clipped_objective = staticmethod(clipped_objective)
    standardize = staticmethod(standardize)

    def iterate(self) -> None:  # lines 1 and 2: `PolicyAgent.build` has made the networks
        batch = self.prepare(self.collect_rollout())  # line 3
        # Not in training mode: with dropout on, a ratio would measure the dropout's own noise.
        self.report(self.update(batch))
        if list(self.network.buffers()):  # but batch norm must still learn its statistics
            with self.training(), torch.no_grad():
                self.outputs(batch)

    def update(self, batch: Batch) -> list[tuple[str, Tensor]]:
        config, ends = self.config, (batch.terminated, batch.truncated)
        with torch.no_grad():  # line 4
            outputs = self.outputs(batch)
            values, next_values = self.state_values(outputs), self.next_values(batch, outputs)
            old_log_probs = self.policy.log_probs(outputs.statistics, batch.actions)
            advantages = self.advantages(
                batch.rewards, values, next_values, *ends, config.gamma, config.gae_lambda
            )
        targets = advantages + values
        played = batch.observations, batch.starts, batch.actions
        steps = Steps(*played, old_log_probs, advantages, targets, batch.state)

        report = [
            ("mean_value", values),
            ("explained_variance", explained_variance(values, targets)),
        ]
        new, old = [], []
        for minibatch in self.minibatches(steps):  # line 5
            loss, diagnostics = self.loss(minibatch)
            new.append(diagnostics.pop("log_probs"))
            old.append(minibatch.old_log_probs)
            report += diagnostics.items()
            if config.target_kl and self.approximate_kl(new[-1], old[-1]) > config.target_kl:
                break
            self.optimizer.descend(loss, self.steps)  # line 8
            self.updates += 1
        return report + self.policy_change(torch.cat(new, dim=1), torch.cat(old, dim=1))

    def loss(self, batch: Steps) -> Loss:  # type: ignore[override]
        config, advantages = self.config, batch.advantages
        if config.normalize_advantages:
            advantages = self.standardize(advantages)
        outputs = self.network(batch.observations, batch.state, batch.starts)
        log_probs = self.policy.log_probs(outputs.statistics, batch.actions)
        ratios = self.probability_ratios(log_probs, batch.old_log_probs)  # line 6

        objective = self.clipped_objective(ratios, advantages, self.now(config.clip_range))
        policy_loss = -objective.mean()  # line 7
        value_loss = self.value_loss(self.state_values(outputs), batch.targets)
        entropy = self.policy.entropy(outputs.statistics).mean()
        loss = policy_loss + config.value_coef * value_loss
        if config.entropy_coef:
            loss = loss - self.now(config.entropy_coef) * entropy
        return loss, {
            "loss": loss,
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "entropy": entropy,
            "log_probs": log_probs.detach(),
        }

    def minibatches(self, steps: Steps) -> Iterator[Steps]:
        """The steps in a new order for each epoch. With a memory, a column stays whole."""
        *fields, state = steps
        if state is None:  # nothing ties a step to the one before, so each is a column
            fields = [field.flatten(0, 1)[None] for field in fields]
        length, columns = fields[0].shape[:2]
        count = math.ceil(columns / max(self.config.batch_size // length, 1))
        for _ in range(self.config.epochs):
            order = torch.randperm(columns, generator=self.generator, device=self.device)
            for chosen in order.tensor_split(count):
                columns_chosen = [field.index_select(1, chosen) for field in fields]
                yield Steps._make([*columns_chosen, None if state is None else state[chosen]])

    def policy_change(self, log_probs: Tensor, old_log_probs: Tensor) -> list[tuple[str, Tensor]]:
        """How far the policy had moved, over all the minibatches together."""
        changes = (self.probability_ratios(log_probs, old_log_probs) - 1).abs()
        clipped = changes > self.now(self.config.clip_range)
        return [("kl", self.approximate_kl(log_probs, old_log_probs)), ("clip_fraction", clipped)]
