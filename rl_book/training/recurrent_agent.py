"""Actors and a replay of sequences, for the Q-learners that replay pieces of episodes.

An actor is an env copy with a sequence builder. All that passes from the actors to the learner is a
`Delivery` of plain arrays, so they can also play in other processes.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rl_book.blocks.losses import masked_mean
from rl_book.blocks.transfer import send_all
from rl_book.envs.boundary.stepping import Step
from rl_book.replay.priorities import importance_weights, sequence_priorities
from rl_book.replay.sequences import PrioritizedSequenceReplay, SequenceBuilder, Sequences
from rl_book.training.agent import Agent
from rl_book.training.replay_config import PrioritizedReplayConfig
from rl_book.training.settings import Count, Natural, ScheduledShare, Share
from rl_book.training.validation import Validation


@dataclass(frozen=True, kw_only=True)
class RecurrentConfig(PrioritizedReplayConfig):
    """The settings of agents that replay pieces of episodes."""

    buffer_size: Count = 20_000
    """How many of the latest steps the replay holds. Episodes that are shorter than a sequence
    take the room of a whole one."""
    batch_size: Count = 32
    """Sequences in each update."""
    train_every: Count = 128
    priority_exponent: Share = 0.9
    importance_exponent: ScheduledShare = 0.6
    sequence_length: Count = 16
    """Steps that are trained in each sequence. Gradients reach no further back than this."""
    overlap: Natural | None = None
    """Trained steps that a sequence shares with the next. None means half of them."""
    burn_in: Natural = 0
    """Steps before those, which are replayed only to bring the recurrent state up to date. A
    sequence that begins sooner than this in its episode has none."""
    stored_state: bool = False
    """Start a replayed sequence from the recurrent state that the actor had, and not from zeros."""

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

    burn_in: Inputs | None  # if any sequence has one
    has_burn_in: Tensor  # [B], bool
    state: Tensor  # [B, M], from before the burn-in or, without one, the first step
    inputs: Inputs  # T + 1 rows: the steps, and the last one's successor
    actions: Tensor  # [T, B]
    rewards: Tensor  # [T, B]
    labels: Tensor  # [T, B, L], whose fields the agent's own `Labels` names
    terminated: Tensor  # [T, B], bool
    truncated: Tensor  # [T, B], bool: the sequence goes no further
    mask: Tensor  # [T, B], bool: the step is real, and not padding
    weights: Tensor  # [T, B], of each step's loss; 0 for padding


class Ending(NamedTuple):
    """An episode that is over."""

    actor: int
    episode_return: float  # raw
    labels: np.ndarray  # [L], of its last step


class Delivery(NamedTuple):
    sequences: Sequences
    priorities: np.ndarray  # [B], by the network that played them
    endings: list[Ending]


class Actors:
    """One process's actors. `ranks` are their places among all `count`."""

    def __init__(self, config: RecurrentConfig, worker: int = 0, workers: int = 1) -> None:
        self.count = workers * config.num_envs
        self.ranks = np.arange(worker, self.count, workers)
        self.builder = SequenceBuilder(config.sequence_length, config.shared_steps, config.burn_in)


