"""Agent57's claim in miniature: one setting an agent, six tasks, and no task at which it is bad.

python benchmarks/suite.py                  every agent on every task
python benchmarks/suite.py --only DoorKey   the rows whose agent or task contains this text

It records the scores that Chapter 15 draws, prints the table, and fails unless Agent57 has both the
highest mean and the highest worst score. The tasks and their steps were fixed before any tuning.
"""

from functools import partial
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import tyro

import rl_book as rl
from rl_book import lab
from rl_book.lab import records

RECORD = "15-suite"
EPISODES = 20  # in the final evaluation


class Task(NamedTuple):
    env: str
    steps: int
    poor: float  # about what random play earns, which is scored 0
    good: float  # about the best that can be earned, which is scored 1
    layouts: bool = False  # each seed has a layout of its own
    seeds: int = 5  # more where one agent's runs disagree most


TASKS = {
    "CartPole": Task("CartPole-v1", 150_000, 22, 500, seeds=10),
    "Acrobot": Task("Acrobot-v1", 100_000, -500, -80, seeds=10),
    "DoorKey": Task("MiniGrid-DoorKey-5x5-v0", 200_000, 0, 0.965),
    "maze": Task("rl_book/Maze-v0", 150_000, 0, 1, layouts=True),
    "deep sea": Task("rl_book/DeepSea-v0", 80_000, 0, 0.99, layouts=True, seeds=10),
    "T-maze": Task("rl_book/TMaze-v0", 60_000, 0, 1),
}
AGENTS = {"R2D2": rl.R2D2, "NGU": rl.NGU, "Agent57": rl.Agent57}  # each with its defaults


def final_return(agent_name: str, task: Task, seed: int) -> float:
    env = partial(gym.make, task.env, layout=seed) if task.layouts else task.env
    agent = AGENTS[agent_name](env, seed=seed)
    agent.learn(task.steps, progress=False)
    return float(agent.evaluate(EPISODES).mean())


def record(agent: str, name: str, seeds: range, jobs: int | None) -> None:
    task = TASKS[name]
    runs = lab.run_seeds({"": partial(final_return, agent, task)}, seeds, jobs=jobs, progress=False)
    scores = np.clip((np.array(runs[""]) - task.poor) / (task.good - task.poor), 0, 1)
    command = f"python benchmarks/suite.py --first-seed {seeds[0]}"
    returns = np.round(runs[""], 3).tolist()
    records.write(RECORD, f"{agent}, {name}", seeds, scores, command=command, returns=returns)
    print(f"{agent}, {name}: {returns}", flush=True)


def main(only: str = "", first_seed: int = 0, jobs: int | None = None) -> None:
    """Train each agent on each task, one thread a run, and score the last weights.

    Args:
        only: Run the rows whose agent or task contains this text, and keep the others' records.
        first_seed: The seeds count up from here.
        jobs: How many runs go side by side. By default, one a core.
    """
    rows = [(agent, task) for agent in AGENTS for task in TASKS if only in f"{agent}, {task}"]
    if not rows:
        raise SystemExit(f"No row's agent or task contains {only!r}. Leave out --only to run all.")
    for agent, task in rows:
        record(agent, task, range(first_seed, first_seed + TASKS[task].seeds), jobs)

    scores = lab.recorded(RECORD)
    if missing := [f"{a}, {t}" for a in AGENTS for t in TASKS if f"{a}, {t}" not in scores]:
        raise SystemExit(f"The table needs {missing} too. Run those with --only, or leave it out.")
    means = {agent: [scores[f"{agent}, {task}"].mean() for task in TASKS] for agent in AGENTS}
    print(f"\n| agent | {' | '.join(TASKS)} | mean | worst |\n" + "| --- " * (len(TASKS) + 3) + "|")
    for agent, row in means.items():
        print(f"| {agent} |", *(f"{score:.2f} |" for score in [*row, np.mean(row), min(row)]))
    ours = means.pop("Agent57")
    if any(np.mean(ours) <= np.mean(row) or min(ours) <= min(row) for row in means.values()):
        raise SystemExit("Agent57 does not have both the highest mean and the highest worst score.")


if __name__ == "__main__":
    tyro.cli(main)
