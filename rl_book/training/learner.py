"""The loop shared by Q-learners that replay sequences: actors, then replay, then updates."""

import functools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rl_book.blocks.cutting import Cutter, RankedReplay, Sequences
from rl_book.blocks.priorities import importance_weights, sequence_priorities
from rl_book.training.actors import Actors, Delivery, Ending, feed
from rl_book.training.agent import Agent
from rl_book.training.config import Config
from rl_book.training.crew import Crew
from rl_book.training.rounds import run_round
from rl_book.training.settings import Count, Natural, ScheduledShare, Share


@dataclass(frozen=True, kw_only=True)
class LearnerConfig(Config):
    """The settings of agents that replay pieces of episodes."""

    sequence_length: Count = 16
    """Steps that are trained in each sequence. Gradients reach no further back than this."""
    overlap: Natural | None = None
    """Trained steps that a sequence shares with the next. None means half of them."""
    burn_in: Natural = 0
    """Steps before those, which are replayed only to bring the memory up to date. A sequence
    that begins sooner than this in its episode has none."""
    stored_state: bool = False
    """Start a replayed sequence from the memory that the actor had, and not from a blank one."""
    buffer_size: Count = 20_000
    """How many of the latest steps the replay holds. Episodes that are shorter than a sequence
    take the room of a whole one."""
    batch_size: Count = 32
    """Sequences in each update."""
    learning_starts: Natural = 1_000
    """Steps that go into the replay before the first update."""
    train_every: Count = 128
    """Env steps between rounds of updates."""
    gradient_steps: Count = 2
    """Updates in each round."""
    prioritized: bool = False
    """Replay sequences more often the larger their last TD errors were."""
    priority_exponent: Share = 0.9
    """α: 0 ignores the errors, and 1 draws in proportion to them."""
    importance_exponent: ScheduledShare = 0.6
    """β: how much of the priorities' bias the loss weights take back out."""
    validation_size: Natural = 0
    """Steps of random play, held out of training, whose mean value and TD error are logged."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.shared_steps >= self.sequence_length:
            raise ValueError(
                f"overlap must be below sequence_length, {self.sequence_length}, or no sequence "
                f"would hold a new step. Got {self.overlap}. Lower it, or pass overlap=None."
            )

    @property
    def shared_steps(self) -> int:
        return self.sequence_length // 2 if self.overlap is None else self.overlap

    @property
    def capacity(self) -> int:
        """The replay's size, in sequences."""
        return math.ceil(self.buffer_size / (self.sequence_length - self.shared_steps))


class Inputs(NamedTuple):
    observations: Tensor  # [T, B, *shape]
    extras: Tensor  # [T, B, E]


class SequenceBatch(NamedTuple):
    """Sequences as tensors, normalised."""

    lead: Inputs | None  # the burn-in, if any sequence has one
    has_lead: Tensor  # [B], bool
    memory: Tensor  # [B, M], from before the burn-in or, without one, the first step
    inputs: Inputs  # T + 1 rows: the steps, and the last one's successor
    actions: Tensor  # [T, B]
    rewards: Tensor  # [T, B]
    notes: Tensor  # [T, B, E]
    terminated: Tensor  # [T, B], bool
    truncated: Tensor  # [T, B], bool: the sequence goes no further
    mask: Tensor  # [T, B], bool: the step is real, and not padding
    weights: Tensor  # [T, B], of each step's loss; 0 for padding


