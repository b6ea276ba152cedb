"""The kinds of value that a setting can hold, and the checks behind them.

A setting declares its kind in its annotation, such as `gamma: Share`, so that the declaration is
all there is to keep up to date.
"""

import ast
import contextlib
import inspect
import itertools
import math
import textwrap
import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from numbers import Real
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import numpy as np

from rl_book.blocks.schedules import Rate, Schedule


@dataclass(frozen=True)
class Range:
    """Numbers from `low` to `high`."""

    words: str
    low: float
    high: float = math.inf
    whole: bool = False
    scheduled: bool = False

    def accept(self, value: Any) -> Any:
        if self.scheduled and callable(value):
            for end in (value.start, value.end) if isinstance(value, Schedule) else (value(0),):
                self.accept(float(end))
            return value
        if isinstance(value, bool) or not isinstance(value, Real):
            raise TypeError
        number = float(value)
        if not (math.isfinite(number) and self.low <= number <= self.high):
            raise ValueError
        if self.whole and not number.is_integer():
            raise ValueError
        return int(value) if self.whole else number  # type: ignore[call-overload]


TINY = math.ulp(0.0)
Count = Annotated[int, Range("a whole number of 1 or more", 1, whole=True)]
Natural = Annotated[int, Range("a whole number of 0 or more", 0, whole=True)]
Number = Annotated[float, Range("a finite number", -math.inf)]
Positive = Annotated[float, Range("a number above 0", TINY)]
NonNegative = Annotated[float, Range("a number of 0 or more", 0)]
Share = Annotated[float, Range("a number from 0 to 1", 0, 1)]
PositiveShare = Annotated[float, Range("a number above 0 and at most 1", TINY, 1)]
ScheduledRate = Annotated[Rate, Range("a number of 0 or more, or a schedule", 0, scheduled=True)]
ScheduledShare = Annotated[Rate, Range("a number from 0 to 1, or a schedule", 0, 1, scheduled=True)]


def checked(name: str, value: Any, kind: Any) -> Any:
    """`value` in its plain form (1e4 as 10000, a list as a tuple), or an error that names it."""
    try:
        return _accept(value, kind)
    except (TypeError, ValueError) as error:
        fault = TypeError if isinstance(error, TypeError) else ValueError
        cause = error if error.args else None  # raised by the user's own schedule
        raise fault(f"{name} must be {describe(kind)}. Got {value!r}.") from cause


def describe(kind: Any) -> str:
    """What a kind accepts, in words."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return str(arguments[1].words)
    if origin is Literal:
        return "one of " + ", ".join(map(repr, arguments))
    if origin in (Union, types.UnionType):
        return ", or ".join(map(describe, arguments))
    if origin is Sequence:
        return f"a tuple, each of its items {describe(arguments[0])}"
    if origin is Callable:
        return "a function"
    names = {bool: "True or False", type(None): "None", str: "a string"}
    return names.get(kind) or f"a {getattr(kind, '__name__', kind)}"


def _accept(value: Any, kind: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return arguments[1].accept(value)
    if origin in (Union, types.UnionType):
        errors: list[Exception] = []
        for option in arguments:
            try:
                return _accept(value, option)
            except (TypeError, ValueError) as error:
                errors.append(error)
        raise next((error for error in errors if isinstance(error, ValueError)), errors[0])
    if origin is Literal:
        if not isinstance(value, str) or value not in arguments:
            raise ValueError
        return str(value)
    if origin is Sequence:
        if not isinstance(value, list | tuple | np.ndarray):
            raise TypeError
        return tuple(_accept(item, arguments[0]) for item in value)
    value = value.item() if isinstance(value, np.generic) else value
    if kind is not Any and not isinstance(value, Real if kind is float else origin or kind):
        raise TypeError
    return value


def documentation(config: type) -> dict[str, str]:
    """The string written under each setting, in a class and the classes that it extends."""
    owners = reversed(config.__mro__[:-1])
    return {name: text for owner in owners for name, text in _written_in(owner).items()}


@cache  # finding a class's source parses its whole file, and the agents share their bases
def _written_in(owner: type) -> dict[str, str]:
    docs = {}
    with contextlib.suppress(OSError, TypeError):  # a class typed at a prompt has no source
        definition = ast.parse(textwrap.dedent(inspect.getsource(owner))).body[0]
        for above, below in itertools.pairwise(getattr(definition, "body", [])):
            match above, below:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    docs[name] = " ".join(text.split())
    return docs
