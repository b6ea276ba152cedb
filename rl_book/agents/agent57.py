"""Agent57 (Badia and others, 2020). Chapter 15 builds it.

It is NGU with one network for each of the two rewards, a bandit that chooses each episode's arm,
and a wider range of discounts to choose from.

Algorithm 15.1. Agent57
1. Start as NGU does, with two networks, Q_e and Q_i.
2. Repeat. The actors, each for a few steps:
3.     Mix Q_e + βⱼ Q_i for the episode's arm j.
4.     Act on it, and store the step with r, rⁱ, j and μ.
5.     If the episode ended, add its return to the window,
6.         let the bandit choose j, and restart the episodic memory.
7.     Store finished sequences, with first priorities.
8. The learner: draw a batch, and relabel some of it.
9.     Form Retrace targets for r and rⁱ, with γⱼ and one π.
10.    Update Q_e, Q_i, their copies and the priorities.
11.    Now and then, train the embedding and the predictor.
12. To test, play the arm with the best recent returns.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from rl_book.agents.ngu import ARM, NGU, Labels, NGUConfig, arm_discounts, arm_scales
from rl_book.agents.r2d2 import ONE_MACHINE
from rl_book.blocks.bandit import Bandits, best_arm, ucb_scores
from rl_book.blocks.losses import masked_mean
from rl_book.blocks.networks import pick, soft_update
from rl_book.blocks.recurrent import Abreast
from rl_book.blocks.returns import rescale, unrescale
from rl_book.training.config import takes
from rl_book.training.optimizers import Optimizer, Separately
from rl_book.training.recurrent_agent import Ending, SequenceBatch
from rl_book.training.reports import Loss
from rl_book.training.settings import Count, ScheduledRate, Share

__all__ = ["Agent57"]

Pair = tuple[Tensor, Tensor]  # the extrinsic, and the intrinsic

PAPER = NGUConfig.presets["paper"] | {
    "gamma": 0.9999,
    "middle_gamma": 0.997,
    "sequence_length": 160,
    "learning_starts": 6_250 * 80,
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


def knee_discounts(count: int, long: float, middle: float, short: float) -> np.ndarray:  # [count]
    """Agent57's γ: the first quarter of the arms falls to `middle`, and the rest as NGU's do."""
    if count < 3:
        return arm_discounts(count, long, short)
    first = max(count // 4, 2)
    falling = middle + (long - middle) * (1 - arm_scales(first, 1.0))
    rest = arm_discounts(count - first, middle, short) if count > 3 else [short]
    return np.concatenate([falling, rest])


def mixed_q(extrinsic: Tensor, intrinsic: Tensor, scales: Tensor) -> Tensor:  # rescaled, all four
    """Q_e + β Q_i, added in the units of the reward. `scales` broadcasts against the values."""
    return rescale(unrescale(extrinsic) + scales * unrescale(intrinsic))


def split_targets(
    targets_of: Callable[[Tensor, Tensor, Tensor], Tensor],  # rewards, q_online, q_target -> [T, B]
    mix: Callable[[Tensor, Tensor], Tensor],  # Q_e, Q_i -> the values that the arms act on
    rewards: Pair,  # each [T, B]
    q_online: Pair,  # each [T + 1, B, A]
    q_target: Pair,  # each [T + 1, B, A]
) -> Pair:  # each [T, B]
    """Each reward's own targets, under the one policy that is greedy on the online mixture."""
    mixture = mix(*q_online)
    extrinsic = targets_of(rewards[0], mixture, q_target[0])
    intrinsic = targets_of(rewards[1], mixture, q_target[1])
    return extrinsic, intrinsic


def halves(outputs: Tensor) -> Pair:  # [..., 2A] -> [..., A] twice
    extrinsic, intrinsic = outputs.chunk(2, dim=-1)
    return extrinsic, intrinsic


