"""Our agents beside published scores. Records each curve, and fails if a score is not reached.

python benchmarks/published.py                    every row; needs the published extra
python benchmarks/published.py --only Hopper      the rows whose agent or env contains this text
python benchmarks/published.py --table            print what is recorded, and train nothing

Each run is saved as it goes, in build/runs, and the same command takes it up again, with an
empty replay. Delete that folder to start afresh.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import tyro
from torch import nn

import rl_book as rl
from rl_book import lab
from rl_book.lab import records

RECORD = "17-published"
FOLDER = Path(__file__).parents[1] / "build" / "runs"
FILM = records.FOLDER / "17-pong.gif"
POINTS = 50  # in a curve
TOLERANCE = 0.15  # of a published score that comes with no spread


def last_of_training(agent: rl.Agent) -> float:
    return float(agent.history["episode_return"][-100:].mean())


def greedy_test(agent: rl.Agent) -> float:
    return float(agent.evaluate(100).mean())


def twenty_games(agent: rl.Agent) -> float:
    return float(agent.evaluate(20).mean())


class Source(NamedTuple):
    name: str
    measure: Callable[[rl.Agent], float]


CLEANRL = Source("CleanRL", last_of_training)
ZOO = Source("RL Zoo", greedy_test)
MINATAR = Source("MinAtar", last_of_training)
A_DRAW = Source("a draw", twenty_games)


def tanh_layers(shape: tuple[int, ...]) -> nn.Module:
    """The hidden layers of CleanRL's PPO. With ReLUs, Hopper's three runs averaged 1,698."""
    first, second = nn.Linear(shape[0], 64), nn.Linear(64, 64)
    for layer in (first, second):
        nn.init.orthogonal_(layer.weight, gain=2**0.5)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(first, nn.Tanh(), second, nn.Tanh())


# From here to C51, CleanRL's settings, but with more envs for the same steps between updates.
PPO_MUJOCO = {
    "preset": "mujoco",
    "encoder": tanh_layers,
    "num_envs": 8,
    "rollout_steps": 256,
    "lr": rl.linear(3e-4, 0, steps=1_000_000),
    "value_coef": 0.5,
}
PPO_CLASSIC = {
    "encoder": tanh_layers,
    "num_envs": 4,
    "rollout_steps": 128,
    "epochs": 4,
    "batch_size": 128,
    "lr": rl.linear(2.5e-4, 0, steps=500_000),
    "gamma": 0.99,
    "gae_lambda": 0.95,
    "entropy_coef": 0.01,
    "value_coef": 0.5,
    "normalize_rewards": False,
}
# With raw rewards our PPO learns CartPole, and then loses it again in most runs.
PPO_POLE = PPO_CLASSIC | {"normalize_rewards": True}
DQN_CLASSIC = {
    "preset": "paper",
    "num_envs": 10,
    "atari_preprocessing": False,
    "action_repeat": 1,
    "frame_stack": 1,
    "hidden": (120, 84),
    "optimizer": "adam",
    "value_loss": "mse",
    "buffer_size": 10_000,
    "batch_size": 128,
    "learning_starts": 10_000,
    "train_every": 10,
    "target_update_every": 500,
    "epsilon": rl.linear(1, 0.05, steps=250_000),
}
C51_CLASSIC = {name: value for name, value in DQN_CLASSIC.items() if name != "value_loss"} | {
    "preset": "c51",
    "lr": 2.5e-4,
    "adam_epsilon": 0.01 / 128,
    "max_grad_norm": None,
    "layer_norm": False,
    "normalize_rewards": False,
    "gradient_steps": 1,
    "atoms": 101,
    "support": (-100, 100),
}
# With CleanRL's settings our C51 stays at −200 on MountainCar. These are near the RL Zoo's DQN's.
C51_CAR = C51_CLASSIC | {
    "num_envs": 1,
    "normalize_observations": True,
    "lr": rl.linear(4e-3, 1e-4, steps=500_000),
    "gamma": 0.98,
    "atoms": 51,
    "support": (-50, 50),
    "learning_starts": 1_000,
    "train_every": 16,
    "gradient_steps": 4,
    "target_update_every": 600,
    "epsilon": rl.linear(1, 0.07, steps=25_000),
}
# These are the package's defaults but for what is named, and far cheaper than their sources' own.
DDPG_LANDER = {
    "gamma": 0.99,
    "hidden": (128, 128),
    "buffer_size": 200_000,
    "train_every": 4,
    "learning_starts": 10_000,
    "lr": rl.linear(5e-4, 5e-5, steps=300_000),
    "critic_lr": rl.linear(2e-3, 2e-4, steps=300_000),
}
TD3_LANDER = DDPG_LANDER | {"twin_critics": True, "policy_delay": 2, "target_noise": 0.2}
SAC_LANDER = {
    "hidden": (128, 128),
    "num_envs": 16,
    "buffer_size": 500_000,
    "batch_size": 256,
    "train_every": 16,
    "learning_starts": 10_000,
    "lr": rl.linear(2e-3, 1e-4, steps=500_000),
}
DQN_MINATAR = {
    "gamma": 0.99,
    "hidden": (128,),
    "lr": rl.linear(1e-3, 1e-4, steps=1_000_000),
    "buffer_size": 100_000,
    "batch_size": 64,
    "learning_starts": 5_000,
    "train_every": 16,
    "gradient_steps": 1,
    "n_step": 3,
    "target_update_every": 1_000,
    "epsilon": rl.linear(1, 0.1, steps=100_000),
}
DQN_PONG = DQN_MINATAR | {
    "hidden": (256,),
    "frame_stack": 4,
    "lr": rl.linear(5e-4, 1e-4, steps=1_000_000),
    "train_every": 8,
    "num_envs": 8,
    "n_step": 5,
    "target_update_every": 2_000,
    "epsilon": rl.linear(1, 0.02, steps=100_000),
}


def minatar(name: str) -> gym.Env:
    from minatar.gym import register_envs

    if name not in gym.registry:
        register_envs()
    return gym.make(name)


def court(screen: np.ndarray) -> np.ndarray:  # [210, 160] -> [40, 40]
    """Pong's grey screen without its score, as white bats and a white ball on black."""
    is_bright = screen[34:194] > 100
    return 255 * is_bright.reshape(40, 4, 40, 4).any(axis=(1, 3)).astype(np.uint8)


