"""Chapter 17: what a speed-up buys, batches of envs, frames stored once, and the size of a run."""

import math
from collections.abc import Iterator

import numpy as np

from rl_book.exercises.judging import Case, Exercise, slips


def speedup(share: float, factor: float) -> float:
    return speedup_with("", share, factor)


def speedup_with(slip: str, share: float, factor: float) -> float:
    if slip == "averaged":
        return 1 - share + share * factor
    share = 1 - share if slip == "swapped" else share
    time = 1 - share + share / factor
    return time if slip == "time" else 1 / time


def speedup_cases(rng: np.random.Generator) -> Iterator[Case]:
    drawn = (int(rng.integers(1, 10)) / 10, int(rng.integers(2, 50)))
    for share, factor in [(1.0, 4), (0.0, 4), (0.5, 2), (0.8, 4), drawn]:
        yield {"share": share, "factor": factor}


def real_steps(terminated: np.ndarray, truncated: np.ndarray) -> np.ndarray:
    return real_with("", terminated, truncated)


def real_with(slip: str, terminated: np.ndarray, truncated: np.ndarray) -> np.ndarray:
    ended = terminated if slip == "terminated" else terminated | truncated
    if slip == "same row":
        return ~ended
    real = ~np.roll(ended, 1, axis=0)
    real[0] |= slip != "rolled"
    return real


def flag_cases(rng: np.random.Generator) -> Iterator[Case]:
    first, last, never = np.array([[1, 0, 0], [0, 0, 1], [0, 0, 0]], bool)[..., None]
    for terminated, truncated in [(first, never), (never, first), (last, never)]:
        yield {"terminated": terminated, "truncated": truncated}
    endings = rng.integers(4, size=(6, 3)) * (np.arange(6) % 2)[:, None]
    yield {"terminated": endings == 1, "truncated": endings == 2}


def stack_rows(row: int, age: int, history: int, size: int) -> np.ndarray:
    return rows_with("", row, age, history, size)


def rows_with(slip: str, row: int, age: int, history: int, size: int) -> np.ndarray:
    back = np.arange(history) if slip == "newest first" else np.arange(history)[::-1]
    rows = row - np.minimum(back, {"across": history, "one over": age + 1}.get(slip, age))
    return {"negative": rows, "clipped": np.maximum(rows, 0)}.get(slip, rows % size)


def row_cases(rng: np.random.Generator) -> Iterator[Case]:
    drawn = (*rng.integers([9, 4]).tolist(), 3, 9)
    for case in [(5, 5, 2, 10), (5, 1, 4, 10), (5, 0, 4, 10), (1, 7, 4, 10), drawn]:
        yield dict(zip(("row", "age", "history", "size"), case, strict=True))


def days_needed(frames: float, action_repeat: int, steps_per_second: float) -> float:
    return days_with("", frames, action_repeat, steps_per_second)


def days_with(slip: str, frames: float, action_repeat: int, steps_per_second: float) -> float:
    steps = frames / action_repeat ** {"frames": 0, "multiplied": -1}.get(slip, 1)
    return steps / steps_per_second / (3_600 if slip == "hours" else 86_400)


def budget_cases(rng: np.random.Generator) -> Iterator[Case]:
    drawn = (1e6 * int(rng.integers(10, 99)), 3, int(rng.integers(20, 99)))
    for case in [(86_400, 1, 1), (2e8, 4, 100), drawn]:
        yield dict(zip(("frames", "action_repeat", "steps_per_second"), case, strict=True))


def workers_needed(
    updates_per_second: float, batch_steps: int, replays: float, worker_rate: float
) -> int:
    return workers_with("", updates_per_second, batch_steps, replays, worker_rate)


def workers_with(
    slip: str, updates_per_second: float, batch_steps: int, replays: float, worker_rate: float
) -> int:
    wanted = updates_per_second * batch_steps / replays ** {"once": 0, "more": -1}.get(slip, 1)
    return (math.floor if slip == "down" else math.ceil)(wanted / worker_rate)


def crew_cases(rng: np.random.Generator) -> Iterator[Case]:
    names = ("updates_per_second", "batch_steps", "replays", "worker_rate")
    drawn = (int(rng.integers(2, 20)), 1_280, 4, int(rng.integers(100, 900)))
    for case in [(2, 100, 1, 50), (2, 100, 2, 50), (5, 5_120, 1.25, 1_000), drawn]:
        yield dict(zip(names, case, strict=True))


EXERCISES = (
    Exercise(
        speedup,
        speedup_cases,
        hints=(
            "Let the old run take 1 second. How long does each of its two parts take now?",
            "The speed-up is the old time over the new.",
        ),
        mistakes=slips(
            speedup_with,
            {
                "averaged": ("the two speeds are averaged", "Which add up, speeds or times?"),
                "swapped": ("the other part is sped up", "Which part does `share` measure?"),
                "time": ("it is the new time", "Should a faster run give more than 1, or less?"),
            },
        ),
    ),
    Exercise(
        real_steps,
        flag_cases,
        hints=(
            "A row is a reset when the row before it ended an episode, in either way.",
            "Start from all True, and fill in `real[1:]` from `ended[:-1]`.",
        ),
        mistakes=slips(
            real_with,
            {
                "same row": ("the last step of an episode is dropped", "Which row is the reset?"),
                "terminated": ("truncations are missed", "Is an env reset after a time limit?"),
                "rolled": ("the last row decides the first", "What came before row 0?"),
            },
        ),
    ),
    Exercise(
        stack_rows,
        row_cases,
        hints=(
            "With a history of 4 you would go back 3, 2, 1 and 0 rows.",
            "Never go back further than `age`. Then wrap round with `% size`.",
        ),
        mistakes=slips(
            rows_with,
            {
                "newest first": ("the newest frame comes first", "Which order was asked for?"),
                "across": ("it reaches into the episode before", "What is `age` for?"),
                "one over": ("it reaches one row too far", "How far back may age 0 look?"),
                "negative": ("a row is negative", "Which row of the ring comes before 0?"),
                "clipped": ("it stops at row 0", "Which row of the ring comes before 0?"),
            },
        ),
        takes_lists=True,
        gives_indices=True,
    ),
    Exercise(
        days_needed,
        budget_cases,
        hints=("First turn frames into the agent's steps.", "A day has 86,400 seconds."),
        mistakes=slips(
            days_with,
            {
                "frames": ("frames are taken for steps", "How many frames does a step last?"),
                "multiplied": ("there are more steps than frames", "Which of them is longer?"),
                "hours": ("it is in hours", "Which unit was asked for?"),
            },
        ),
    ),
    Exercise(
        workers_needed,
        crew_cases,
        hints=(
            "How many steps does the learner read in a second, and how many of them must be new?",
            "Divide by what one worker plays in a second, and round up.",
        ),
        mistakes=slips(
            workers_with,
            {
                "once": ("each step is used once", "What is `replays` for?"),
                "more": ("more reuse needs more workers", "Does reuse need more steps, or fewer?"),
                "down": ("it is rounded down", "Would the learner then have to wait?"),
            },
        ),
    ),
)