class Agent57(NGU):
    """NGU that keeps its two kinds of value apart, and learns how curious to be."""

    Config = Agent57Config
    config: Agent57Config
    __init__ = takes(Agent57Config)
    _only_tensors = NGU._only_tensors  # so compile=True can record them whole

    knee_discounts = staticmethod(knee_discounts)
    mixed_q = staticmethod(mixed_q)
    split_targets = staticmethod(split_targets)
    ucb_scores = staticmethod(ucb_scores)
    best_arm = staticmethod(best_arm)

    copied_to_workers = ("bandits",)

    def build(self) -> None:  # line 1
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

    def state_width(self) -> int:
        return super().state_width() * (1 + self.config.split_networks)

    def make_q_optimizer(self) -> Optimizer | Separately:
        if not self.config.split_networks:
            return super().make_q_optimizer()
        return Separately(map(self.make_optimizer, self.online))

    def arm_q(self, outputs: Tensor, labels: Tensor) -> Tensor:  # line 3
        if not self.config.split_networks:
            return outputs
        return self.mix(halves(outputs), self.scales(labels)[..., None])

    def mix(self, pair: Sequence[Tensor], scales: Tensor) -> Tensor:
        if self.config.exact_mixture:
            return self.mixed_q(pair[0], pair[1], scales)
        return pair[0] + scales * pair[1]

    # Learning.

    def iterate(self) -> None:  # line 2
        if self.pool is None:
            self.receive(self.play())  # lines 3 to 7
        else:
            self.pool.advance()  # the same, with the actors in other processes
        with self.training():
            for batch, slots in self.sample_batches(self.updates_due()):  # line 8
                diagnostics = self.update(batch)
                self.update_priorities(slots, diagnostics.pop("td_errors"), batch.mask)  # line 10
                self.report(diagnostics)
                self.updates += 1
        if self.passed(self.config.target_update_every):
            soft_update(self.target_network, self.online, tau=1.0)  # line 10
        self.report({"epsilon": self.now(self.config.epsilon)})

    def update(self, batch: SequenceBatch) -> dict[str, Tensor]:
        loss, diagnostics = self.loss(batch)
        self.optimizer.descend(loss, self.steps)  # line 10
        if self.updates % self.config.novelty_every == 0:
            diagnostics |= self.update_novelty(batch)  # line 11
        return diagnostics

    def loss(self, batch: SequenceBatch) -> Loss:
        q, q_target = self.unroll(self.online, batch), self.unroll(self.target_network, batch)
        loss, td_errors = self.q_loss(batch, q, q_target)
        mean_value = masked_mean(self.values(q[:-1].detach()), batch.mask)
        return loss, {"loss": loss, "mean_value": mean_value, "td_errors": td_errors}

    def q_loss(
        self, batch: SequenceBatch, q: Tensor, q_target: Tensor
    ) -> tuple[Tensor, Tensor]:  # [T + 1, B, 2A] twice -> [], and the TD errors [T, B]
        """Each network learns its own reward's value, of the one policy that they share."""
        if not self.config.split_networks:
            return super().q_loss(batch, q, q_target)
        scales = self.scales(batch.labels[0])  # [B]: a sequence has one arm

        def mix(extrinsic: Tensor, intrinsic: Tensor) -> Tensor:
            return self.mix((extrinsic, intrinsic), scales[:, None])

        rewards = batch.rewards, Labels.unpack(batch.labels).intrinsic
        q_online = q.detach() if self.config.double else q_target
        targets = self.split_targets(  # line 9
            partial(self.arm_targets, batch), mix, rewards, halves(q_online), halves(q_target)
        )
        taken = [pick(own[:-1], batch.actions) for own in halves(q)]
        extrinsic_loss = self.value_loss(taken[0], targets[0], batch.weights)
        intrinsic_loss = self.value_loss(taken[1], targets[1], batch.weights)
        with torch.no_grad():
            td_errors = self.mix(targets, scales) - self.mix(taken, scales)
        return extrinsic_loss + intrinsic_loss, td_errors

    # The bandits.

    def choose_arm(self, actor: int) -> int:  # line 6
        config = self.config
        if not config.bandit:
            return super().choose_arm(actor)
        return self.bandits.choose(actor, config.bandit_epsilon, config.bandit_rescale, self.rng)

    def on_episode_end(self, ending: Ending) -> None:  # line 5
        self.bandits.pay(ending.actor, int(ending.labels[ARM]), ending.episode_return)

    def evaluated_arm(self) -> int:  # line 12
        bandits = self.bandits
        return (
            self.best_arm(bandits.arms, bandits.returns, bandits.count) if self.config.bandit else 0
        )
