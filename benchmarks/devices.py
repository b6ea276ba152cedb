"""Steps a second on the CPU and on a GPU, for small networks and for Atari's.

python benchmarks/devices.py                 needs a CUDA GPU
python benchmarks/devices.py --devices cpu   the CPU's column alone
"""

import time
import warnings
from functools import partial

import gymnasium as gym
import numpy as np
import torch
import tyro

import rl_book as rl


class Static(gym.Env):
    """Screens of Atari's size that cost nothing, so that only the agent is measured."""

    observation_space = gym.spaces.Box(0, 255, (84, 84), np.uint8)
    action_space = gym.spaces.Discrete(4)
    screens = np.random.default_rng(0).integers(256, size=(16, 84, 84), dtype=np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.screens[0], {}

    def step(self, action):
        draw = self.np_random.integers(1_000)
        return self.screens[draw % 16], float(draw < 20), draw == 0, False, {}


LARGE = {"preset": "atari", "action_repeat": 1}
EARLY = LARGE | {"learning_starts": 0, "buffer_size": 20_000}
RUNS = {  # each with the steps of one round
    "DQN, CartPole": (partial(rl.DQN, "CartPole-v1"), 2_048),
    "PPO, CartPole": (partial(rl.PPO, "CartPole-v1"), 4_096),
    "DDPG, Pendulum": (partial(rl.DDPG, "Pendulum-v1"), 1_024),
    "Agent57, CartPole": (partial(rl.Agent57, "CartPole-v1"), 1_024),
    "DQN, CartPole, 512 wide": (partial(rl.DQN, "CartPole-v1", hidden=(512, 512)), 1_024),
    "DQN, screens": (partial(rl.DQN, Static, **EARLY), 256),
    "PPO, screens": (partial(rl.PPO, Static, **LARGE), 1_024),
    "R2D2, screens": (partial(rl.R2D2, Static, **EARLY), 7_680),  # so its usual batch is compiled
}
ROUNDS = 5


def seconds(agent: rl.Agent, steps: int) -> float:
    started = time.perf_counter()
    agent.learn(steps, progress=False)  # each rollout ends in a read, which waits for the GPU
    return time.perf_counter() - started


def main(devices: tuple[str, ...] = ("cpu", "cuda")) -> None:
    """Train each agent on each device by turns, after a warm-up, and print the median rates.

    Args:
        devices: Names that `device=` accepts. A CUDA GPU is also timed with compile=True.
    """
    try:
        for device in devices:
            rl.DQN("CartPole-v1", device=device)
    except ValueError as error:
        raise SystemExit(error) from None
    warnings.filterwarnings("error", ".*cannot be compiled")
    ways = {device: (device, False) for device in devices}
    ways |= {f"{device}, compiled": (device, True) for device in devices if "cuda" in device}
    print(f"PyTorch {torch.__version__}, with {torch.get_num_threads()} threads on the CPU.")
    print("Steps a second, and in brackets the seconds that the warm-up took beyond that pace.\n")
    print(f"| agent | {' | '.join(ways)} |\n" + "| --- " * (1 + len(ways)) + "|")
    for name, (make, steps) in RUNS.items():
        agents = [make(seed=0, device=device, compile=each) for device, each in ways.values()]
        warm_ups = np.array([seconds(agent, 2 * steps) for agent in agents])
        rounds = np.median([[seconds(agent, steps) for agent in agents] for _ in range(ROUNDS)], 0)
        costs = (warm_ups - 2 * rounds).clip(0)
        cells = [
            f"{steps / each:,.0f} ({cost:.0f})" for each, cost in zip(rounds, costs, strict=True)
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