def pong(name: str, render_mode: str | None = None) -> gym.Env:
    import ale_py

    gym.register_envs(ale_py)
    env = gym.make(name, obs_type="grayscale", render_mode=render_mode)
    return gym.wrappers.TransformObservation(env, court, gym.spaces.Box(0, 255, (40, 40), np.uint8))


class Row(NamedTuple):
    algorithm: str
    env: str
    steps: int
    settings: dict[str, Any]
    source: Source
    score: float
    spread: float | None = None
    make: Callable[[str], gym.Env] = gym.make
    seeds: int = 3

    @property
    def label(self) -> str:
        return f"{self.algorithm}, {self.env}"

    @property
    def least(self) -> float:
        """The lowest mean that counts as the published score."""
        return self.score - (TOLERANCE * abs(self.score) if self.spread is None else self.spread)

    def checkpoint(self, seed: int) -> Path:
        return FOLDER / f"{self.algorithm}_{self.env.replace('/', '_')}_{seed}.pt"

    def agent(self, seed: int) -> rl.Agent:
        env, path = partial(self.make, self.env), self.checkpoint(seed)
        if path.exists():
            return rl.load(path, env=env, **self.settings)
        cls = {"TD3": rl.DDPG, "C51": rl.Rainbow}.get(self.algorithm) or getattr(rl, self.algorithm)
        return cls(env, seed=seed, compile=True, **self.settings)


