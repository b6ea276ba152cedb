"""Agent57 (Badia and others, 2020). Chapter 15 builds it.

It is NGU with one network for each of the two rewards, a bandit that chooses each episode's arm,
and a wider range of discounts to choose from.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rl_book.agents import ngu_formulas as formulas
from rl_book.agents.ngu import ARM, INTRINSIC, NGU, NGUConfig
from rl_book.agents.r2d2 import ONE_MACHINE
from rl_book.blocks.bandit import Bandits, best_arm, ucb_scores
from rl_book.blocks.networks import pick
from rl_book.blocks.recurrent import Abreast
from rl_book.training.actors import Ending
from rl_book.training.config import takes
from rl_book.training.learner import SequenceBatch
from rl_book.training.optimizers import Optimizer, Separately
from rl_book.training.settings import Count, ScheduledRate, Share

__all__ = ["Agent57"]

PAPER = NGUConfig.presets["paper"] | {
    "gamma": 0.9999,
    "middle_gamma": 0.997,
    "sequence_length": 160,
    "learning_starts": 6_250 * 160,
    "exact_mixture": False,
    "bandit_window": 160,
    "bandit_epsilon": 0.5,
    "bandit_rescale": False,
}


@dataclass(frozen=True, kw_only=True)
class Agent57Config(NGUConfig):
    """The settings of Agent57."""

    intrinsic_scale: ScheduledRate = 0.002
    gamma: Share = 0.99
    middle_gamma: Share = 0.95
    """The discount that the first quarter of the arms falls to, kept between the other two."""
    split_networks: bool = True
    """Learn the values of the two rewards in a network each, and not their mixture in one."""
    exact_mixture: bool = True
    """Add the two values in the units of the reward. Otherwise add the rescaled outputs."""
    bandit: bool = True
    """Let each actor's bandit choose its arms, and evaluate the best. Otherwise, do as NGU does."""
    bandit_window: Count | None = None
    """τ: how many of its latest episodes a bandit remembers. None is four for each arm."""
    bandit_epsilon: Share = 0.3
    """The chance that a bandit takes a random arm."""
    bandit_rescale: bool = True
    """Divide a window's returns by their range if that is over 1, the size of a bandit's bonus."""

    presets = {"paper": PAPER, "atari": PAPER | ONE_MACHINE}

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bandit and self.window <= self.mixtures:
            raise ValueError(
                f"bandit_window must be above mixtures, {self.mixtures}, or the bandit can only "
                f"take the arms in turn. Got {self.window}. Raise it, or pass bandit_window=None."
            )

    @property
    def window(self) -> int:
        return self.bandit_window or 4 * self.mixtures


def halves(outputs: Tensor) -> formulas.Pair:  # [..., 2A] -> [..., A] twice
    extrinsic, intrinsic = outputs.chunk(2, dim=-1)
    return extrinsic, intrinsic


class Agent57(NGU):
    """NGU that keeps its two kinds of value apart, and learns how curious to be."""

    Config = Agent57Config
    config: Agent57Config
    __init__ = takes(Agent57Config)

    knee_discounts = staticmethod(formulas.knee_discounts)
    mixed_q = staticmethod(formulas.mixed_q)
    split_targets = staticmethod(formulas.split_targets)
    ucb_scores = staticmethod(ucb_scores)
    best_arm = staticmethod(best_arm)

    def build(self) -> None:
        config = self.config
        actors = max(config.workers, 1) * config.num_envs
        self.bandits = Bandits(actors, config.mixtures, config.window, self.ucb_scores)
        super().build()

    def discounts(self) -> np.ndarray:
        config = self.config
        short = min(config.short_gamma, config.gamma)
        middle = min(max(config.middle_gamma, short), config.gamma)
        return self.knee_discounts(config.mixtures, config.gamma, middle, short)

    # Two networks.

    def make_network(self) -> nn.Module:
        make = partial(self.make_q_network, self.actions.size, self.config.dueling)
        return Abreast([make(), make()]) if self.config.split_networks else make()

    def memory_width(self) -> int:
        return super().memory_width() * (1 + self.config.split_networks)

    def make_q_optimizer(self) -> Optimizer | Separately:
        if not self.config.split_networks:
            return super().make_q_optimizer()
        return Separately(map(self.make_optimizer, self.online))

    def arm_q(self, outputs: Tensor, notes: Tensor) -> Tensor:
        if not self.config.split_networks:
            return outputs
        return self.mix(halves(outputs), self.scales(notes)[..., None])

    def mix(self, pair: Sequence[Tensor], scales: Tensor) -> Tensor:
        if self.config.exact_mixture:
            return self.mixed_q(pair[0], pair[1], scales)
        return pair[0] + scales * pair[1]

    def q_loss(self, batch: SequenceBatch, q: Tensor, q_target: Tensor) -> tuple[Tensor, Tensor]:
        """Each network learns its own reward's value, of the one policy that they share."""
        if not self.config.split_networks:
            return super().q_loss(batch, q, q_target)

        def mix(*pair: Tensor) -> Tensor:
            return self.arm_q(torch.cat(pair, dim=2), batch.notes[0])

        rewards = batch.rewards, batch.notes[..., INTRINSIC]
        chooser, prices = (
            halves(q.detach() if self.config.double else q_target),
            halves(q_target.detach()),
        )
        targets = self.split_targets(
            partial(self.arm_targets, batch), mix, rewards, chooser, prices
        )
        taken = [pick(own[:-1], batch.actions) for own in halves(q)]
        extrinsic, intrinsic = (
            self.value_loss(*pair, batch.weights) for pair in zip(taken, targets, strict=True)
        )
        with torch.no_grad():
            scales = self.scales(batch.notes)
            td_errors = self.mix(targets, scales) - self.mix(taken, scales)
        return extrinsic + intrinsic, td_errors

    # The bandits.

    def choose_arm(self, actor: int) -> int:
        config = self.config
        if not config.bandit:
            return super().choose_arm(actor)
        return self.bandits.choose(actor, config.bandit_epsilon, config.bandit_rescale, self.rng)

    def hear(self, ending: Ending) -> None:
        self.bandits.pay(ending.actor, int(ending.notes[ARM]), ending.episode_return)

    def evaluated_arm(self) -> int:
        bandits = self.bandits
        return (
            self.best_arm(bandits.arms, bandits.returns, bandits.count) if self.config.bandit else 0
        )

    def briefing(self) -> dict[str, Any]:
        return {"bandits": self.bandits}

    def bypassed_hooks(self) -> dict[str, str]:
        bypassed = super().bypassed_hooks() | {"arm_discounts": "NGU; Agent57 has knee_discounts"}
        if not self.config.exact_mixture:
            bypassed["mixed_q"] = "exact_mixture=True"
        if not self.config.split_networks:
            bypassed |= dict.fromkeys(("mixed_q", "split_targets"), "split_networks=True")
        if not self.config.bandit:
            bypassed |= dict.fromkeys(("ucb_scores", "best_arm"), "bandit=True")
        return bypassed