class SequenceLearner(Agent):
    """Stores what its actors deliver, and calls `update` on replayed sequences.

    The first part of its memory is the recurrent state of `online`, which is stored with them.
    """

    Replay = RankedReplay
    sequence_priorities = staticmethod(sequence_priorities)
    importance_weights = staticmethod(importance_weights)

    config: LearnerConfig
    online: Any
    note_width = 0
    _crew: Crew | None = None  # while the actors are in workers

    def update(self, batch: SequenceBatch) -> dict[str, Tensor]:
        """Learn from a batch. Return "td_errors" [T, B], and any scalars for the history."""
        raise NotImplementedError

    def appraise(self, batch: SequenceBatch) -> tuple[Tensor, Tensor]:  # [T, B], [T, B]
        """Each step's value and TD error by the online network alone, which is all an actor has."""
        raise NotImplementedError

    def extras(
        self, actions: Tensor, rewards: Tensor, notes: Tensor | None = None
    ) -> Tensor:  # [...], [...], [..., note_width] -> [..., E]
        """What the network is told of the last step. Before the first, the action is -1."""
        return rewards.new_zeros(*rewards.shape, 0)

    def notes(self) -> np.ndarray:  # [N, note_width]
        """Whatever else should be stored about the step that the actors just took."""
        return np.zeros((self.config.num_envs, 0), np.float32)

    def hear(self, ending: Ending) -> None:
        """Called when an episode ends: in its actor's process, and again in the learner's."""

    def revise(self, sequences: Sequences) -> Sequences:
        """Change a copy of some sequences on its way from the replay to `update`."""
        return sequences

    def acting_networks(self) -> list[nn.Module]:
        """Those whose weights the actors need."""
        return [self.online]

    def briefing(self) -> dict[str, Any]:
        """Other attributes of which each worker starts with a copy."""
        return {}

    def build(self) -> None:
        self.replay = self.Replay(self.config.capacity, self.config.prioritized)
        self.replay.device = self.device
        self.actors = Actors(self)

    def memory_width(self) -> int:
        """How many numbers the recurrent state has."""
        raise NotImplementedError

    def replay_bytes(self) -> int:
        config = self.config
        rows = config.burn_in + config.sequence_length + 1
        frames = (rows + config.frame_stack - 1) * self.senses.codec.frame_bytes
        rest = rows * (16 + 4 * self.note_width) + 4 * self.memory_width() + 26
        return config.capacity * (frames + rest)

    def bypassed_hooks(self) -> dict[str, str]:
        unused = () if self.config.prioritized else ("sequence_priorities", "importance_weights")
        return super().bypassed_hooks() | dict.fromkeys(unused, "prioritized=True")

    def iterate(self) -> None:
        config = self.config
        if self._crew is None:
            self.receive(self.actors.play(self))
        else:
            self._crew.advance()
        if len(self.replay) and self.replay.steps >= config.learning_starts:
            updates = self.passed(config.train_every) * config.gradient_steps
            run_round(
                self,
                (self._draw() for _ in range(updates)),
                size=lambda errors, batch: masked_mean(errors.abs(), batch.mask),
                rank=lambda errors, batch: self._priorities(errors, batch.mask),
            )

    def receive(self, delivery: Delivery | None) -> None:
        if delivery is not None:
            self.replay.add(delivery.sequences, delivery.priorities)

    @torch.no_grad()
    def first_priorities(self, sequences: Sequences) -> np.ndarray:  # [B]
        if not self.config.prioritized:
            return np.ones(sequences.lengths.size)
        batch = self.prepare(sequences)
        return self._priorities(self.appraise(batch)[1], batch.mask).cpu().numpy()

    def prepare(self, sequences: Sequences, chances: np.ndarray | None = None) -> SequenceBatch:
        config, tensor = self.config, self.tensor
        lengths, lead, history = sequences.lengths, config.burn_in, config.frame_stack
        steps = np.arange(lengths.max())[:, None]  # rows of nothing but padding are left out
        mask, last = steps < lengths, steps == lengths - 1

        def inputs(first: int, stop: int) -> Inputs:
            frames = tensor(sequences.frames[first : stop + history - 1])
            stacks = frames.unfold(0, history, 1).transpose(2, 3)
            rewards = self.senses.rewards(tensor(sequences.rewards[first:stop]))
            actions, notes = (
                tensor(each[first:stop]) for each in (sequences.actions, sequences.notes)
            )
            extras = self.extras(actions, rewards, notes)
            return Inputs(self.senses.observations(stacks), extras)

        weights = tensor((mask / mask.mean()).astype(np.float32))
        if chances is not None:
            beta = self.now(config.importance_exponent)
            weights = weights * self.importance_weights(tensor(chances), beta)
        outcomes = slice(lead + 1, lead + 1 + len(steps))
        return SequenceBatch(
            inputs(0, lead) if lead and sequences.has_burn_in.any() else None,
            tensor(sequences.has_burn_in[0]),
            tensor(sequences.memory[0] * config.stored_state),
            inputs(lead, outcomes.stop),
            tensor(sequences.actions[outcomes]),
            self.senses.rewards(tensor((sequences.rewards + sequences.bonuses)[outcomes])),
            tensor(sequences.notes[outcomes]),
            tensor(last & sequences.terminated),
            tensor(last | ~mask),
            tensor(mask),
            weights,
        )

    def _draw(self) -> tuple[SequenceBatch, np.ndarray]:
        sequences, indices, chances = self.replay.draw(self.config.batch_size, self.rng)
        batch = self.prepare(self.revise(sequences), chances if self.config.prioritized else None)
        return batch, indices

    def _priorities(self, td_errors: Tensor, mask: Tensor) -> Tensor:  # [T, B], [T, B] -> [B]
        return (self.sequence_priorities(td_errors, mask) + 1e-6) ** self.config.priority_exponent

    @torch.no_grad()
    def _validate(self) -> tuple[Tensor, Tensor]:
        batch = self.prepare(self._held_out)
        values, td_errors = self.appraise(batch)
        return masked_mean(values, batch.mask), masked_mean(td_errors.abs(), batch.mask)

    @functools.cached_property
    def _held_out(self) -> Sequences:
        cutter = Cutter(self.config.sequence_length, 0, self.config.burn_in)
        *steps, last = self.random_steps(self.config.validation_size)
        blank = self.blank_memory(1)[0].cpu().numpy()
        for step in [*steps, last._replace(truncated=np.ones(1, bool))]:
            feed(cutter, step, step.rewards, blank, np.zeros((1, self.note_width), np.float32))
        sequences = cutter.take()
        assert sequences is not None
        return sequences


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:  # [T, B], [T, B] -> []
    return (values * mask).sum() / mask.sum()
