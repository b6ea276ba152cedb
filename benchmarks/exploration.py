"""The package's Agent57 with parts taken out, and on MiniGrid tasks that it was not tuned on.

python benchmarks/exploration.py              every row
python benchmarks/exploration.py --only lean  the rows whose agent or env contains this text
"""

import math

import tyro
from learning import Row, report

import rl_book as rl

NO_TARGET = -math.inf
LEAN = {"recurrent": False, "burn_in": 0, "overlap": 0}
MINIGRID = {"Empty-8x8": 100_000, "LavaGapS5": 100_000, "MultiRoom-N2-S4": 150_000}


def share_passed(agent: rl.Agent) -> float:
    """The share of the tests along the way in which the maze was solved."""
    return float(agent.history["eval_return"].mean())


def in_the_maze(**changes: object) -> Row:
    label = ", ".join(["Agent57, lean", *(f"{name}={value}" for name, value in changes.items())])
    row = Row(rl.Agent57, "rl_book/Maze-v0", 100_000, NO_TARGET, settings=LEAN | changes)
    return row._replace(layouts=True, eval_every=5_000, measure=share_passed, label=label)


ROWS = [
    in_the_maze(),
    in_the_maze(embedding="random"),
    in_the_maze(embedding_refresh="step"),
    in_the_maze(relabel=0),
    in_the_maze(bandit_epsilon=1),  # even draws, and still the best arm is tested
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
