"""Comparing an agent's module, or an export of it, with `predict`."""

import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array

from rl_book.training.checkpoints import parts_of

MIXED = spaces.Dict(
    view=spaces.Box(0, 255, (5, 4, 3), np.uint8),
    speed=spaces.Box(-9, 9, (2,)),
    gear=spaces.Discrete(3, start=1),
    pair=spaces.Tuple([spaces.MultiBinary(1), spaces.MultiDiscrete([2, 3])]),
)


def as_tensors(observations, space=MIXED):
    def convert(batch):
        if isinstance(batch, dict):
            return {key: convert(part) for key, part in batch.items()}
        return tuple(map(convert, batch)) if isinstance(batch, tuple) else torch.tensor(batch)

    return convert(concatenate(space, observations, create_empty_array(space, len(observations))))


def shaken(agent):
    """With statistics, and with weights large enough for its actions to vary."""
    agent.learn(16, progress=False)
    generator = torch.Generator().manual_seed(0)
    for part in parts_of(agent).values():
        for weights in part.parameters() if isinstance(part, torch.nn.Module) else ():
            if weights.dim() > 1:
                drawn = torch.randn(weights.shape, generator=generator) / weights[0].numel() ** 0.5
                weights.data.copy_(2 * (drawn - drawn.mean(dim=1, keepdim=True)))
    return agent


def matches_predict(agent, run, initial_state, count=16):
    """`run(observations[, state[, rewards]])` must give what `predict` does, over several steps."""
    space, state, theirs, found = agent.observation_space, initial_state(count), None, []
    space.seed(0)
    for step in range(4):
        observations = [space.sample() for _ in range(count)]
        rewards = torch.arange(float(count)) * step
        batch = observations if isinstance(space, spaces.Dict) else np.array(observations)
        expected, theirs = agent.predict(batch, theirs, reward=rewards.numpy())
        inputs = as_tensors(observations, space)
        if state:
            actions, state = run(inputs, state, *[rewards] * agent.takes_rewards)
        else:
            actions = run(inputs)
        assert actions.numpy().dtype == expected.dtype
        np.testing.assert_allclose(actions, expected, atol=1e-4)
        found.append(expected)
    assert len(np.unique(found)) > 1, "Every action was the same, which shows nothing."
