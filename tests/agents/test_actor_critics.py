"""A2C and PPO, and what they share with A3C and ACER."""

from functools import partial

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import tensor

import rl_book as rl
from rl_book.agents import a2c, ppo
from rl_book.envs import Cue
from tests.helpers import Sampled, learned_state

SMALL = {"seed": 0, "num_envs": 3, "rollout_steps": 8, "hidden": (16,), "memory_size": 8}
ACTIONS = [spaces.Discrete(3), spaces.MultiDiscrete([2, 3]), spaces.Box(-1, 1, (2,))]
VECTOR = spaces.Box(-1, 1, (3,))


def test_worked_numbers():
    ratios, advantages = tensor([1.5, 0.5, 1.5, 0.5]), tensor([1.0, 1, -1, -1])
    found = ppo.clipped_objective(ratios, advantages, 0.2)
    assert found.tolist() == pytest.approx([1.2, 0.5, -1.5, -0.8])
    assert ppo.standardize(tensor([1.0, 5])).tolist() == [-1, 1]
    assert ppo.standardize(tensor([3.0])).tolist() == [0]
    assert a2c.approximate_kl(tensor([2.0]).log(), tensor([0.0])) == pytest.approx(1 - np.log(2))
    assert a2c.explained_variance(tensor([0.0, 1]), tensor([0.0, 2])) == 0.75
    assert a2c.explained_variance(tensor([0.0, 1]), tensor([2.0, 2])) == 0


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("space", ACTIONS, ids=str)
def test_with_unchanged_weights_every_ratio_is_1_against_the_policy_that_acted(space, recurrent):
    acted, old, ratios = [], [], []

    class Watched(rl.PPO):
        def act(self, observations, context):
            statistics, _ = self.network.step(observations, next(iter(context.state), None))
            actions, memory = super().act(observations, context)
            acted.append(self.policy.log_probs(statistics, actions))
            return actions, memory

        @staticmethod
        def probability_ratios(log_probs, old_log_probs):
            old.append(old_log_probs.flatten())
            ratios.append(ppo.probability_ratios(log_probs, old_log_probs))
            return ratios[-1]

    settings = {"recurrent": recurrent, "lr": 0.05, "epochs": 2, "batch_size": 8}
    # A normaliser moves during the rollout, so it has a test of its own below.
    settings["normalize_observations"] = False
    agent = Watched(Sampled(VECTOR, space, length=5), **SMALL, **settings)
    for _ in range(3):  # later rollouts begin in mid-episode, with a memory
        for each in (acted, old, ratios):
            each.clear()
        agent.learn(24, progress=False)
        torch.testing.assert_close(ratios[0], torch.ones_like(ratios[0]))
        assert not ratios[-1].allclose(torch.ones(()), atol=1e-3)
        torch.testing.assert_close(torch.cat(old[:3]).sort()[0], torch.cat(acted).sort()[0])
        assert not torch.cat(old[:3]).equal(torch.cat(old[3:])) or recurrent  # reshuffled


@pytest.mark.parametrize("recurrent", [False, True])
def test_a_moving_normaliser_leaves_the_first_ratios_at_1(recurrent):
    settings = {"normalize_observations": True, "epochs": 1, "clip_range": 1e-5}
    agent = rl.PPO("Pendulum-v1", **SMALL, **settings, recurrent=recurrent)
    assert agent.learn(72, progress=False)["clip_fraction"].max() == 0


@pytest.mark.parametrize("frame_stack", [1, 2])
def test_a_memory_values_each_successor_as_if_the_episode_had_gone_on(frame_stack):
    settings = {"recurrent": True, "max_episode_steps": 3, "frame_stack": frame_stack}
    agent = rl.A2C(Sampled(VECTOR), **SMALL, **settings)
    steps = [agent.collect() for _ in range(8)]
    batch = agent.prepare(agent.stack(steps, agent.initial_state(3)))
    found = agent.next_values(batch, agent.network(batch.observations, batch.state, batch.starts))
    for t, step in enumerate(steps):
        seen = [each.observations for each in steps[t - t % 3 : t + 1]] + [step.next_observations]
        outputs = agent.network(
            agent.preprocessor.observations(np.stack(seen)), *agent.initial_state(3)
        )
        torch.testing.assert_close(found[t], outputs.critic[-1, :, 0])


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("cls", [rl.A2C, rl.ACER])
def test_an_observation_has_the_same_value_alone_as_in_a_rollout(cls, recurrent):
    agent = cls("CartPole-v1", seed=0, recurrent=recurrent)
    observations = torch.linspace(-1, 1, 12).view(3, 4)
    outputs = agent.network(observations[None], *agent.initial_state(3))
    torch.testing.assert_close(agent.estimate(observations), agent.state_values(outputs)[0])


