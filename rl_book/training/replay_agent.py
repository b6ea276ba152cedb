"""The loop shared by agents that learn from replayed transitions."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rl_book.blocks import replay, returns
from rl_book.blocks.priorities import importance_weights, priorities
from rl_book.blocks.schedules import linear
from rl_book.blocks.tape import Excerpts
from rl_book.envs.boundary import Step
from rl_book.training.agent import Agent
from rl_book.training.config import Config
from rl_book.training.rounds import run_round
from rl_book.training.settings import Count, Natural, ScheduledShare, Share

DRAWN_AT_ONCE = 100_000  # bytes of observations, at most, for several batches


@dataclass(frozen=True, kw_only=True)
class ReplayConfig(Config):
    """The settings of agents with a replay."""

    buffer_size: Count = 100_000
    """How many of the latest transitions the replay holds."""
    batch_size: Count = 128
    """Transitions in each update."""
    learning_starts: Natural = 1_000
    """Env steps that go into the replay before the first update."""
    train_every: Count = 16
    """Env steps between rounds of updates."""
    gradient_steps: Count = 2
    """Updates in each round."""
    n_step: Count = 1
    """Real rewards in each target, before it falls back on an estimate."""
    store_every: Count = 1
    """Keep one transition in this many, so that the replay reaches further back. The frames between
    are still needed, so memory grows by the same factor."""
    prioritized: bool = False
    """Replay transitions more often the larger their last TD error was."""
    priority_exponent: Share = 0.6
    """α: 0 ignores the errors, and 1 draws in proportion to them."""
    importance_exponent: ScheduledShare = linear(0.4, 1.0, steps=50_000)
    """β: how much of the priorities' bias the loss weights take back out."""
    validation_size: Natural = 0
    """Transitions of random play, held out of training, whose mean value and TD error are logged.
    They come from an env of their own and do not count as steps."""


class Transitions(NamedTuple):
    """A batch that is ready to learn from. Each may span several env steps."""

    observations: Tensor  # [B, *shape]
    actions: Tensor  # [B, ...]
    rewards: Tensor  # [B], discounted and added over the steps spanned
    next_observations: Tensor  # [B, *shape]
    terminated: Tensor  # [B], bool
    discounts: Tensor  # [B], gamma to the power of the steps spanned
    weights: Tensor | None  # [B], importance weights; None without priorities


class ReplayAgent(Agent):
    """Steps the envs, stores what happened, and calls `update` on replayed batches."""

    Replay = replay.Replay
    n_step_rewards = staticmethod(returns.n_step_rewards)
    priorities = staticmethod(priorities)
    importance_weights = staticmethod(importance_weights)

    config: ReplayConfig

    def update(self, batch: Transitions) -> dict[str, Tensor]:
        """Learn from a batch. Return "td_errors" [B], and what the history should average."""
        raise NotImplementedError

    def td_errors(self, batch: Transitions) -> Tensor:  # [B]
        """Targets minus predictions, without learning from them."""
        raise NotImplementedError

    def build(self) -> None:
        config = self.config
        self.replay = self.Replay(
            config.buffer_size,
            n_step=config.n_step,
            store_every=config.store_every,
            prioritized=config.prioritized,
            device=self.device,
            rng=self.rng,
        )

    def replay_bytes(self) -> int:
        config = self.config
        action = 4 * self.actions.size if self.continuous else 8
        step = self.senses.codec.frame_bytes + action + 11  # with the tape's bookkeeping
        return config.buffer_size * (config.store_every * step + 8 + 16 * config.prioritized)

    def bypassed_hooks(self) -> dict[str, str]:
        unused = () if self.config.prioritized else ("priorities", "importance_weights")
        return super().bypassed_hooks() | dict.fromkeys(unused, "prioritized=True")

    def iterate(self) -> None:
        config = self.config
        for _ in range(math.ceil(config.train_every / config.num_envs)):
            store(self.replay, self.collect())
        if len(self.replay) and self.replay.steps >= config.learning_starts:
            run_round(
                self,
                self._batches(self.passed(config.train_every) * config.gradient_steps),
                size=lambda errors, _: errors.abs(),
                rank=lambda errors, _: self.priorities(errors, config.priority_exponent),
            )

    def _batches(self, count: int) -> Iterator[tuple[Transitions, np.ndarray]]:
        """Each batch and its indices. Uniform draws are independent, so one can serve several."""
        size, together = self.config.batch_size, 1
        if type(self.replay) is replay.Replay and not self.config.prioritized:
            together = max(DRAWN_AT_ONCE // (4 * size * math.prod(self.senses.codec.shape)), 1)
        for done in range(0, count, together):
            batches = min(together, count - done)
            excerpts, indices, probabilities = self.replay.sample(batches * size)
            drawn = self._prepare(excerpts, probabilities)
            if batches == 1:
                yield drawn, indices
                continue
            pieces = [field.split(size) for field in drawn[:-1]]  # type: ignore[union-attr]
            for *fields, own in zip(*pieces, indices.reshape(batches, size), strict=True):
                yield Transitions._make([*fields, None]), own

    def _prepare(self, excerpts: Excerpts, probabilities: Tensor | None = None) -> Transitions:
        config, senses = self.config, self.senses
        rewards, discounts = self.n_step_rewards(
            senses.rewards(excerpts.rewards), excerpts.ends, config.gamma
        )
        weights = None
        if probabilities is not None:
            weights = self.importance_weights(probabilities, self.now(config.importance_exponent))
        return Transitions(
            senses.observations(excerpts.observations),
            excerpts.actions,
            rewards,
            senses.observations(excerpts.next_observations),
            excerpts.terminated,
            discounts,
            weights,
        )

    @torch.no_grad()
    def _validate(self) -> tuple[Tensor, Tensor]:
        batch = self._prepare(self._held_out)
        return self.estimate(batch.observations).mean(), self.td_errors(batch).abs().mean()

    @functools.cached_property
    def _held_out(self) -> Excerpts:
        size = self.config.validation_size
        kept = replay.Replay(
            size,
            n_step=self.config.n_step,
            store_every=1,
            prioritized=False,
            device=self.device,
            rng=self.rng,
        )
        for step in self.random_steps(size):
            store(kept, step)
        return kept.read(np.arange(size))


def store(memory: replay.Replay, step: Step) -> None:
    memory.add(
        step.observations,
        step.actions,
        step.rewards,
        step.next_observations,
        step.terminated,
        step.starts,
    )
