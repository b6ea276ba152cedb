"""Record the short seeded runs that guard against a change of behaviour by accident.

python tests/pinned/record.py    after a change that is meant to alter what an agent learns
"""

import json
from pathlib import Path

import numpy as np

import rl_book as rl
from rl_book.agents import AGENTS

FILE = Path(__file__).with_name("runs.json")
STEPS = 160
SMALL = {
    "seed": 0,
    "num_envs": 2,
    "hidden": (8,),
    "memory_size": 4,
    "batch_size": 8,
    "learning_starts": 0,
    "train_every": 16,
    "target_update_every": 64,
    "rollout_steps": 8,
    "epochs": 2,
    "sequence_length": 4,
    "workers": 0,
    "lr": rl.linear(1e-2, 1e-3, steps=STEPS),
}
CONTINUOUS = {"env": "Pendulum-v1", "max_episode_steps": 15}
A2C = {"gamma": 0.99, "gae_lambda": 0.95, "entropy_coef": 0}
PPO = {"gamma": 0.99, "gae_lambda": 0.9}
REPAIRS = {"twin_critics": True, "policy_delay": 2, "target_noise": 0.2}
RUNS = {name: (cls, {}) for name, cls in AGENTS.items()} | {
    "DQN": (rl.DQN, {"gamma": 0.99}),
    "A2C": (rl.A2C, A2C | {"optimizer": "adam"}),
    "A3C": (rl.A3C, A2C),
    "ACER": (rl.ACER, {"gamma": 0.99, "entropy_coef": 0.001}),
    "PPO": (rl.PPO, PPO | {"entropy_coef": 0}),
    "DDPG": (rl.DDPG, CONTINUOUS),
    "TD3": (rl.TD3, CONTINUOUS),
    "SAC": (rl.SAC, CONTINUOUS),
    "DDPG, repaired": (rl.DDPG, CONTINUOUS | REPAIRS),
    "QR-DQN": (rl.Rainbow, {"preset": "qr-dqn"}),
    "prioritised DQN": (
        rl.DQN,
        {"gamma": 0.99, "prioritized": True, "double": False, "frame_stack": 2},
    ),
    "curious PPO": (rl.PPO, PPO | {"intrinsic_scale": 0.5, "entropy_coef": 0.01}),
    "recurrent PPO": (
        rl.PPO,
        PPO | CONTINUOUS | {"gamma": 0.95, "initial_std": 0.6, "recurrent": True},
    ),
    "continuous ACER": (
        rl.ACER,
        CONTINUOUS
        | {"gamma": 0.95, "initial_std": 0.6, "normalize_observations": False, "recurrent": True},
    ),
    "LESSON, stored novelty": (rl.LESSON, {"stored_novelty": True, "reward_factor": 3}),
    "NGU, n steps": (rl.NGU, {"retrace_lambda": None, "scored": "observation"}),
    "Agent57, one network": (rl.Agent57, {"split_networks": False}),
}


def outcome(name):
    cls, settings = RUNS[name]
    small = {key: value for key, value in SMALL.items() if hasattr(cls.Config, key)}
    agent = cls(**{"env": "CartPole-v1"} | small | settings)
    history = agent.learn(STEPS, progress=False)
    observations = np.linspace(-1, 1, 3)[:, None] * np.ones(agent.observation_space.shape)
    return {
        "updates": agent.updates,
        "values": agent.value(observations).tolist(),
        "loss": history["loss"].tolist(),
        "returns": history["episode_return"].tolist(),
    }


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(outcome(name))}" for name in RUNS]
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