@pytest.mark.slow
@pytest.mark.parametrize("cls", [rl.A2C, rl.PPO, rl.ACER])
def test_only_a_memory_recalls_the_cue(cls):
    scores = {}
    for recurrent in (False, True):
        agent = cls(partial(Cue, delay=2), seed=0, recurrent=recurrent, rollout_steps=6, lr=5e-3)
        agent.learn(8_000 if recurrent else 2_000, progress=False)
        scores[recurrent] = agent.evaluate(200).mean()
    assert scores[True] == 1
    assert abs(scores[False]) < 0.25


def test_defaults_follow_the_kind_of_action_and_yield_to_presets_and_keywords():
    assert rl.PPO("CartPole-v1").config.lr != rl.PPO("Pendulum-v1").config.lr
    assert rl.PPO("Pendulum-v1", preset="paper").config.gamma == 0.99
    assert rl.PPO("Pendulum-v1", preset="paper", gamma=0.5).config.gamma == 0.5
    assert "for continuous actions" in rl.PPO.__init__.__doc__


@pytest.mark.parametrize("cls", [rl.A2C, rl.A3C])
def test_the_defaults_for_tabular_observations_are_for_discrete_actions_alone(cls):
    def config(observations, actions):
        return cls(lambda: Sampled(observations, actions), seed=0).config

    states, choices, amounts = spaces.Discrete(5), ACTIONS[0], ACTIONS[2]
    assert config(states, choices) != config(VECTOR, choices)
    assert config(states, amounts) == config(VECTOR, amounts)


@pytest.mark.parametrize(
    "settings",
    [
        {"gae_lambda": 0.1},
        {"value_coef": 0.1},
        {"entropy_coef": 0.5},
        {"epochs": 3},
        {"batch_size": 6},
        {"clip_range": rl.linear(0.2, 0.0, steps=24)},
        {"normalize_advantages": False},
        {"initial_std": 0.1},
    ],
    ids=lambda settings: ",".join(settings),
)
def test_each_setting_has_an_effect(settings):
    usual, other = rl.PPO("Pendulum-v1", **SMALL), rl.PPO("Pendulum-v1", **SMALL, **settings)
    for agent in (usual, other):
        agent.learn(48, progress=False)
    assert learned_state(usual) != learned_state(other)


@pytest.mark.parametrize(
    "layer", [partial(torch.nn.Dropout, 0.5), partial(torch.nn.BatchNorm1d, 16)]
)
def test_ppos_ratios_stay_at_1_while_the_weights_do_whatever_the_encoder(layer):
    def encoder(shape):
        return torch.nn.Sequential(torch.nn.Linear(shape[0], 16), layer())

    agent = rl.PPO("CartPole-v1", **SMALL, encoder=encoder, lr=1e-12, clip_range=1e-4)
    assert agent.learn(72, progress=False)["clip_fraction"].max() == 0


def test_target_kl_ends_a_rollouts_epochs_early():
    def updates(**settings):
        (agent := rl.PPO("CartPole-v1", **SMALL, lr=0.05, **settings)).learn(24, progress=False)
        return agent.updates

    assert 1 <= updates(target_kl=1e-4) < updates(target_kl=100) == updates() == 4


@pytest.mark.parametrize("cls", [rl.A2C, rl.PPO])
def test_each_of_several_switches_is_learned(cls):
    class Switches(Sampled):
        def step(self, action):
            observation, _, *rest = super().step(action)
            return observation, float(action[0] - action[1]), *rest

    agent = cls(Switches(VECTOR, spaces.MultiBinary(2), length=1), **SMALL, lr=0.02)
    agent.learn(300, progress=False)
    assert agent.predict(np.zeros(3))[0].tolist() == [1, 0]


@pytest.mark.parametrize(("settings", "seen"), [({}, 10), ({"max_scaled_reward": None}, 316.23)])
def test_a_first_reward_after_many_zeros_is_cut_off(settings, seen):
    preprocessor = rl.A2C("FrozenLake-v1", **settings).preprocessor
    preprocessor.scaler.update(np.append(np.zeros(100_000), 1))
    scaled = preprocessor.rewards(torch.tensor([1.0, -1.0, 0.0]))
    assert scaled.tolist() == pytest.approx([seen, -seen, 0], abs=0.01)
