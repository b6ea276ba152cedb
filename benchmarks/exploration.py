"""The package's Agent57 without relabelling, and on MiniGrid tasks that it was not tuned on.

python benchmarks/exploration.py              every row
python benchmarks/exploration.py --only Maze  the rows whose agent or env contains this text
"""

import math

import tyro
from learning import Row, report

import rl_book as rl

NO_TARGET = -math.inf
MINIGRID = {"Empty-8x8": 100_000, "LavaGapS5": 100_000, "MultiRoom-N2-S4": 150_000}


def share_passed(agent: rl.Agent) -> float:
    """The share of the tests along the way in which the maze was solved."""
    return float(agent.history["eval_return"].mean())


def in_the_maze(relabel: float) -> Row:
    row = Row(rl.Agent57, "rl_book/Maze-v0", 100_000, NO_TARGET, settings={"relabel": relabel})
    label = f"Agent57, `relabel={relabel}`"
    return row._replace(layouts=True, eval_every=5_000, measure=share_passed, label=label)


ROWS = [
    in_the_maze(0.5),
    in_the_maze(0),
    *(
        Row(rl.Agent57, f"MiniGrid-{name}-v0", steps, NO_TARGET, seeds=2)
        for name, steps in MINIGRID.items()
    ),
]


def main(only: str = "", first_seed: int = 0, jobs: int | None = None) -> None:
    """Train each row's agent, one thread a run, and print a table.

    Args:
        only: Keep the rows whose agent or env contains this text.
        first_seed: The seeds count up from here. Each also seeds its maze's layout.
        jobs: How many runs go side by side. By default, one a core.
    """
    report(ROWS, only, first_seed, jobs)


if __name__ == "__main__":
    tyro.cli(main)
