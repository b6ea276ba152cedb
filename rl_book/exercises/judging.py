"""What an exercise is, and how an answer to it is judged."""

import _thread
import contextlib
import copy
import signal
import textwrap
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_book.training.runtime import as_global_stream

Case = dict[str, Any]  # arguments by name, in the order of the signature
Function = Callable[..., Any]

PATIENCE = 20  # seconds for one test case, of which a right answer needs one at most


# A finding and its question, for a mistake that many exercises know.
THROUGH = "you bootstrap through a termination", "What comes after a terminal state?"


class NotYet(AssertionError):
    """An answer is wrong. The message says how."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of a traceback, which would be of no help."""
        return str(self).splitlines()


class NotMended(NotYet):
    """An answer to a repair still behaves as the planted bug does."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name}: not mended yet. When you are ready, look for the bug above.")


@dataclass(frozen=True)
class Mistake:
    finding: str  # completes "Your results match a known mistake:"
    question: str  # points at the cure without giving it
    function: Function


def slips(function: Function, table: dict[str, tuple[str, str]]) -> tuple[Mistake, ...]:
    """A mistake for each way in which `function`, told by its first argument, can go wrong."""
    return tuple(Mistake(*words, partial(function, slip)) for slip, words in table.items())


def call(function: Function, case: Case) -> Any:
    """Call a function that should return a result and leave its arguments alone."""
    arguments = copy.deepcopy(case)
    result = function(*arguments.values())
    require_unchanged(case, arguments)
    return result


def call_for_several(*names: str) -> Callable[[Function, Case], Any]:
    """Like `call`, for a function that returns several things, which are judged by these names."""

    def observe(function: Function, case: Case) -> Any:
        result = call(function, case)
        if not (isinstance(result, tuple | list) and len(result) == len(names)):
            raise NotYet(f"Return {len(names)} things, in this order: {', '.join(names)}.")
        return dict(zip(names, result, strict=True))

    return observe


def call_with_gradients(*names: str) -> Callable[[Function, Case], Any]:
    """Like `call`, but also measures how the result depends on the named tensors."""

    def observe(function: Function, case: Case) -> Any:
        result = call(function, case)
        if not isinstance(result, Tensor):
            return {"result": result}
        leaves = {name: case[name].clone().requires_grad_() for name in names}
        traced = function(*(case | {name: leaf + 0 for name, leaf in leaves.items()}).values())
        if traced.requires_grad:
            (traced.flatten() * torch.arange(1, traced.numel() + 1)).sum().backward()
        return {"result": result} | {
            f"gradient for {name}": torch.zeros_like(leaf) if leaf.grad is None else leaf.grad
            for name, leaf in leaves.items()
        }

    return observe


@dataclass(frozen=True)
class Exercise:
    solution: Function
    cases: Callable[[np.random.Generator], Iterable[Case]]  # the smallest first
    hints: tuple[str, ...]  # the weakest first
    mistakes: tuple[Mistake, ...]
    observe: Callable[[Function, Case], Any] = call  # a result, or several in a dict by name
    also_right: Callable[[Case, Any], bool] = lambda case, result: False  # the other side of a tie
    tolerance: float = 1e-4
    twins: tuple[str, ...] = ()  # what the package calls the same thing, if not by the same name
    planted: Function | None = None  # for a repair, the faulty function that the reader is given

    @property
    def name(self) -> str:
        return self.solution.__name__

    def judge(self, answer: Function, seed: int = 0) -> int:
        """Return how many cases `answer` got right if that is all of them, or raise `NotYet`.

        An exception in the answer's own code passes through, with its traceback.
        """
        cases = list(self.cases(np.random.default_rng(seed)))
        try:
            results = [self._try(answer, case) for case in cases]
        except NotYet as fault:
            if str(fault) == self._objection_to_planted(cases):
                raise NotMended(self.name) from None
            raise NotYet(f"{self.name}: not yet. {fault}") from None
        expected = [self._run(self.solution, case) for case in cases]

        def right(index: int, result: Any) -> bool:
            return self._same(result, expected[index]) or self.also_right(cases[index], result)

        def matches(function: Function, index: int) -> bool:
            try:
                theirs = self._run(function, cases[index])
            except NotYet:  # such a function has no result, and the answer has
                return False
            ours = results[index]
            return self._same(ours, theirs) or (right(index, ours) and right(index, theirs))

        everywhere = range(len(cases))
        first = next((index for index in everywhere if not right(index, results[index])), None)
        if first is None:
            return len(cases)

        def behaves_as(function: Function) -> bool:
            return all(matches(function, index) for index in (first, *everywhere))

        if self.planted and behaves_as(self.planted):
            raise NotMended(self.name)
        known = (mistake for mistake in self.mistakes if behaves_as(mistake.function))
        raise NotYet(
            self._explain(cases[first], results[first], expected[first], next(known, None))
        )

    def _objection_to_planted(self, cases: list[Case]) -> str | None:
        """Some bugs are refused before their results are compared, such as changing an argument."""
        if self.planted:
            try:
                for case in cases:
                    self._run(self.planted, case)
            except NotYet as fault:
                return str(fault)
        return None

    def _try(self, answer: Function, case: Case) -> Any:
        try:
            with time_limit():
                return self._run(answer, case)
        except Exception as error:
            error.add_note(f"The check was trying this case:\n{table(case)}")
            raise

    def _run(self, function: Function, case: Case) -> Any:
        # Checking an answer must not move the random streams of the notebook around it.
        with as_global_stream(torch.Generator().manual_seed(0)):
            return self.observe(function, case)

    def _same(self, ours: Any, theirs: Any) -> bool:
        if isinstance(theirs, dict):
            return ours.keys() == theirs.keys() and all(
                self._same(ours[k], theirs[k]) for k in ours
            )
        if isinstance(theirs, str):
            return bool(ours == theirs)
        if _misfit(ours, theirs):
            return False
        return np.allclose(_array(ours), _array(theirs), 1e-4, self.tolerance, equal_nan=True)

    def _explain(self, case: Case, result: Any, expected: Any, mistake: Mistake | None) -> str:
        label = "result"
        if isinstance(expected, dict):
            label = next(key for key in expected if not self._same(result.get(key), expected[key]))
            result, expected = result.get(label), expected[label]
        misfit = _misfit(result, expected, label)
        if mistake:
            opening = f"Your results match a known mistake:\n{mistake.finding}."
        else:
            opening = misfit or "This is the smallest input on which we differ."
        suffix = "" if label == "result" else f" {label}"
        outcome = {f"your{suffix or 's'}": result, f"expected{suffix}": expected}
        closing = mistake.question if mistake else f'For a hint, run check.hint("{self.name}").'
        return "\n\n".join([f"{self.name}: not yet. {opening}", table(case, outcome), closing])


@contextlib.contextmanager
def time_limit() -> Iterator[None]:
    """Interrupt an answer that never returns. Only the main thread can be interrupted."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    overdue = threading.Event()

    def interrupt() -> None:
        overdue.set()
        _thread.interrupt_main()

    timer = threading.Timer(PATIENCE, interrupt)
    # A process that was started in the background ignores interrupts.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer.start()
    try:
        yield
    except KeyboardInterrupt:
        if overdue.is_set():
            raise NotYet(
                f"It was still running after {PATIENCE} seconds.\n"
                "Look for a loop that never ends: what changes from one round to the next?"
            ) from None
        raise
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)


