"""Do the default settings learn? Prints a Markdown table, and fails if a row misses its target.

python benchmarks/learning.py                 every row; LunarLander needs gymnasium[box2d]
python benchmarks/learning.py --only Acrobot  the rows whose agent or env contains this text
"""

import math
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import tyro

import rl_book as rl
from rl_book import lab

EPISODES = 20  # in the final evaluation


def mean_return(agent: rl.Agent) -> float:
    return float(agent.evaluate(EPISODES).mean())


def detour(agent: rl.Agent) -> float:
    """Steps to the four-rooms goal over the shortest path; infinite if one option takes 90%."""
    env, options, shortest = gym.make("rl_book/FourRooms-v0"), [], 0
    distances = env.unwrapped.distances()
    for episode in range(10 * EPISODES):
        observation, state, over = env.reset(seed=episode)[0], None, False
        shortest += distances[observation]
        while not over:
            action, state = agent.predict(observation, state)
            observation, _, *flags, _ = env.step(action)
            options.append(state[0].item())
            over = any(flags)
    return len(options) / shortest if np.bincount(options).max() <= 0.9 * len(options) else math.inf


class Row(NamedTuple):
    agent: type[rl.Agent]
    env: str
    steps: int
    target: float
    seeds: int = 5
    settings: dict[str, Any] = {}
    ceiling: float = math.inf  # for a row that shows what cannot be learned
    measure: Callable[[rl.Agent], float] = mean_return
    layouts: bool = False  # each seed has a world of its own
    eval_every: int | None = None
    label: str = ""  # in place of the agent's name and its settings
    share: float = 0.8  # of the seeds must reach the target

    @property
    def name(self) -> str:
        settings = (f"{name}={value}" for name, value in self.settings.items())
        return self.label or ", ".join([self.agent.__name__, *settings])


ROOM = {"max_episode_steps": 16}  # the goal is 11 steps away

ROWS = [
    Row(rl.DQN, "CartPole-v1", 50_000, 475, seeds=20, share=0.95),
    Row(rl.DQN, "Acrobot-v1", 50_000, -100),
    Row(rl.DQN, "FrozenLake-v1", 50_000, 0.5),
    Row(rl.DQN, "rl_book/GridWorld-v0", 50_000, 0.8),
    Row(rl.DQN, "rl_book/Catch-v0", 50_000, 0.6),
    Row(rl.DQN, "Taxi-v4", 60_000, 5, settings={"action_mask": True}),
    Row(rl.PPO, "Taxi-v4", 200_000, 5, settings={"action_mask": True}),
    Row(rl.Rainbow, "CartPole-v1", 50_000, 475),
    Row(rl.Rainbow, "Acrobot-v1", 50_000, -100),
    Row(rl.DDPG, "Pendulum-v1", 20_000, -200),
    Row(rl.TD3, "Pendulum-v1", 20_000, -200),
    Row(rl.SAC, "Pendulum-v1", 15_000, -200),
    Row(rl.A2C, "CartPole-v1", 200_000, 450),
    Row(rl.A2C, "FrozenLake-v1", 200_000, 0.5),
    Row(rl.A2C, "LunarLander-v3", 500_000, 200),
    Row(rl.A2C, "Pendulum-v1", 600_000, -400),
    Row(rl.A2C, "LunarLanderContinuous-v3", 500_000, 200),
    Row(rl.A3C, "CartPole-v1", 200_000, 450),
    Row(rl.A3C, "FrozenLake-v1", 200_000, 0.5),
    Row(rl.A3C, "LunarLander-v3", 500_000, 200),
    Row(rl.A3C, "Pendulum-v1", 600_000, -400),
    Row(rl.A3C, "LunarLanderContinuous-v3", 500_000, 200),
    Row(rl.PPO, "CartPole-v1", 50_000, 475),
    Row(rl.PPO, "FrozenLake-v1", 100_000, 0.5),
    Row(rl.PPO, "LunarLander-v3", 500_000, 200),
    Row(rl.PPO, "Pendulum-v1", 150_000, -250),
    Row(rl.PPO, "LunarLanderContinuous-v3", 500_000, 200),
    Row(rl.ACER, "CartPole-v1", 100_000, 450),
    Row(rl.ACER, "FrozenLake-v1", 100_000, 0.5),
    Row(rl.ACER, "LunarLander-v3", 500_000, 200),
    Row(rl.ACER, "Pendulum-v1", 200_000, -300),
    Row(rl.ACER, "LunarLanderContinuous-v3", 500_000, 200),
    *(
        Row(agent, "rl_book/Cue-v0", steps, low, settings={"recurrent": recurrent}, ceiling=high)
        for agent, steps in {
            rl.A2C: 100_000,
            rl.A3C: 100_000,
            rl.PPO: 20_000,
            rl.ACER: 20_000,
        }.items()
        for recurrent, low, high in [(True, 0.95, math.inf), (False, -0.5, 0.5)]
    ),
    Row(rl.OptionCritic, "rl_book/FourRooms-v0", 100_000, 1, ceiling=2, measure=detour),
    Row(rl.OptionCritic, "CartPole-v1", 200_000, 400),
    Row(rl.DQN, "rl_book/TMaze-v0", 40_000, 0.2, ceiling=0.8),
    Row(rl.DRQN, "rl_book/TMaze-v0", 40_000, 0.9),
    Row(rl.R2D2, "rl_book/TMaze-v0", 40_000, 0.9),
    Row(rl.R2D2, "CartPole-v1", 150_000, 450),
    Row(rl.R2D2, "CartPole-v1", 150_000, 450, settings={"workers": 2}),
    Row(rl.DQN, "rl_book/DeepSea-v0", 40_000, -0.01, ceiling=0),
    Row(rl.PPO, "rl_book/DeepSea-v0", 40_000, -0.01, ceiling=0),
    Row(rl.PPO, "rl_book/DeepSea-v0", 40_000, 0.9, settings={"intrinsic_scale": 1}),
    Row(rl.DQN, "MiniGrid-Empty-8x8-v0", 40_000, 0, settings=ROOM, ceiling=0),
    Row(rl.LESSON, "MiniGrid-Empty-8x8-v0", 40_000, 0.9, settings=ROOM),
]


