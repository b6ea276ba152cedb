"""Whether a result is the expected one and, if it is not, where and by how much they differ."""

import math
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

PLAIN = 0.02  # the share by which two numbers must differ for a reader to see it at a glance


class Difference(NamedTuple):
    """A wrong result beside the right one."""

    result: Any
    expected: Any
    label: str
    share: float = 1.0  # by which the worst entry is off, or 1 if that cannot be measured
    place: tuple[int, ...] = ()  # of that entry

    @classmethod
    def between(cls, result: Any, expected: Any, label: str, tolerance: float) -> "Difference":
        if isinstance(expected, str | dict) or misfit(result, expected):
            return cls(result, expected, label)
        ours, theirs = as_array(result), as_array(expected)
        with np.errstate(all="ignore"):
            shares = np.nan_to_num(abs(ours - theirs) / np.maximum(abs(ours), abs(theirs)), nan=1.0)
        shares = np.where(_close(ours, theirs, tolerance), 0.0, shares)
        place = tuple(map(int, np.unravel_index(shares.argmax(), shares.shape)))
        return cls(result, expected, label, float(shares.max()), place)

    @property
    def digits(self) -> int:
        """Enough to show two digits of the difference itself."""
        return max(4, math.ceil(-math.log10(self.share)) + 2)


def same(ours: Any, theirs: Any, tolerance: float) -> bool:
    """Whether two results hold the same numbers, or the same words."""
    if isinstance(theirs, dict):
        return ours.keys() == theirs.keys() and all(
            same(ours[key], theirs[key], tolerance) for key in ours
        )
    if isinstance(theirs, str):
        return bool(ours == theirs)
    return not misfit(ours, theirs) and bool(_close(ours, theirs, tolerance).all())


def misfit(result: Any, expected: Any, label: str = "result") -> str | None:
    """What is wrong with a result before its numbers are even looked at."""
    if isinstance(expected, str):
        return None
    if result is None:
        return "Your function returned None. Is a `return` missing?"
    if isinstance(expected, Tensor) and not isinstance(result, Tensor):
        return f"The {label} should be a tensor, and yours is a {type(result).__name__}."
    try:
        shape, wanted = as_array(result).shape, as_array(expected).shape
    except (TypeError, ValueError):
        return f"The {label} should be {'a number' if np.ndim(expected) == 0 else 'an array'}."
    if shape != wanted:
        return f"The {label} should have shape {list(wanted)}, and yours has {list(shape)}."
    return None


def is_whole(value: Any) -> bool:
    """Whether a value is made of integers, and not of floats that happen to be round."""
    if isinstance(value, Tensor):
        return not value.is_floating_point()
    return np.asarray(value).dtype.kind in "iub"


def as_array(value: Any) -> np.ndarray:
    return np.asarray(value.detach().cpu() if isinstance(value, Tensor) else value, dtype=float)


def _close(ours: Any, theirs: Any, tolerance: float) -> np.ndarray:
    return np.isclose(as_array(ours), as_array(theirs), 1e-4, tolerance, equal_nan=True)
