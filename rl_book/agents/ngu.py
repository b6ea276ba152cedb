"""Never Give Up (Badia and others, 2020). Chapter 14 builds it.

One R2D2 network learns a family of policies, its *arms*. Each adds its own share β of an intrinsic
reward to the env's, and has its own discount γ. Arm 0 takes no share, and is the one evaluated.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from rl_book.agents import ngu_formulas as formulas
from rl_book.agents.ngu_novelty import Novelty, Visits
from rl_book.agents.r2d2 import ONE_MACHINE, R2D2, R2D2Config
from rl_book.blocks import episodic
from rl_book.blocks.cutting import Sequences
from rl_book.blocks.networks import pick
from rl_book.blocks.normalizers import RunningMoments
from rl_book.blocks.returns import rescale
from rl_book.blocks.schedules import linear
from rl_book.envs.boundary import Step
from rl_book.training.config import takes
from rl_book.training.curiosity import record_bonuses
from rl_book.training.learner import SequenceBatch
from rl_book.training.playing import Context, Memory, wiped
from rl_book.training.settings import Count, NonNegative, Positive, ScheduledRate, Share

__all__ = ["NGU"]

ARM, INTRINSIC, CHANCE = range(3)  # what is noted of each step, beside its action and its reward
TARGET_EPSILON = 0.01  # of the policy whose values are learned

PAPER = R2D2Config.presets["paper"] | {
    "adam_epsilon": 1e-4,
    "mixtures": 32,
    "fixed_arms": True,
    "scored": "observation",
    "embedding_refresh": "episode",
    "intrinsic_scale": 0.3,
    "short_gamma": 0.99,
    "embedding_size": 32,
    "episodic_size": 30_000,
    "novelty_lr": 5e-4,
    "distillation_lr": None,
    "novelty_steps": 5,
    "novelty_every": 1,
    "novelty_window": None,
    "relabel": 0.0,
    "importance_exponent": 0.0,
    "epsilon_spread": 7.0,
    "eval_epsilon": 0.01,
    "frame_stack": 1,
    "normalize_observations": False,
    "normalize_rewards": False,
    "buffer_size": 5_000_000,
    "learning_starts": 6_250 * 80,  # sequences, times the steps in each
    "refresh_every": 100 * 256,  # steps of each actor, times the actors
    "target_update_every": 1_500 * 4_096,
}


@dataclass(frozen=True, kw_only=True)
class NGUConfig(R2D2Config):
    """The settings of NGU."""

    mixtures: Count = 4
    """N: the number of arms. A single one has β = `intrinsic_scale` and γ = `gamma`."""
    intrinsic_scale: ScheduledRate = 0.001
    """β of the most curious arm. A new state earns about 40, so this suits a goal worth about 1.
    Larger rewards are brought down to that size by `normalize_rewards`."""
    gamma: Share = 0.97
    """The discount of arm 0."""
    short_gamma: Share = 0.8
    """The discount of the most curious arm, or `gamma` if that is lower."""
    fixed_arms: bool = False
    """Give each actor one arm for good, and not a random one for each episode."""
    scored: Literal["successor", "observation"] = "successor"
    """Pay a step for the novelty of where it led, or of where it was taken."""
    episodic: bool = True
    """Pay for observations that are unlike the earlier ones of their episode."""
    lifelong: bool = True
    """Multiply that by up to 5 where RND is surprised. Alone, it pays the multiplier less 1."""
    embedding: Literal["inverse", "random"] = "inverse"
    """Compare observations by features that reveal the agent's actions, or by untrained ones."""
    embedding_size: Count = 16
    """The number of those features."""
    embedding_refresh: Literal["step", "episode"] = "episode"
    """When an actor takes up a newer embedding. With "step", an embedding that is being learned
    makes places look new that the episode has seen already."""
    episodic_size: Count = 500
    """How many of an episode's latest observations are remembered."""
    neighbours: Count = 10
    """k: how many of the nearest of those are counted."""
    novelty_lr: Positive = 5e-4
    """The learning rate of the embedding, and of RND's predictor unless that has its own."""
    distillation_lr: Positive | None = 1e-2
    """The learning rate of RND's predictor, or None for `novelty_lr`. In a short run it has to be
    quick, or the multiplier cannot tell a well-trodden path from a new one."""
    novelty_steps: Count | None = None
    """They learn from this many steps at the end of each replayed sequence. None is all."""
    novelty_every: Count = 4
    """Updates of the Q network for each of theirs."""
    novelty_window: Count | None = 1_000
    """About how many of the latest distances and errors their running means follow. None is all."""
    relabel: Share = 0.5
    """The share of replayed sequences that are trained under a random arm, and not their own."""
    retrace_lambda: Share | None = 0.95
    """λ: how far Retrace's traces reach. None takes R2D2's targets of `n_step` steps instead."""
    lr: ScheduledRate = linear(2e-3, 2e-4, steps=100_000)
    normalize_observations: bool = True
    normalize_rewards: bool = True
    min_reward_scale: NonNegative = 1.0
    reward_scale_gamma: Share | None = 0.0
    sequence_length: Count = 12
    buffer_size: Count = 64_000
    epsilon_spread: NonNegative = 5.0

    presets = {"paper": PAPER, "atari": PAPER | ONE_MACHINE}