def run(row: Row, seed: int) -> tuple[float, str, float]:
    """The trained agent's score, that as it is printed, and the seconds that training took."""
    env = partial(gym.make, row.env, layout=seed) if row.layouts else row.env
    agent = row.agent(env, seed=seed, **row.settings)
    started = time.perf_counter()
    agent.learn(row.steps, eval_every=row.eval_every, eval_episodes=1, progress=False)
    seconds = time.perf_counter() - started
    score = row.measure(agent)
    return score, f"{score:.3g}", seconds


def main(only: str = "", first_seed: int = 0, jobs: int | None = None) -> None:
    """Train each agent with its default settings, one thread a run.

    Args:
        only: Keep the rows whose agent or env contains this text.
        first_seed: The seeds count up from here.
        jobs: How many runs go side by side. By default, one a core. Agents with workers run alone.
    """
    report(ROWS, only, first_seed, jobs)


def report(rows: list[Row], only: str, first_seed: int, jobs: int | None) -> None:
    rows = [row for row in rows if only in f"{row.name} {row.env}"]
    if not rows:
        raise SystemExit(f"No row's agent or env contains {only!r}. Leave out --only to run all.")
    print("| agent | env | steps | target | reached | median seconds | return of each seed |")
    print("| --- " * 7 + "|")
    missed = 0
    for row in rows:
        seeds = range(first_seed, first_seed + row.seeds)
        workers = row.settings.get("workers", getattr(row.agent.Config, "workers", 0))
        side_by_side = 1 if workers else jobs
        runs = lab.run_seeds({"": partial(run, row)}, seeds, jobs=side_by_side, progress=False)[""]
        scores, printed, seconds = zip(*runs, strict=True)
        reached = sum(row.target <= score <= row.ceiling for score in scores)
        missed += reached < math.ceil(row.share * row.seeds)
        target = f"{row.target:g}" + f" to {row.ceiling:g}" * (row.ceiling < math.inf)
        verdict = f"{target} | {reached} of {row.seeds}" if row.target > -math.inf else "none | "
        print(
            f"| {row.name} | {row.env} | {row.steps:,} | {verdict} "
            f"| {statistics.median(seconds):.0f} "
            f"| {', '.join(printed)} |",
            flush=True,
        )
    if missed:
        raise SystemExit(f"{missed} of {len(rows)} rows missed their target.")


if __name__ == "__main__":
    tyro.cli(main)
