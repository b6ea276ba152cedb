"""Stable-Baselines3 with the RL Zoo's tuned settings, and our agents set to do the same work.

The figures are those of rl_zoo3 2.9.2 (Raffin, 2020).
"""

import copy
import time
from typing import Any, NamedTuple

import numpy as np
import stable_baselines3 as sb3
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.utils import LinearSchedule

import rl_book as rl


class Zoo(NamedTuple):
    algorithm: str
    env: str
    copies: int
    steps: int  # of a whole run, over which the schedules fall
    settings: dict[str, Any]

    def make(self, seed: int, **changes: Any) -> Any:
        envs = make_vec_env(self.env, self.copies, seed=seed)
        settings = copy.deepcopy(self.settings | changes)  # their A2C writes into it
        return getattr(sb3, self.algorithm)("MlpPolicy", envs, seed=seed, device="cpu", **settings)


DQN = Zoo(
    "DQN",
    "CartPole-v1",
    1,
    50_000,
    {
        "learning_rate": 2.3e-3,
        "batch_size": 64,
        "buffer_size": 100_000,
        "learning_starts": 1_000,
        "target_update_interval": 10,
        "train_freq": 256,
        "gradient_steps": 128,
        "exploration_fraction": 0.16,
        "exploration_final_eps": 0.04,
        "policy_kwargs": {"net_arch": [256, 256]},
    },
)
DDPG = Zoo(
    "DDPG",
    "Pendulum-v1",
    1,
    20_000,
    {
        "learning_rate": 1e-3,
        "gamma": 0.98,
        "buffer_size": 200_000,
        "learning_starts": 10_000,
        "action_noise": NormalActionNoise(np.zeros(1), np.full(1, 0.1)),
        "policy_kwargs": {"net_arch": [400, 300]},
    },
)
SAC = Zoo("SAC", "Pendulum-v1", 1, 20_000, {"learning_rate": 1e-3})
A2C = Zoo("A2C", "CartPole-v1", 8, 500_000, {})
PPO = Zoo(
    "PPO",
    "CartPole-v1",
    8,
    100_000,
    {
        "learning_rate": LinearSchedule(1e-3, 0, 1),
        "clip_range": LinearSchedule(0.2, 0, 1),
        "n_steps": 32,
        "batch_size": 256,
        "n_epochs": 20,
        "gamma": 0.98,
        "gae_lambda": 0.8,
    },
)
PPO_PENDULUM = Zoo(
    "PPO",
    "Pendulum-v1",
    4,
    100_000,
    {"learning_rate": 1e-3, "n_steps": 1024, "gamma": 0.9, "use_sde": True, "sde_sample_freq": 4},
)


def counterpart(model: Any, env: str, seed: int) -> rl.Agent:
    """Our agent with a model's networks, optimiser, batches, env copies and number of updates."""
    settings = {
        "num_envs": model.n_envs,
        "gamma": model.gamma,
        "lr": model.lr_schedule(1),
        "layer_norm": False,
        "normalize_rewards": False,
    }
    if isinstance(model, sb3.DQN | sb3.DDPG | sb3.SAC):
        settings |= {
            "hidden": model.policy.net_arch,
            "buffer_size": model.buffer_size,
            "batch_size": model.batch_size,
            "learning_starts": model.learning_starts + 1,  # they wait until it is exceeded
            "train_every": model.train_freq.frequency * model.n_envs,
            "gradient_steps": model.gradient_steps,
            "n_step": 1,
            "tau": model.tau,
        }
    else:
        settings |= {"hidden": (64, 64), "rollout_steps": model.n_steps}
        settings |= {"gae_lambda": model.gae_lambda, "entropy_coef": model.ent_coef}
    if isinstance(model, sb3.DQN):
        settings |= {"double": False, "dueling": None, "value_loss": "huber"}
        settings |= {"target_update_every": model.target_update_interval, "epsilon": 0.04}
    elif isinstance(model, sb3.DDPG):
        settings |= {"noise": "gaussian", "noise_scale": 0.1, "max_grad_norm": None}
    elif isinstance(model, sb3.SAC):
        settings |= {"temperature": 1.0, "max_grad_norm": None}
    elif isinstance(model, sb3.PPO):
        settings |= {"epochs": model.n_epochs, "batch_size": model.batch_size}
    else:
        settings |= {"optimizer": "rmsprop"}
    return getattr(rl, type(model).__name__)(env, seed=seed, device="cpu", **settings)


class Referee(BaseCallback):
    """Scores their model every so often, off the clock, and stops it at the goal."""

    def __init__(self, score: Any, goal: float, every: int) -> None:
        super().__init__()
        self.score, self.goal, self.every = score, goal, every
        self.seconds, self.reached, self._scored_at = 0.0, False, (0, 0)

    def _on_training_start(self) -> None:
        self._started = time.process_time()

    def _on_step(self) -> bool:
        now = (self.num_timesteps // self.every, self.model._n_updates)
        if now[0] > self._scored_at[0] and now[1] > self._scored_at[1]:
            self._scored_at = now
            self.seconds += time.process_time() - self._started
            self.reached = self.score(self.model) >= self.goal
            self._started = time.process_time()
        return not self.reached