class NGU(R2D2):
    """R2D2 with a reward for novelty that is renewed in every episode."""

    Config = NGUConfig
    config: NGUConfig
    __init__ = takes(NGUConfig)

    Bonus = None  # the replay keeps the two rewards apart
    inverse_loss = staticmethod(episodic.inverse_loss)
    nearest_distances = staticmethod(episodic.nearest_distances)
    episodic_rewards = staticmethod(episodic.episodic_rewards)
    lifelong_multipliers = staticmethod(episodic.lifelong_multipliers)
    arm_scales = staticmethod(formulas.arm_scales)
    arm_discounts = staticmethod(formulas.arm_discounts)
    transformed_retrace = staticmethod(formulas.transformed_retrace)

    note_width = 3
    arm: int | None = None
    """Set it to make `evaluate`, `predict` and `watch` play that arm. Training ignores it."""

    def build(self) -> None:
        if type(self).Bonus:
            raise TypeError(
                f"{type(self).__name__} has a Bonus, which would be mixed into the env's reward. "
                "Override episodic_rewards or lifelong_multipliers instead."
            )
        super().build()
        self.novelty = Novelty(self)
        self._shares = np.asarray(self.arm_scales(self.config.mixtures, 1.0), np.float32)
        self._discounts = self.tensor(np.asarray(self.discounts(), np.float32))
        self._arms = np.full(self.config.num_envs, -1)  # of each copy's episode, once chosen

    def discounts(self) -> np.ndarray:  # [arms]
        config = self.config
        short = min(config.short_gamma, config.gamma)
        return self.arm_discounts(config.mixtures, config.gamma, short)

    def _betas(self) -> np.ndarray:  # [arms]
        return self._shares * self.now(self.config.intrinsic_scale)

    def scales(self, notes: Tensor) -> Tensor:  # [..., 3] -> [...]
        """β of the arm in each note."""
        return self.tensor(self._betas())[arms_of(notes)]

    def choose_arm(self, actor: int) -> int:
        """The arm for an actor's next episode."""
        count = self.config.mixtures
        return actor % count if self.config.fixed_arms else int(self.rng.integers(count))

    def evaluated_arm(self) -> int:
        """The arm that `evaluate` plays, unless `arm` is set."""
        return 0

    # Acting.

    def blank_memory(self, batch_size: int) -> Memory:
        """The LSTM's state, the last action, the notes [B, 3] of the last step, and `Visits`."""
        config = self.config
        shape = (batch_size, config.episodic_size * config.episodic, config.embedding_size)
        return *self._blank(batch_size), torch.zeros(shape, device=self.device)

    def forget(self, memory: Memory, starts: Tensor) -> Memory:
        """A count of 0 empties the episodic memory, whatever its rows hold."""
        return *wiped(memory[:-1], self._blank(len(starts)), starts), memory[-1]

    def extras(self, actions: Tensor, rewards: Tensor, notes: Tensor | None = None) -> Tensor:
        notes = rewards.new_zeros(*rewards.shape, self.note_width) if notes is None else notes
        arms = notes[..., ARM, None] == torch.arange(self.config.mixtures, device=notes.device)
        told = super().extras(actions, rewards), rescale(notes[..., INTRINSIC, None]), arms
        return torch.cat(told, dim=-1)

    def act(self, observations: Tensor, context: Context) -> tuple[Tensor, Memory]:
        _, last_actions, notes, *visits = context.memory
        earned = told = notes[:, INTRINSIC]
        if context.training:  # `collect` does the scoring
            arms = self.tensor(self._arms)
        else:
            arms = self._arms_to_play(context, last_actions < 0, arms_of(notes))
            earned, visits = self.novelty(observations, Visits(*visits), training=False)
            told = earned if self.config.scored == "successor" else told
        notes = torch.stack([arms, told, told], dim=1)
        outputs, state = self.look(observations, context.memory, context.rewards, notes)

        q, epsilon = self.arm_q(outputs, notes), self.epsilon_for(len(arms), context)
        actions = self.epsilon_greedy(q, epsilon, context.generator)
        notes[:, INTRINSIC] = earned
        notes[:, CHANCE] = epsilon / q.shape[1] + (1 - epsilon) * (actions == q.argmax(dim=1))
        return actions, (state, actions, notes, *visits)

    def arm_q(self, outputs: Tensor, notes: Tensor) -> Tensor:  # [..., outputs] -> [..., A]
        """The rescaled values that the noted arms act on."""
        return outputs

    @torch.no_grad()
    def collect(self) -> Step:
        """Take a step, and score it: by default its true successor, which `act` may never see."""
        for copy in np.flatnonzero(self._arms < 0):
            self._arms[copy] = self.choose_arm(int(self.actors.ranks[copy]))
        step = super().collect()
        state, actions, notes, counts, embeddings = self.memory
        visits = Visits(counts, embeddings)

        def see(frames: np.ndarray) -> Tensor:
            return self.senses.codec.decode(self.tensor(frames))

        self.novelty.refresh(step.starts)
        ahead = self.config.scored == "successor"
        if ahead and step.starts.any():
            visits = self.novelty.begin(see(step.observations), visits, self.tensor(step.starts))
        frames = step.next_observations if ahead else step.observations
        notes[:, INTRINSIC], visits = self.novelty(see(frames), visits, training=True)
        self.memory = (state, actions, notes, *visits)

        intrinsic = self.notes()[:, INTRINSIC]
        record_bonuses(self, step, self._betas()[self._arms] * intrinsic)
        self.report([("novelty", float(intrinsic.mean()))])
        for copy in np.flatnonzero(step.terminated | step.truncated):
            self.record("arm", self._arms[copy])
            self._arms[copy] = -1
        return step

    def notes(self) -> np.ndarray:
        return self.memory[2].cpu().numpy()

    # Learning.

    def revise(self, sequences: Sequences) -> Sequences:
        """Any arm can learn from any sequence, because both of its rewards were stored."""
        count = sequences.lengths.size
        chosen = self.rng.random(count) < self.config.relabel
        sequences.notes[:, chosen, ARM] = self.rng.integers(self.config.mixtures, size=chosen.sum())
        return sequences

    def prepare(self, sequences: Sequences, chances: np.ndarray | None = None) -> SequenceBatch:
        # No step led to an episode's first row, so nothing has noted its arm.
        sequences.notes[..., ARM] = sequences.notes[-1, :, ARM]
        return super().prepare(sequences, chances)

    def update(self, batch: SequenceBatch) -> dict[str, Tensor]:
        report = super().update(batch)
        if self.updates % self.config.novelty_every == 0:
            report |= self.novelty.learn(batch, self.steps)
        return report

    def q_loss(self, batch: SequenceBatch, q: Tensor, q_target: Tensor) -> tuple[Tensor, Tensor]:
        rewards = batch.rewards + self.scales(batch.notes) * batch.notes[..., INTRINSIC]
        chooser = q.detach() if self.config.double else q_target
        targets = self.arm_targets(batch, rewards, chooser, q_target.detach())
        q_taken = pick(q[:-1], batch.actions)
        return self.value_loss(q_taken, targets, batch.weights), targets - q_taken.detach()

    def arm_targets(
        self,
        batch: SequenceBatch,
        rewards: Tensor,  # [T, B]
        chooser: Tensor,  # [T + 1, B, A], the values that the learned policy is greedy on
        q_target: Tensor,  # [T + 1, B, A]
    ) -> Tensor:  # [T, B], rescaled
        config = self.config
        rest = batch.terminated, batch.truncated, self._discounts[arms_of(batch.notes[0])]
        if config.retrace_lambda is None:
            return self.rescaled_targets(rewards, chooser[1:], q_target[1:], *rest, config.n_step)
        policy = formulas.policy_chances(chooser, TARGET_EPSILON)
        chances = batch.notes[..., CHANCE]  # none is noted of the random play that is held out
        played = batch.actions, torch.where(chances > 0, chances, 1 / self.actions.size)
        return self.transformed_retrace(
            rewards, q_target, policy, *played, *rest, config.retrace_lambda
        )

    def appraise(self, batch: SequenceBatch) -> tuple[Tensor, Tensor]:
        q = self.unroll(self.online, batch)
        return self.values(q[:-1]), self.q_loss(batch, q, q)[1]

    # The plumbing.

    @property
    def statistics(self) -> list[RunningMoments]:
        return super().statistics + self.novelty.statistics

    def acting_networks(self) -> list[nn.Module]:
        return [self.online, self.novelty]

    def bypassed_hooks(self) -> dict[str, str]:
        config, retraces = self.config, self.config.retrace_lambda is not None
        inverts = config.episodic and config.embedding == "inverse"
        needs = [
            (config.episodic, "episodic=True", "nearest_distances episodic_rewards"),
            (inverts, 'episodic=True and embedding="inverse"', "inverse_loss"),
            (config.lifelong, "lifelong=True", "lifelong_multipliers distillation_errors whiten"),
            (retraces, "a retrace_lambda", "transformed_retrace"),
            (not retraces, "retrace_lambda=None", "rescaled_targets"),
        ]
        unused = {hook: need for met, need, hooks in needs if not met for hook in hooks.split()}
        return super().bypassed_hooks() | unused

    def _blank(self, batch_size: int) -> Memory:
        state, actions = super().blank_memory(batch_size)
        return state, actions, state.new_zeros(batch_size, self.note_width), actions + 1

    def _arms_to_play(self, context: Context, starts: Tensor, last: Tensor) -> Tensor:  # all [B]
        count = self.config.mixtures
        if self.arm is not None and self.arm not in range(count):
            raise ValueError(f"arm must be None, or from 0 to {count - 1}. Got {self.arm!r}.")
        if self.arm is None and context.mode == "explore":
            drawn = torch.randint(
                count, last.shape, generator=context.generator, device=last.device
            )
            return torch.where(starts, drawn, last)
        return torch.full_like(last, self.evaluated_arm() if self.arm is None else self.arm)


def arms_of(notes: Tensor) -> Tensor:  # [..., 3] -> [...]
    return notes[..., ARM].long()
