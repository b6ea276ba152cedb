"""Recurrent replay distributed DQN (Kapturowski and others, 2019). Chapter 11 builds it.

It is DRQN with stored states, a burn-in, priorities, rescaled values, the last action and reward as
inputs, and many actors that each explore by a different amount.

Algorithm 11.1. R2D2
1. Start with a network θ, its copy θ⁻, and an empty replay.
2. Repeat. The actors, each for a few steps:
3.     Read the latest step, and act εᵢ-greedily.
4.     Give the new step and state to the sequence builder.
5.     If the episode ended, start one with a blank state.
6.     Store finished sequences, with first priorities.
7. The learner, a few times: draw a batch by priority.
8.     Burn in and unroll θ and θ⁻, and form the loss.
9.     Take a step of gradient descent.
10.    Give the batch's sequences their new priorities.
11.    Every C steps, copy θ into θ⁻.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from rl_book.agents.drqn import DRQN, DRQNConfig, sequence_targets
from rl_book.blocks.losses import masked_mean
from rl_book.blocks.networks import pick, soft_update
from rl_book.blocks.returns import rescale, unrescale
from rl_book.blocks.schedules import linear
from rl_book.distributed.actors import remote_actors
from rl_book.distributed.pool import WorkerPool
from rl_book.training.config import ATARI, takes
from rl_book.training.optimizers import Optimizer
from rl_book.training.recurrent_agent import SequenceBatch
from rl_book.training.reports import Loss
from rl_book.training.settings import (
    Count,
    Natural,
    NonNegative,
    Positive,
    ScheduledRate,
    ScheduledShare,
)

__all__ = ["R2D2"]

PAPER = ATARI | {
    "workers": 16,
    "num_envs": 16,
    "gamma": 0.997,
    "lr": 1e-4,
    "adam_epsilon": 1e-3,
    "max_grad_norm": 40,
    "memory_size": 512,
    "sequence_length": 80,
    "burn_in": 40,
    "buffer_size": 4_000_000,
    "batch_size": 64,
    "learning_starts": 50_000,
    "gradient_steps": 1,
    "train_every": 6_400,  # a batch is 5,120 steps, so each is replayed 0.8 times
    "target_update_every": 2_500 * 6_400,
    "refresh_every": 400 * 256,
}
ONE_MACHINE = {  # ours: fewer actors, a replay that fits, and more use of each step
    "workers": 0,
    "num_envs": 32,
    "buffer_size": 200_000,
    "batch_size": 16,
    "learning_starts": 20_000,
    "train_every": 256,
    "target_update_every": 400 * 256,
    "refresh_every": 400 * 32,
}


@dataclass(frozen=True, kw_only=True)
class R2D2Config(DRQNConfig):
    """The settings of R2D2."""

    lr: ScheduledRate = linear(2e-3, 1e-4, steps=150_000)
    adam_epsilon: Positive = 1e-8
    """What Adam adds to its denominator."""
    burn_in: Natural = 4
    stored_state: bool = True
    prioritized: bool = True
    epsilon: ScheduledShare = 0.4
    """The chance of a random action for the boldest actor."""
    epsilon_spread: NonNegative = 7.0
    """The most careful actor's chance is `epsilon` to the power of 1 plus this."""
    reward_input: bool = True
    """Tell the network the last reward. `predict` must then be told it too."""
    workers: Natural = 0
    """Processes that play beside the learner, each with `num_envs` actors. They start with each
    call of `learn`. 0 plays in this process, where a seed fixes the run."""
    refresh_every: Count = 256
    """Env steps, of all actors together, between copies of the weights to a worker."""
    engine: Literal["local", "ray"] = "local"
    """Where the workers run. "local" is this machine, and "ray" is the Ray cluster that this
    process is connected to, where a worker that dies is replaced."""

    presets = {"paper": PAPER, "atari": PAPER | ONE_MACHINE}


def actor_epsilons(count: int, epsilon: float, spread: float) -> np.ndarray:  # [count]
    """From `epsilon` to `epsilon ** (1 + spread)`, in equal ratios (Horgan and others, 2018)."""
    return epsilon ** (1 + np.linspace(0, spread, count))