class RecurrentAgent(Agent):
    """An agent with actors and a replay of sequences. The loop and the loss are its subclass's.

    The first part of its state is the recurrent state of `online`, which is stored with them.
    """

    Replay = PrioritizedSequenceReplay
    sequence_priorities = staticmethod(sequence_priorities)
    importance_weights = staticmethod(importance_weights)

    config: RecurrentConfig
    online: Any
    label_width = 0
    """How many numbers `step_labels` stores with each step."""

    # What a subclass supplies.

    def state_width(self) -> int:
        """How many numbers the recurrent state has."""
        raise NotImplementedError

    def values_and_errors(self, batch: SequenceBatch) -> tuple[Tensor, Tensor]:  # [T, B] twice
        """Each step's value and TD error by the online network alone, which is all an actor has."""
        raise NotImplementedError

    def extras(
        self, actions: Tensor, rewards: Tensor, labels: Tensor | None = None
    ) -> Tensor:  # [...], [...], [..., L] -> [..., E]
        """What the network is told of the last step. Before the first, the action is -1."""
        return rewards.new_zeros(*rewards.shape, 0)

    def step_labels(self) -> np.ndarray:  # [N, L]
        """Whatever else should be stored about the step that the actors just took."""
        return np.zeros((self.config.num_envs, 0), np.float32)

    def on_episode_end(self, ending: Ending) -> None:
        """Called in the actor's process, and again in the learner's."""

    def relabel(self, sequences: Sequences) -> Sequences:
        """Change a copy of some sequences on its way from the replay to an update."""
        return sequences

    def acting_networks(self) -> list[nn.Module]:
        """Those whose weights the actors need."""
        return [self.online]

    # What its `iterate` calls.

    def play(self) -> Delivery | None:
        """Let the actors take a round of steps, and hand over the sequences that those finished."""
        actors, endings = self.actors, []
        for _ in range(self.config.steps_per_round):
            state = (self.collector.state or self.initial_state(len(actors.ranks)))[0].cpu().numpy()
            step = self.collect()
            # `collect` reset its own copy of the state where an episode started.
            state, labels = state * ~step.starts[:, None], self.step_labels()
            _feed(actors.builder, step, self.collector.raw_rewards, state, labels)
            ended = np.flatnonzero(step.terminated | step.truncated).tolist()
            for copy, (episode_return, _) in zip(ended, step.episodes, strict=True):
                endings.append(Ending(int(actors.ranks[copy]), episode_return, labels[copy]))
                self.on_episode_end(endings[-1])
        if (sequences := actors.builder.take()) is None:
            return None
        return Delivery(sequences, self.first_priorities(sequences), endings)

    def receive(self, delivery: Delivery | None) -> None:
        """Store what a round of `play` gave."""
        self.replay.steps += self.config.steps_per_round * self.config.num_envs
        if delivery is not None:
            self.replay.add(delivery.sequences, delivery.priorities)

    def updates_due(self) -> int:
        """How many updates the steps of this round call for."""
        config = self.config
        # An older file's replay may have counted overlapping steps twice.
        stored = min(self.replay.steps, self.steps)
        is_ready = len(self.replay) > 0 and stored >= config.learning_starts
        return is_ready * self.passed(config.train_every) * config.gradient_steps

    def sample_batches(self, count: int) -> Iterator[tuple[SequenceBatch, np.ndarray]]:
        """`count` batches, each with the slots [B] of the replay that it came from."""
        for _ in range(count):
            sequences, slots, probabilities = self.replay.draw(self.config.batch_size, self.rng)
            weighted = probabilities if self.config.prioritized else None
            yield self.prepare(self.relabel(sequences), weighted), slots

    def update_priorities(
        self, slots: np.ndarray, td_errors: Tensor, mask: Tensor
    ) -> None:  # [B], [T, B], [T, B]
        """Report the errors' size and, with `prioritized`, rank the slots by it after the round."""
        self.report({"td_error": masked_mean(td_errors.abs(), mask)})
        if self.config.prioritized:
            ranks = self._priorities(td_errors, mask)
            self.reports.defer(ranks, partial(self.replay.set_priorities, slots))

    # The plumbing.

    def build(self) -> None:
        config = self.config
        self.replay = self.Replay(config.capacity, config.prioritized)
        self.replay.device = self.device
        self.actors = Actors(config)
        if config.validation_size:
            self.validation = Validation(config.validation_size, self._hold_out, self._measure)

    def replay_bytes(self) -> int:
        config = self.config
        rows = config.burn_in + config.sequence_length + 1
        frames = (rows + config.frame_stack - 1) * self.preprocessor.codec.frame_bytes
        rest = rows * (16 + 4 * self.label_width) + 4 * self.state_width() + 26
        return config.capacity * (frames + rest)

    @torch.no_grad()
    def first_priorities(self, sequences: Sequences) -> np.ndarray:  # [B]
        count = sequences.lengths.size
        if not self.config.prioritized:
            return np.ones(count)
        if "values_and_errors" in self.compiler.whole:  # a graph has one shape, so repeat some
            columns = np.arange(2 ** math.ceil(math.log2(count))) % count
            sequences = Sequences(*(field[:, columns] for field in sequences))
        batch = self.prepare(sequences)
        _, td_errors = self.values_and_errors(batch)
        return self._priorities(td_errors, batch.mask).cpu().numpy()[:count]

    def prepare(
        self, sequences: Sequences, probabilities: np.ndarray | None = None
    ) -> SequenceBatch:
        """Normalise what the replay gave, and weight it by its `probabilities` of being drawn."""
        config, preprocessor = self.config, self.preprocessor
        lengths, burn_in, history = sequences.lengths, config.burn_in, config.frame_stack
        steps = np.arange(lengths.max())[:, None]  # rows of nothing but padding are left out
        mask, last = steps < lengths, steps == lengths - 1
        outcomes = slice(burn_in + 1, burn_in + 1 + len(steps))
        warm_up = burn_in if sequences.has_burn_in.any() else 0
        first = burn_in - warm_up  # of the rows that are needed
        arrays = {
            "frames": sequences.frames[: outcomes.stop + history - 1],
            "actions": sequences.actions,
            "rewards": sequences.rewards,
            "earned": (sequences.rewards + sequences.bonuses)[outcomes],
            "labels": sequences.labels,
            "state": sequences.state[0] * config.stored_state,
            "has_burn_in": sequences.has_burn_in[0],
            "terminated": last & sequences.terminated,
            "truncated": last | ~mask,
            "mask": mask,
            "weights": (mask / mask.mean()).astype(np.float32),
        } | ({} if probabilities is None else {"probabilities": probabilities})
        sent = dict(zip(arrays, send_all([*arrays.values()], self.device), strict=True))

        stacks = sent["frames"][first:].unfold(0, history, 1).transpose(2, 3)
        actions, rewards, labels = (
            sent[name][first : outcomes.stop] for name in ("actions", "rewards", "labels")
        )
        extras = self.extras(actions, preprocessor.rewards(rewards), labels)
        rows = preprocessor.observations(stacks), extras

        weights = sent["weights"]
        if probabilities is not None:
            beta = self.now(config.importance_exponent)
            weights = weights * self.importance_weights(sent["probabilities"], beta)
        return SequenceBatch(
            burn_in=Inputs(*(each[:warm_up] for each in rows)) if warm_up else None,
            has_burn_in=sent["has_burn_in"],
            state=sent["state"],
            inputs=Inputs(*(each[warm_up:] for each in rows)),
            actions=sent["actions"][outcomes],
            rewards=preprocessor.rewards(sent["earned"]),
            labels=sent["labels"][outcomes],
            terminated=sent["terminated"],
            truncated=sent["truncated"],
            mask=sent["mask"],
            weights=weights,
        )

    def _priorities(self, td_errors: Tensor, mask: Tensor) -> Tensor:  # [T, B], [T, B] -> [B]
        return (self.sequence_priorities(td_errors, mask) + 1e-6) ** self.config.priority_exponent

    def _hold_out(self, steps: list[Step]) -> Sequences | None:
        builder = SequenceBuilder(self.config.sequence_length, 0, self.config.burn_in)
        state = self.initial_state(1)[0].cpu().numpy()
        for step in [*steps[:-1], steps[-1]._replace(truncated=np.ones(1, bool))]:
            _feed(builder, step, step.rewards, state, np.zeros((1, self.label_width), np.float32))
        return builder.take()

    def _measure(self, sequences: Sequences) -> tuple[Tensor, Tensor]:
        batch = self.prepare(sequences)
        values, td_errors = self.values_and_errors(batch)
        return masked_mean(values, batch.mask), masked_mean(td_errors.abs(), batch.mask)


def _feed(
    builder: SequenceBuilder,
    step: Step,
    raw_rewards: np.ndarray,  # [N], without the bonus that `step` may hold
    state: np.ndarray,  # [N, M]
    labels: np.ndarray,  # [N, L]
) -> None:
    rewards = np.array([raw_rewards, step.rewards - raw_rewards], np.float32)
    outcome = (step.next_observations[:, -1], step.actions, *rewards, labels)
    builder.add(step.observations, state, outcome, step.starts, step.terminated, step.truncated)
