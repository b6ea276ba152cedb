"""An agent's greedy policy as one `nn.Module`, from raw observations to the env's own actions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from rl_book.envs.boundary.masks import KEY
from rl_book.envs.boundary.observations import Part
from rl_book.training.acting import Context, State
from rl_book.training.checkpoints import parts_of
from rl_book.training.copies import copy_without


class PolicyModule(nn.Module):
    """A snapshot of `predict`, made of tensor operations alone, so that it can be exported.

    `module(observations)` gives the actions. If `initial_state` is not empty, because the agent has
    a memory or stacks frames, `module(observations, state)` gives the actions and the next state.
    """

    def __init__(self, agent: Any) -> None:
        super().__init__()
        unused = agent.collector, agent.reports, agent.validation, getattr(agent, "pool", None)
        self.agent = copy_without(agent, [*unused, getattr(agent, "replay", None)])
        self.agent.epsilon_greedy = _greedy  # a graph cannot hold a generator, even for ε = 0
        parts = parts_of(self.agent).items()
        self.networks = nn.ModuleDict({n: each for n, each in parts if isinstance(each, nn.Module)})
        self.codec = self.agent.preprocessor.codec
        self.requires_grad_(False).eval()
        self.to(agent.device)  # on a GPU, this packs a copied LSTM's weights as cuDNN needs them

        # A state that greedy acting hands back untouched, such as DDPG's noise, is left out.
        before = self.agent.initial_state(1)
        _, after = self._act(torch.ones(1, *self.codec.shape, device=agent.device), before, None)
        self.remembers = any(old is not new for old, new in zip(before, after, strict=True))

    def initial_state(self, batch_size: int) -> State:
        """The state at the start of an episode. To restart one row, put this one's in its place."""
        state = tuple(self.agent.initial_state(batch_size)) if self.remembers else ()
        if self.codec.history == 1:
            return state
        # The earlier frames, and whether there have been any.
        shape = (batch_size, self.codec.history - 1, sum(part.size for part in self.codec.parts))
        earlier = torch.zeros(shape, device=self.agent.device)
        return earlier, earlier.new_zeros(batch_size), *state

    def forward(
        self,
        observations: Any,  # a tensor [B, ...], or a dict or tuple of those
        state: State | None = None,
        rewards: Tensor | None = None,  # [B], the last ones, for an agent that takes them
        action_mask: Tensor | None = None,  # [B, A], unless it is among the observations
    ) -> Any:
        frames = torch.cat([_read(part, observations) for part in self.codec.parts], dim=1)
        count, stacks, kept = frames.shape[0], frames[:, None], list[Tensor]()
        state = self.initial_state(count) if state is None else state
        if self.codec.history > 1:
            earlier, has_begun, *rest = state
            earlier = torch.where(has_begun[:, None, None] > 0, earlier, stacks)
            stacks, state = torch.cat([earlier, stacks], dim=1), tuple(rest)
            kept = [stacks[:, 1:], torch.ones_like(has_begun)]

        inputs = self.codec.arrange(stacks.split([part.size for part in self.codec.parts], dim=2))
        if self.codec.mask_size:
            mask = _legal(observations, action_mask)
            inputs = torch.cat([inputs.flatten(1), mask], dim=1)
        # Some agents change their state in place.
        own = tuple(map(torch.clone, state)) if self.remembers else self.agent.initial_state(count)
        actions, own = self._act(self.agent.preprocessor.normalize(inputs), own, rewards)
        actions = _in_space(actions, self.agent.action_space)
        state = (*kept, *own) if self.remembers else tuple(kept)
        return (actions, state) if state else actions

    def _act(self, inputs: Tensor, state: State, rewards: Tensor | None) -> tuple[Tensor, State]:
        told = None
        if self.agent.takes_rewards:
            raw = inputs.new_zeros(inputs.shape[0]) if rewards is None else rewards.float()
            told = self.agent.preprocessor.rewards(raw)
        return self.agent.act(inputs, Context("greedy", self.agent.generator, state, told))


def _greedy(q: Tensor, epsilon: Any, generator: Any) -> Tensor:
    return q.argmax(dim=1)


def _legal(observations: Any, given: Tensor | None) -> Tensor:  # [B, A]
    mask = observations.get(KEY, given) if isinstance(observations, Mapping) else given
    if mask is None:
        raise ValueError(
            f"This agent keeps to legal actions. Pass them as {KEY}=, [batch, actions]."
        )
    mask = mask.float()
    return mask + (mask.sum(dim=1, keepdim=True) == 0)


def _read(part: Part, observations: Any) -> Tensor:  # [B, size]
    """As `Part.flatten`, and scaled."""
    for key in part.path:
        observations = observations[key]
    if part.channels_last:
        observations = observations.permute(0, 3, 1, 2)
    batch = observations.reshape(observations.shape[0], -1)
    if part.counts is None:
        return batch.float() / part.divisor
    owners = np.repeat(np.arange(len(part.counts)), part.counts)  # of each one-hot column
    values = np.arange(part.size) - part.offsets[owners] + part.starts[owners]
    columns = batch.index_select(1, torch.tensor(owners, device=batch.device))
    return (columns == torch.tensor(values, device=batch.device)).float()


def _in_space(actions: Tensor, space: Any) -> Tensor:  # [B, ...] -> [B, *space.shape]
    """As `ActionCodec.to_env`."""
    actions = actions.reshape(actions.shape[0], *space.shape)
    dtype = torch.from_numpy(np.zeros(0, space.dtype)).dtype
    if not isinstance(space, spaces.Box):
        return (actions + torch.tensor(getattr(space, "start", 0), device=actions.device)).to(dtype)
    low, high = (
        torch.tensor(each, device=actions.device).float() for each in (space.low, space.high)
    )
    scaled = (low / 2 + high / 2 + actions * (high / 2 - low / 2)).maximum(low).minimum(high)
    return (scaled if dtype.is_floating_point else scaled.round()).to(dtype)
