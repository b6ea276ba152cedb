"""The files of recorded runs that come with the book: one an experiment, one line a variant."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rl_book.training.files import replacing

FOLDER = Path(__file__).with_name("data")


def recorded(name: str) -> dict[str, np.ndarray]:  # each [seeds, ...]
    """The recorded runs of one of the book's experiments, by the label of each variant."""
    if not (entries := read(name)):
        raise ValueError(
            f"No runs are recorded under {name!r}. Record them with `rl-book record CHAPTER`, or "
            f"choose from {sorted(path.stem for path in FOLDER.glob('*.json'))}."
        )
    return {label: np.array(entry["runs"], float) for label, entry in entries.items()}


def read(name: str) -> dict[str, dict[str, Any]]:
    path = FOLDER / f"{name}.json"
    return json.loads(path.read_text("utf-8")) if path.exists() else {}


def write(name: str, label: str, seeds: Iterable[int], runs: ArrayLike, **details: Any) -> None:
    """Add or replace one variant's runs, with `details` of how they were made."""
    rounded = np.asarray(runs, float).round(4).tolist()
    entries = read(name) | {label: details | {"seeds": list(seeds), "runs": rounded}}
    lines = (json.dumps({key: entry}, ensure_ascii=False)[1:-1] for key, entry in entries.items())
    with replacing(FOLDER / f"{name}.json") as file:
        file.write(("{\n" + ",\n".join(lines) + "\n}\n").encode())