def rescaled_targets(
    rewards: Tensor,  # [T, B]
    next_q_online: Tensor,  # [T, B, A], rescaled
    next_q_target: Tensor,  # [T, B, A], rescaled
    terminated: Tensor,  # [T, B], bool
    truncated: Tensor,  # [T, B], bool
    gamma: float | Tensor,
    n: int,
) -> Tensor:  # [T, B], rescaled
    """Rewards add up only in their own units, so leave the network's, and come back."""
    values = unrescale(next_q_target)
    return rescale(
        sequence_targets(rewards, next_q_online, values, terminated, truncated, gamma, n)
    )


class R2D2(DRQN):
    """A recurrent Q-learner whose replay is filled by many actors. Its network outputs h(Q)."""

    Config = R2D2Config
    config: R2D2Config
    __init__ = takes(R2D2Config)
    _only_tensors = (*DRQN._only_tensors, "values_and_errors")  # compile=True records them whole

    actor_epsilons = staticmethod(actor_epsilons)
    rescaled_targets = staticmethod(rescaled_targets)

    pool: WorkerPool | None = None  # while the actors are in workers
    copied_to_workers: tuple[str, ...] = ()  # parts that they need, beside `acting_networks`

    def build(self) -> None:  # line 1
        self.takes_rewards = self.config.reward_input
        super().build()

    def make_optimizer(self, network: nn.Module, **overrides: Any) -> Optimizer:
        return super().make_optimizer(network, adam_epsilon=self.config.adam_epsilon, **overrides)

    def extras(self, actions: Tensor, rewards: Tensor, labels: Tensor | None = None) -> Tensor:
        one_hot = actions[..., None] == torch.arange(self.actions.size, device=actions.device)
        told = [rescale(rewards)[..., None]] * self.config.reward_input
        return torch.cat([one_hot.float(), *told], dim=-1)

    def exploration(self, batch_size: int) -> Tensor:
        config, actors = self.config, self.actors
        ladder = self.actor_epsilons(actors.count, self.now(config.epsilon), config.epsilon_spread)
        return self.tensor(np.resize(np.asarray(ladder, np.float32)[actors.ranks], batch_size))

    def values(self, q: Tensor) -> Tensor:
        return unrescale(super().values(q))

    def iterate(self) -> None:  # line 2
        if self.pool is None:
            self.receive(self.play())  # lines 3 to 6
        else:
            self.pool.advance()  # the same, with the actors in other processes
        with self.training():
            for batch, slots in self.sample_batches(self.updates_due()):  # line 7
                diagnostics = self.update(batch)
                self.update_priorities(slots, diagnostics.pop("td_errors"), batch.mask)  # line 10
                self.report(diagnostics)
                self.updates += 1
        if self.passed(self.config.target_update_every):
            soft_update(self.target_network, self.online, tau=1.0)  # line 11
        self.report({"epsilon": self.now(self.config.epsilon)})

    def update(self, batch: SequenceBatch) -> dict[str, Tensor]:
        loss, diagnostics = self.loss(batch)
        self.optimizer.descend(loss, self.steps)  # line 9
        return diagnostics

    def loss(self, batch: SequenceBatch) -> Loss:
        q, q_target = self.unroll(self.online, batch), self.unroll(self.target_network, batch)
        loss, td_errors = self.q_loss(batch, q, q_target)  # line 8
        mean_value = masked_mean(self.values(q[:-1].detach()), batch.mask)
        return loss, {"loss": loss, "mean_value": mean_value, "td_errors": td_errors}

    def q_loss(
        self, batch: SequenceBatch, q: Tensor, q_target: Tensor
    ) -> tuple[Tensor, Tensor]:  # [T + 1, B, A] twice -> [], and the TD errors [T, B]
        config = self.config
        q_online = q.detach() if config.double else q_target
        ends = batch.terminated, batch.truncated
        targets = self.rescaled_targets(
            batch.rewards, q_online[1:], q_target[1:], *ends, config.gamma, config.n_step
        )
        q_taken = pick(q[:-1], batch.actions)
        return self.value_loss(q_taken, targets, batch.weights), targets - q_taken.detach()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        config = self.config
        if config.engine == "ray" and not config.workers:
            self.warn_once('engine="ray" is for workers, and there are none. Pass workers=N too.')
        if not config.workers or self.steps >= self.run_progress.goal:
            yield
            return
        options = config.workers, config.refresh_every, config.engine, self.copied_to_workers
        try:
            with remote_actors(self, *options) as self.pool:
                yield
        finally:
            self.pool = None
