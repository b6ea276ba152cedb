from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch import nn, tensor

import rl_book as rl
from rl_book.agents import dqn
from rl_book.envs.tasks import probes
from tests.helpers import Clock, Sampled, learned_state, quick_dqn


def test_targets_worked_numbers():
    rewards, discounts, terminated = tensor([1.0, 1]), tensor([0.9, 0.9]), tensor([False, True])
    online, target = tensor([[4.0, 1]] * 2), tensor([[2.0, 5]] * 2)
    assert dqn.q_targets(rewards, target, terminated, discounts).tolist() == [5.5, 1]
    double = dqn.double_q_targets(rewards, online, target, terminated, discounts)
    assert double.tolist() == pytest.approx([2.8, 1])


@pytest.mark.parametrize(
    ("form", "q"), [("avg", [-1, 0, 4]), ("max", [-4, -3, 1]), ("naive", [2, 3, 7])]
)
def test_dueling_worked_numbers(form, q):
    found = dqn.dueling_q(tensor([1.0, 0]), tensor([[1.0, 2, 6], [0, 0, 0]]), form)
    assert found.tolist() == [q, [0, 0, 0]]


def test_epsilon_greedy_explores_at_its_rate():
    q = tensor([[0.0, 1, 0, 0]]).expand(20_000, 4)
    shares = dqn.epsilon_greedy(q, 0.4, torch.Generator().manual_seed(0)).bincount() / 20_000
    assert shares.tolist() == pytest.approx([0.1, 0.7, 0.1, 0.1], abs=0.015)


VARIANTS = [
    {"double": False},
    {"dueling": None},
    {"dueling": "max"},
    {"dueling": "naive"},
    {"n_step": 1},
    {"prioritized": True},
    {"tau": 0.1},
    {"store_every": 3},
    {"value_loss": "huber"},
    {"value_loss": nn.functional.l1_loss, "prioritized": True},
    {"optimizer": "rmsprop"},
    {"optimizer": "centered_rmsprop"},
    {"optimizer": partial(torch.optim.SGD, momentum=0.9)},
    {"optimizer": "adamw", "weight_decay": 0.01},
    {"layer_norm": False},
    {"frame_stack": 2},
]


@pytest.mark.parametrize("settings", VARIANTS, ids=lambda settings: ",".join(settings))
@pytest.mark.slow
def test_each_variant_learns_a_discounted_value(settings):
    rate = rl.linear(1e-2, 1e-4, steps=1500)
    agent = quick_dqn(probes.DelayedReward, gamma=0.5, lr=rate, num_envs=8, **settings)
    agent.learn(1500, progress=False)
    assert agent.value([1, 0]) == pytest.approx(0.5, abs=0.05)


def value_after_training(**settings):
    (agent := quick_dqn(**settings)).learn(300, progress=False)
    return agent.value(np.zeros(4))


@pytest.fixture(scope="module")
def usual():
    return value_after_training()


@pytest.mark.parametrize(
    "settings",
    [
        *VARIANTS,
        {"max_grad_norm": 0.01},
        {"weight_decay": 0.1},
        {"buffer_size": 20},
        {"target_update_every": 8},
        {"epsilon": 0.1},
        {"action_repeat": 2},
        {"max_episode_steps": 5},
    ],
    ids=lambda settings: ",".join(settings),
)
def test_each_setting_has_an_effect(settings, usual):
    assert value_after_training(**settings) != usual


@pytest.mark.parametrize(
    ("hook", "settings"),
    [
        ("q_targets", {"double": False}),
        ("double_q_targets", {}),
        ("dueling_q", {}),
        ("epsilon_greedy", {}),
        ("n_step_rewards", {}),
        ("soft_update", {}),
        ("huber", {"value_loss": "huber"}),
        ("priorities", {"prioritized": True}),
        ("importance_weights", {"prioritized": True}),
        ("Network", {}),
        ("Replay", {}),
    ],
)
@pytest.mark.filterwarnings("error")
def test_every_hook_is_reached_even_without_staticmethod(hook, settings):
    calls = []

    def spy(*arguments, **keywords):
        calls.append(hook)
        return getattr(rl.DQN, hook)(*arguments, **keywords)

    mine = type("Mine", (rl.DQN,), {hook: staticmethod(spy) if hook[0].isupper() else spy})
    quick_dqn(cls=mine, **settings).learn(200, progress=False)
    assert calls


@pytest.mark.parametrize(
    ("hook", "settings", "cure"),
    [
        ("q_targets", {}, "double=False"),
        ("double_q_targets", {"double": False}, "double=True"),
        ("dueling_q", {"dueling": None}, "dueling="),
        ("huber", {"value_loss": "mse"}, "value_loss="),
        ("priorities", {}, "prioritized=True"),
    ],
)
def test_overriding_a_bypassed_hook_warns(hook, settings, cure):
    with pytest.warns(UserWarning, match=f"Mine overrides {hook}.*{cure}"):
        quick_dqn(cls=type("Mine", (rl.DQN,), {hook: staticmethod(max)}), **settings)


def test_targets_of_the_wrong_shape_are_refused():
    class Broadcasts(rl.DQN):
        double_q_targets = staticmethod(lambda *batch: dqn.double_q_targets(*batch)[:, None])

    with pytest.raises(ValueError, match=r"targets have shape \[16, 1\]"):
        quick_dqn(cls=Broadcasts).learn(100, progress=False)


