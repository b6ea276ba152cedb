"""The tasks on which R2D2, NGU and Agent57 are compared, each agent with its defaults."""

from typing import NamedTuple


class Task(NamedTuple):
    env: str
    steps: int
    poor: float  # about what random play earns, which is scored 0
    good: float  # about the best that can be earned, which is scored 1
    layouts: bool = False  # each seed has a layout of its own


TASKS = {
    "CartPole": Task("CartPole-v1", 150_000, 22, 500),
    "Acrobot": Task("Acrobot-v1", 100_000, -500, -80),
    "DoorKey": Task("MiniGrid-DoorKey-5x5-v0", 200_000, 0, 0.965),
    "maze": Task("rl_book/Maze-v0", 150_000, 0, 1, layouts=True),
    "deep sea": Task("rl_book/DeepSea-v0", 80_000, 0, 0.99, layouts=True),
    "T-maze": Task("rl_book/TMaze-v0", 60_000, 0, 1),
}