ROWS = [
    Row("PPO", "CartPole-v1", 500_000, PPO_POLE, CLEANRL, 490.0, 6.1),
    Row("PPO", "Acrobot-v1", 500_000, PPO_CLASSIC, CLEANRL, -86.4, 1.3),
    Row("PPO", "MountainCar-v0", 500_000, PPO_CLASSIC, CLEANRL, -200, 0),
    Row("DQN", "CartPole-v1", 500_000, DQN_CLASSIC, CLEANRL, 488.7, 16.1),
    Row("DQN", "Acrobot-v1", 500_000, DQN_CLASSIC, CLEANRL, -91.5, 7.2),
    Row("DQN", "MountainCar-v0", 500_000, DQN_CLASSIC, CLEANRL, -195.0, 8.5),
    Row("C51", "CartPole-v1", 500_000, C51_CLASSIC, CLEANRL, 481.2, 20.5),
    Row("C51", "Acrobot-v1", 500_000, C51_CLASSIC, CLEANRL, -87.7, 5.5),
    Row("C51", "MountainCar-v0", 500_000, C51_CAR, CLEANRL, -166.4, 27.9),
    Row("PPO", "Hopper-v4", 1_000_000, PPO_MUJOCO, CLEANRL, 2_383, 272),
    Row("PPO", "Walker2d-v4", 1_000_000, PPO_MUJOCO, CLEANRL, 2_288, 572),
    Row("PPO", "HalfCheetah-v4", 1_000_000, PPO_MUJOCO, CLEANRL, 1_443, 46),
    Row("DDPG", "LunarLanderContinuous-v3", 300_000, DDPG_LANDER, ZOO, 230),
    Row("TD3", "LunarLanderContinuous-v3", 300_000, TD3_LANDER, ZOO, 207),
    Row("SAC", "LunarLanderContinuous-v3", 500_000, SAC_LANDER, ZOO, 260),
    Row("DQN", "MinAtar/Breakout-v0", 1_000_000, DQN_MINATAR, MINATAR, 9, make=minatar),
    Row("DQN", "MinAtar/Freeway-v0", 1_000_000, DQN_MINATAR, MINATAR, 48, make=minatar),
    Row("DQN", "MinAtar/SpaceInvaders-v0", 1_000_000, DQN_MINATAR, MINATAR, 33, make=minatar),
    Row("DQN", "ALE/Pong-v5", 700_000, DQN_PONG, A_DRAW, 0, make=pong, seeds=1),
]


def run(row: Row, seed: int) -> tuple[np.ndarray, float, float]:  # [POINTS]
    """The mean return in each part of training, the final score, and the minutes of training."""
    agent = row.agent(seed)
    left = max(row.steps - agent.steps, 0)
    history = agent.learn(left, checkpoint=row.checkpoint(seed), progress=False)
    if row.make is pong:
        rl.watch(agent, FILM, max_steps=900, width=160)
    parts = (history.steps("episode_return") - 1) * POINTS // row.steps
    played = np.unique(parts)
    means = [history["episode_return"][parts == part].mean() for part in played]
    return np.interp(range(POINTS), played, means), row.source.measure(agent), agent.seconds / 60


def record(row: Row, jobs: int | None) -> None:
    seeds = range(row.seeds)
    runs = lab.run_seeds({"": partial(run, row)}, seeds, jobs=jobs, progress=False)[""]
    curves, scores, minutes = zip(*runs, strict=True)
    details = {
        "command": f"python benchmarks/published.py --only '{row.label}'",
        "steps": row.steps,
        "scores": np.round(scores, 1).tolist(),
        "minutes": round(float(np.median(minutes)), 1),
    }
    records.write(RECORD, row.label, seeds, np.round(curves, 1), **details)


def line(row: Row) -> tuple[str, bool]:
    """The row as it is recorded, and whether it reaches the published score."""
    if (entry := records.read(RECORD).get(row.label)) is None:
        raise SystemExit(f"Nothing is recorded for {row.label}. Leave out --table to run it.")
    mean = np.mean(entry["scores"])
    theirs = f"{row.score:,g}" + ("" if row.spread is None else f" ± {row.spread:g}")
    digits = 0 if abs(row.score) >= 1_000 else 1
    each = "; ".join(f"{score:,.{digits}f}" for score in entry["scores"])
    cells = [row.algorithm, row.env, f"{row.steps:,}", row.source.name, theirs]
    cells += [f"{mean:,.{digits}f}", "yes" if mean >= row.least else "**no**", each]
    return f"| {' | '.join(cells)} | {entry['minutes']:g} |", mean >= row.least


def main(only: str = "", table: bool = False, jobs: int | None = None) -> None:
    """Train each row's seeds, one thread a run.

    Args:
        only: Keep the rows whose agent or env contains this text.
        table: Print the recorded results, and train nothing.
        jobs: How many runs go side by side. By default, one a core.
    """
    if not (rows := [row for row in ROWS if only in row.label]):
        raise SystemExit(f"No row's agent or env contains {only!r}. Leave out --only to run all.")
    print("| agent | env | steps | source | theirs | ours | reached | each seed | minutes |")
    print("| --- " * 9 + "|")
    missed = 0
    for row in rows:
        if not table:
            record(row, jobs)
        text, is_reached = line(row)
        print(text, flush=True)
        missed += not is_reached
    if missed:
        raise SystemExit(f"{missed} of {len(rows)} rows did not reach the published score.")


if __name__ == "__main__":
    tyro.cli(main)