@pytest.mark.parametrize(("num_envs", "train_every"), [(1, 4), (3, 4), (8, 2)])
def test_updates_keep_their_ratio_to_steps(num_envs, train_every):
    agent = quick_dqn(
        num_envs=num_envs, train_every=train_every, gradient_steps=2, learning_starts=0
    )
    agent.learn(48, progress=False)
    assert (agent.steps, agent.updates) == (48, 48 // train_every * 2)


def test_the_target_is_copied_on_time_and_not_before():
    agent, copied = quick_dqn(target_update_every=40), []

    def note(agent):
        if agent.updates and agent.online.head.weight.equal(agent.target_network.head.weight):
            copied.append(agent.steps)

    agent.learn(130, callback=note, progress=False)
    assert copied == [40, 80, 120]


def test_replay_keeps_an_image_once_however_many_are_stacked():
    env = Sampled(gym.spaces.Box(0, 255, (20, 20), np.uint8), length=100)
    agent = quick_dqn(env, frame_stack=4, buffer_size=1000, learning_starts=10**6)
    agent.learn(3000, progress=False)
    storage = agent.replay.storage
    assert (len(agent.replay), storage.frames.dtype) == (1000, torch.uint8)
    assert storage.frames.nbytes + storage.finals.nbytes < 1.05 * 1000 * 20 * 20


def test_validation_is_measured_and_held_out():
    plain, validated = (
        quick_dqn(probes.ConstantReward, lr=1e-2, validation_size=size) for size in (0, 10)
    )
    for agent in (plain, validated):
        agent.learn(1000, progress=False)
    assert learned_state(plain) == learned_state(validated)
    assert validated.history["validation_value"] == pytest.approx([1], abs=0.05)
    assert validated.history["validation_td_error"] == pytest.approx([0], abs=0.05)


def test_each_mode_has_its_own_epsilon():
    def mean_return(deterministic, **settings):
        agent = quick_dqn(probes.RewardByAction, lr=1e-2, epsilon=1.0, **settings)
        agent.learn(400, progress=False)
        assert agent.predict([[0, 1]] * 50)[0].all()
        return agent.evaluate(300, deterministic=deterministic).mean()

    assert mean_return(True) == 1
    assert mean_return(True, eval_epsilon=0.5) == pytest.approx(0.75, abs=0.1)
    assert mean_return(False) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("reward", "settings", "seen"),
    [
        (1000, {}, 10),  # a reward that never varies is scaled by a tenth of its size
        (0.01, {}, 0.01),
        (0.01, {"min_reward_scale": 0}, 10),
        (1000, {"normalize_rewards": False}, 1000),
    ],
)
def test_large_rewards_are_shrunk_and_small_ones_are_left_alone(reward, settings, seen):
    def make():
        return gym.wrappers.TransformReward(Clock(1), lambda _: reward)

    agent = rl.DQN(make, seed=0, **settings)
    agent.learn(64, progress=False)
    assert agent.preprocessor.rewards(tensor([reward])).item() == pytest.approx(seen)
    assert agent.preprocessor.reward_scale == pytest.approx(reward / seen)


def test_an_action_repeat_is_one_step_of_the_agent():
    history = quick_dqn(Clock(4), action_repeat=2, num_envs=1).learn(8, progress=False)
    assert history["episode_length"].tolist() == [2] * 4
    assert history["episode_return"].tolist() == [10] * 4


def test_the_paper_preset_trains_on_frames_of_the_papers_size():
    env = Sampled(gym.spaces.Box(0, 255, (84, 84), np.uint8), length=40)
    agent = rl.DQN(env, seed=0, preset="paper", buffer_size=100, learning_starts=8)
    agent.learn(16, progress=False)
    assert (agent.updates, agent.config.frame_stack, agent.config.buffer_size) == (3, 4, 100)
    assert sum(each.numel() for each in agent.online.parameters()) == 1_684_128 + 513 * 2


@pytest.mark.parametrize("on_the_mixin", [False, True])
def test_a_plain_function_is_a_hook_also_beside_a_mixin(on_the_mixin):
    hook = {"q_targets": lambda rewards, *rest: 0 * rewards + 7}
    mixin = type("Mixin", (), hook if on_the_mixin else {})
    mine = type("Mine", (mixin, rl.DQN), {} if on_the_mixin else hook)
    agent = quick_dqn(cls=mine, double=False, normalize_rewards=False, lr=0.1)
    agent.learn(300, progress=False)
    assert agent.value(np.zeros(4)) == pytest.approx(7, abs=1)


def test_the_default_discount_follows_the_observations_and_yields_to_presets_and_keywords():
    assert rl.DQN("CartPole-v1").config.gamma == 0.995
    assert rl.DQN("FrozenLake-v1").config.gamma == 0.99
    assert rl.DQN("FrozenLake-v1", gamma=0.5).config.gamma == 0.5
    assert all(settings["gamma"] == 0.99 for settings in dqn.DQNConfig.presets.values())
    assert "gamma=0.995, or 0.99 for tabular observations" in rl.DQN.__init__.__doc__
