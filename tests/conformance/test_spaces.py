import copy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array

from tests.helpers import Sampled

STEPS = 40
VECTOR = spaces.Box(-1, 1, (3,))
OBSERVATIONS = {
    "float64": spaces.Box(-np.inf, np.inf, (3,), np.float64),
    "scalar": spaces.Box(-1, 1, ()),
    "ints": spaces.Box(-5, 5, (2, 2), np.int32),
    "bytes": spaces.Box(0, 255, (8,), np.uint8),
    "four axes": spaces.Box(0, 1, (2, 1, 2, 2)),
    "channels first": spaces.Box(0, 255, (3, 17, 16), np.uint8),
    "channels last": spaces.Box(0, 255, (36, 40, 3), np.uint8),
    "grey": spaces.Box(0, 255, (5, 6), np.uint8),
    "float image": spaces.Box(0, 1, (1, 5, 5)),
    "bool image": spaces.Box(0, 1, (5, 5, 4), np.bool_),
    "discrete": spaces.Discrete(4, start=-2),
    "multi-discrete": spaces.MultiDiscrete([[2, 3], [4, 2]]),
    "multi-binary": spaces.MultiBinary((2, 3)),
    "tuple": spaces.Tuple([spaces.Discrete(3), VECTOR]),
    "nested": spaces.Dict(
        view=spaces.Box(0, 255, (5, 5, 3), np.uint8),
        rest=spaces.Tuple([VECTOR, spaces.Dict(on=spaces.MultiBinary(2))]),
    ),
}
ACTIONS = [
    spaces.Discrete(3, start=-5),
    spaces.Discrete(1),
    spaces.Box(np.float32([[0, -3]]), np.float32([[0.1, 7]])),
    spaces.MultiDiscrete([2, 3], start=[1, -1]),
    spaces.MultiBinary(2),
]


def actions_for(make):
    return spaces.Box(-1, 1, (1,)) if make.continuous else spaces.Discrete(2)


@pytest.mark.slow
@pytest.mark.parametrize("name", OBSERVATIONS)
def test_it_trains_predicts_and_reloads_on_every_observation_space(make, name, tmp_path):
    frame_stack = make.in_turn([1, 3], list(OBSERVATIONS).index(name))
    space = copy.deepcopy(OBSERVATIONS[name])
    env = Sampled(space, actions_for(make))
    agent = make(env, frame_stack=frame_stack, normalize_observations=frame_stack > 1)
    agent.learn(STEPS, progress=False)
    assert agent.updates > 0
    assert agent.evaluate(2).tolist() == [5, 5]

    space.seed(0)
    singles = [space.sample() for _ in range(3)]
    batch = concatenate(space, singles, create_empty_array(space, 3))
    agent.save(tmp_path / "agent.pt")
    loaded = make.cls.load(tmp_path / "agent.pt")
    assert loaded.value(batch) == pytest.approx([agent.value(each) for each in singles], abs=1e-4)
    assert env.action_space.contains(loaded.predict(singles[0])[0])
    assert loaded.predict(batch)[0].shape == (3, *env.action_space.shape)


@pytest.mark.parametrize("space", ACTIONS, ids=str)
def test_an_action_space_is_either_served_or_refused_with_a_cure(make, space):
    env = Sampled(VECTOR, space)
    if not isinstance(space, make.cls.action_spaces):
        with pytest.raises(ValueError, match=rf"{type(space).__name__}\(.*gymnasium.wrappers"):
            make(env)
        return
    agent = make(env)
    agent.learn(STEPS, progress=False)
    assert space.contains(agent.predict(np.zeros(3), deterministic=False)[0])


@pytest.mark.parametrize(
    "space", [spaces.Text(5), spaces.Sequence(VECTOR), spaces.Dict(a=VECTOR, b=spaces.Text(5))]
)
def test_other_observations_are_refused_with_a_cure(make, space):
    with pytest.raises(TypeError, match=r"(Text|Sequence)\(.*preprocess="):
        make(Sampled(space, actions_for(make)))


def test_preprocess_makes_any_observation_readable(make):
    agent = make(Sampled(spaces.Text(5), actions_for(make)), preprocess=lambda text: [len(text)])
    agent.learn(STEPS, progress=False)
    assert agent.value("ab") == agent.value("cd") != agent.value("abcde")


def test_minigrid_works_as_it_comes(make, tmp_path):
    if make.continuous:
        pytest.skip("MiniGrid's actions are discrete")
    agent = make("MiniGrid-Empty-5x5-v0")
    agent.learn(STEPS, progress=False)
    agent.save(tmp_path / "agent.pt")
    observation, _ = gym.make("MiniGrid-Empty-5x5-v0").reset(seed=0)
    loaded = make.cls.load(tmp_path / "agent.pt")
    assert loaded.value([observation] * 2) == pytest.approx(
        [agent.value(observation)] * 2, abs=1e-5
    )
    assert loaded.evaluate(1).shape == (1,)