def table(*groups: Case) -> str:
    """Named values, lined up, with an empty line between groups."""
    width = max(len(name) for group in groups for name in group)
    return "\n\n".join(
        "\n".join(f"  {name:{width}}  {show(value)}" for name, value in group.items())
        for group in groups
    )


def require_unchanged(before: Case, after: Case) -> None:
    for name, value in before.items():
        if isinstance(value, Tensor | np.ndarray | list) and show(value, 12) != show(
            after[name], 12
        ):
            raise NotYet(
                f"Your function changed its argument `{name}`, which the caller still needs.\n"
                "Operations such as += and x[i] = ... work in place: build a new value instead."
            )


def show(value: Any, digits: int = 4) -> str:
    """A value as a reader would type it."""
    if isinstance(value, Tensor | np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        inside = ", ".join(show(item, digits) for item in value)
        text = f"[{inside}]" if isinstance(value, list) else f"({inside})"
        return text if digits > 4 else textwrap.shorten(text, 160, placeholder=" ...")
    return f"{value + 0.0:.{digits}g}" if isinstance(value, float) else str(value)


def _array(value: Any) -> np.ndarray:
    return np.asarray(value.detach().cpu() if isinstance(value, Tensor) else value, dtype=float)


def _misfit(result: Any, expected: Any, label: str = "result") -> str | None:
    """What is wrong with a result before its numbers are even looked at."""
    if isinstance(expected, str):
        return None
    if result is None:
        return "Your function returned None. Is a `return` missing?"
    if isinstance(expected, Tensor) and not isinstance(result, Tensor):
        return f"The {label} should be a tensor, and yours is a {type(result).__name__}."
    try:
        shape, wanted = _array(result).shape, _array(expected).shape
    except (TypeError, ValueError):
        return f"The {label} should be {'a number' if np.ndim(expected) == 0 else 'an array'}."
    if shape != wanted:
        return f"The {label} should have shape {list(wanted)}, and yours has {list(shape)}."
    return None
