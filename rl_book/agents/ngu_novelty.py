"""Never Give Up's intrinsic reward: what is new to this episode, times what is new to the run."""

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rl_book.blocks.episodic import InverseModel
from rl_book.blocks.networks import frozen_copy
from rl_book.blocks.normalizers import RunningMoments
from rl_book.training.curiosity import make_rnd
from rl_book.training.learner import SequenceBatch

if TYPE_CHECKING:
    from rl_book.agents.ngu import NGU

EMBEDDING_DECAY = 1e-5
MOST_COPIES = 2  # of the embedding, in use by one process's actors at a time
TINY = 1e-8


class Visits(NamedTuple):
    """The episodic memories of B episodes. Each is a ring."""

    counts: Tensor  # [B], of observations so far
    embeddings: Tensor  # [B, C, D]

    def next_slots(self) -> tuple[Tensor, Tensor]:  # [B] twice
        """The index into `embeddings` of where each episode's next one goes."""
        episodes = torch.arange(len(self.counts), device=self.counts.device)
        return episodes, self.counts % self.embeddings.shape[1]


class FrozenEmbedding(NamedTuple):
    normalize: Callable[[Tensor], Tensor]
    embed: nn.Module


class Novelty(nn.Module):
    """The embedding, RND, and the running statistics that give their outputs a scale.

    In training it is given observations that are not yet normalised: the normaliser is moving too,
    and has to be frozen with the embedding.
    """

    def __init__(self, agent: "NGU") -> None:
        super().__init__()
        config = self.config = agent.config
        self.inverse_loss, self.nearest_distances = agent.inverse_loss, agent.nearest_distances
        self.episodic_rewards = agent.episodic_rewards
        self.lifelong_multipliers = agent.lifelong_multipliers
        self.inverse = InverseModel(
            *agent.make_encoder(), config.embedding_size, agent.actions.size
        )
        self.normalize: Callable[[Tensor], Tensor] = agent.senses.normalizer or torch.as_tensor
        self._copies: list[tuple[FrozenEmbedding, np.ndarray]] = []  # each with who uses it, [N]
        self.rnd = make_rnd(agent)
        self.distances, self.errors = (RunningMoments(window=config.novelty_window) for _ in "de")
        self.optimizers = {
            name: agent.make_optimizer(network, choice="adam", lr=lr, weight_decay=decay)
            for name, network, lr, decay in [
                ("inverse", self.inverse, config.novelty_lr, EMBEDDING_DECAY),
                ("rnd", self.rnd, config.distillation_lr or config.novelty_lr, 0),
            ]
        }

    @property
    def statistics(self) -> list[RunningMoments]:
        return [self.distances, self.errors, self.rnd.inputs]

    def refresh(self, starts: np.ndarray) -> None:  # [N], bool
        """Give each actor whose episode `starts` a frozen embedding, to keep until that ends.

        Each copy in use costs a forward pass a step, so a new one waits until there is room for it.
        """
        if self.config.embedding_refresh != "episode" or not starts.any():
            return
        playing = [(frozen, actors & ~starts) for frozen, actors in self._copies]
        self._copies = [(frozen, actors) for frozen, actors in playing if actors.any()]
        if len(self._copies) < MOST_COPIES:
            new = FrozenEmbedding(copy.copy(self.normalize), frozen_copy(self.inverse.embed))
            self._copies.append((new, starts.copy()))
        else:
            newest, actors = self._copies.pop()
            self._copies.append((newest, actors | starts))

    def embed(self, observations: Tensor, training: bool) -> Tensor:  # [B, *shape] -> [B, D]
        if not (training and self._copies):
            return self.inverse.embed(self.normalize(observations) if training else observations)
        embeddings = observations.new_zeros(len(observations), self.config.embedding_size)
        for frozen, actors in self._copies:
            rows = torch.from_numpy(np.flatnonzero(actors)).to(observations.device)
            embeddings[rows] = frozen.embed(frozen.normalize(observations[rows]))
        return embeddings

    def begin(self, observations: Tensor, visits: Visits, starts: Tensor) -> Visits:
        """Put in the first observation of each episode that `starts`. It earns nothing."""
        counts, memories = visits
        if self.config.episodic:
            slots, firsts = visits.next_slots(), self.embed(observations, training=True)
            memories[slots] = torch.where(starts[:, None], firsts, memories[slots])
        return Visits(counts + starts, memories)

    def forward(
        self, observations: Tensor, visits: Visits, training: bool
    ) -> tuple[Tensor, Visits]:  # [B]
        """The reward for each observation, which is then remembered. Training moves the scales."""
        counts, memories = visits
        rewards = observations.new_zeros(len(counts))
        if self.config.episodic:
            embeddings = self.embed(observations, training)
            rewards = self.episodic(embeddings, visits, training)
            memories[visits.next_slots()] = embeddings
        if self.config.lifelong:
            multipliers = self.lifelong(observations, training)
            # Alone, a multiplier of 1 would pay for merely staying alive.
            rewards = rewards * multipliers if self.config.episodic else multipliers - 1
        return rewards * (counts > 0), Visits(counts + 1, memories)

    def episodic(
        self, embeddings: Tensor, visits: Visits, training: bool
    ) -> Tensor:  # [B, D] -> [B]
        counts, memories = visits
        filled = memories[:, : max(int(counts.cpu().max()), 1)]
        distances = self.nearest_distances(embeddings, filled, counts, self.config.neighbours)
        if training:
            found = distances.cpu().numpy()
            self.distances.update(found[np.isfinite(found)])
        return self.episodic_rewards(distances, max(float(self.distances.mean), TINY))

    def lifelong(self, observations: Tensor, training: bool) -> Tensor:  # [B, *shape] -> [B]
        if training:
            observations = self.normalize(observations)
            self.rnd.observe(observations.cpu().numpy())
        errors = self.rnd(observations)
        if training:
            self.errors.update(errors.cpu().numpy())
        _, mean, variance = self.errors.moments
        return self.lifelong_multipliers(errors, float(mean), float(np.sqrt(variance)) + TINY)

    def learn(self, batch: SequenceBatch, steps: int) -> dict[str, Tensor]:
        """Train the embedding and RND's predictor on the last few steps of each sequence."""
        config, report, device = self.config, {}, batch.mask.device
        count = config.novelty_steps or len(batch.mask)
        back = torch.arange(1, count + 1, device=device)[:, None]
        lengths = batch.mask.sum(dim=0)
        rows, columns = (lengths - back) % lengths, torch.arange(len(lengths), device=device)
        before, after = (batch.inputs.observations[rows + k, columns].flatten(0, 1) for k in (0, 1))
        if config.episodic and config.embedding == "inverse":
            pair = self.inverse.embed(torch.cat([before, after])).chunk(2)
            actions = batch.actions[rows, columns].flatten()
            loss = self.inverse_loss(self.inverse.classify, pair[0], pair[1], actions)
            with torch.no_grad():
                logits = self.inverse.classify(torch.cat(pair, dim=1))
            self.optimizers["inverse"].descend(loss, steps)
            report["inverse_loss"] = loss.detach()
            report["inverse_accuracy"] = (logits.argmax(dim=1) == actions).float().mean()
        if config.lifelong:
            loss = self.rnd(after).mean()
            self.optimizers["rnd"].descend(loss, steps)
            report["distillation_loss"] = loss.detach()
        return report

    def get_extra_state(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._others().items()}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        for name, part in self._others().items():
            part.load_state_dict(state[name])

    def _others(self) -> dict[str, Any]:
        return {"distances": self.distances, "errors": self.errors, **self.optimizers}
