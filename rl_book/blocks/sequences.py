"""Stretches of consecutive steps, and a replay that keeps them whole."""

from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import torch


class Rollout(NamedTuple):
    """T raw steps of B env copies. A column may run through several episodes."""

    observations: np.ndarray  # [T, B, K, F]
    actions: np.ndarray  # [T, B, ...], as they were drawn, before any clipping
    rewards: np.ndarray  # [T, B]
    next_frames: np.ndarray  # [T, B, F], the newest frame of each true successor
    terminated: np.ndarray  # [T, B], bool
    truncated: np.ndarray  # [T, B], bool
    starts: np.ndarray  # [T, B], bool: the step is the first of its episode
    memory: np.ndarray  # [1, B, M], from before the first step; M is 0 without a memory
    behaviour: np.ndarray  # [T, B, P], the statistics of the policy that acted, if they are kept


Kind = TypeVar("Kind", bound=NamedTuple)


class SequenceReplay(Generic[Kind]):
    """The latest `capacity` columns of the rollouts that it is given. All fields are time-major."""

    def __init__(self, capacity: int, kind: type[Kind]) -> None:
        self.capacity, self.kind, self.added = capacity, kind, 0
        self._columns: list[np.ndarray] = []  # for each field, [capacity, T, ...]

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, rollout: Kind) -> None:
        fields = [field.swapaxes(0, 1)[-self.capacity :] for field in rollout]
        self._columns = self._columns or [
            np.empty((self.capacity, *field.shape[1:]), field.dtype) for field in fields
        ]
        slots = (self.added + np.arange(len(fields[0]))) % self.capacity
        for store, field in zip(self._columns, fields, strict=True):
            store[slots] = field
        self.added += len(slots)

    def sample(self, count: int, rng: np.random.Generator) -> Kind:
        """Draw columns, with replacement."""
        return self._read(rng.integers(len(self), size=count))

    def latest(self, count: int) -> Kind:
        """The newest columns, oldest first."""
        return self._read(np.arange(self.added - min(count, len(self)), self.added) % self.capacity)

    def state_dict(self) -> dict[str, Any]:
        fields = self.latest(self.capacity)._asdict() if self.added else {}
        return {name: torch.from_numpy(field) for name, field in fields.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if state:
            self.add(self.kind._make(state[name].numpy() for name in self.kind._fields))

    def __getstate__(self) -> dict[str, Any]:
        # The slots that were never written may be gigabytes.
        return vars(self) | {"_columns": [store[: len(self)] for store in self._columns]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _columns=[])
        for written in state["_columns"]:
            self._columns.append(np.empty((self.capacity, *written.shape[1:]), written.dtype))
            self._columns[-1][: len(written)] = written

    def _read(self, slots: np.ndarray) -> Kind:
        fields = (np.ascontiguousarray(store[slots].swapaxes(0, 1)) for store in self._columns)
        return self.kind._make(fields)
