"""The `check` object of a notebook: checks, hints, claims and progress."""

import contextlib
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rl_book.exercises.grading import mark
from rl_book.exercises.judging import Exercise, Function, NotMended, NotYet

STATISTICAL = (
    "This claim is statistical: it compares random runs, and an unlucky SEED can break it. If it "
    "fails on another SEED too, look for a bug in the code above."
)
STILL_BLANK = (
    "(This cell needs an exercise that is still blank. Write it, or run the check below it to let "
    "the package's version stand in.)"
)


class StandIn:
    """The package's version of an exercise, under the name of the reader's unsolved one."""

    def __init__(self, function: Function, used: set[str]) -> None:
        self._function, self._used = function, used
        self.__name__, self.__doc__ = function.__name__, function.__doc__

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        self._used.add(self.__name__)
        return self._function(*arguments, **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        self._used.add(self.__name__)  # it is on its way to a worker process
        return StandIn, (self._function, set())


class Checker:
    """`check.name(function)` judges an answer, and raises with a diagnosis if it is wrong."""

    def __init__(self, exercises: Sequence[Exercise], listed: Sequence[str], handout: bool) -> None:
        """All of `exercises` are served. Those that are not `listed` show only once checked."""
        self._exercises = {exercise.name: exercise for exercise in exercises}
        self._handout = handout
        self._status = dict.fromkeys(listed, "not checked")
        self._hints_given: Counter[str] = Counter()
        self._stand_ins_used: set[str] = set()
        ipython = sys.modules.get("IPython")
        if handout and ipython and (shell := ipython.get_ipython()):
            for earlier in list(shell.events.callbacks["post_run_cell"]):
                if isinstance(owner := getattr(earlier, "__self__", None), Checker):
                    # The first cell was run again, and the old stand-ins are still in use.
                    self._stand_ins_used = owner._stand_ins_used
                    shell.events.unregister("post_run_cell", earlier)
            shell.events.register("post_run_cell", self._after_cell)

    def __getattr__(self, name: str) -> Callable[[Function], None]:
        if name.startswith("_") or name not in self._exercises:
            raise AttributeError(name if name.startswith("_") else self._unknown(name))
        return lambda answer: self._check(name, answer, sys._getframe(1).f_globals)

    def __dir__(self) -> list[str]:
        return [*self._status, "claim", "hint", "progress"]

    def hint(self, exercise: str | Function) -> None:
        """Print a hint for an exercise. Each call adds a stronger one."""
        name = exercise if isinstance(exercise, str) else exercise.__name__
        if name not in self._exercises:
            raise ValueError(self._unknown(name))
        hints = self._exercises[name].hints
        self._hints_given[name] += 1
        for number, hint in enumerate(hints[: self._hints_given[name]], start=1):
            print(f"Hint {number} of {len(hints)}. {hint}")

    def progress(self) -> None:
        """Print how each exercise stood when it was last checked."""
        width = max(map(len, self._status), default=0)
        for name, status in self._status.items():
            print(f"{name:{width}}  {status}")
        print(
            f"{Counter(self._status.values())['solved']} of {len(self._status)} exercises solved."
        )

    def grade(self, name: str, seed: int) -> None:
        """A course's hidden test. It raises unless the notebook's `name` has earned its marks.

        The package's version then stands in, so that one mistake does not cost later marks too.
        """
        if name not in self._exercises:
            raise ValueError(self._unknown(name))
        exercise, namespace = self._exercises[name], sys._getframe(1).f_globals
        try:
            if not callable(namespace.get(name)):
                raise NotYet(f"{name} is not defined. Look for an error in the cell above.")
            mark(exercise, namespace[name], seed)
        except BaseException as error:  # an answer may call exit(), or be interrupted
            namespace[name] = StandIn(exercise.solution, self._stand_ins_used)
            self._status[name] = "not started" if isinstance(error, NotMended) else "not yet right"
            if isinstance(error, NotImplementedError) and not error.args:
                self._status[name] = "not started"
                raise NotYet(f"{name}: not written.") from None
            raise

    @contextlib.contextmanager
    def claim(self, statement: str) -> Iterator[None]:
        """Wrap the assertions behind a statistical claim, and say whether it held."""
        try:
            yield
        except AssertionError as error:
            verdict = f"Did not hold: {statement}.\n{STATISTICAL}"
            if not self._handout:
                raise AssertionError(verdict) from error
            print(verdict)
        else:
            print(f"Holds: {statement}.")

    def _check(self, name: str, answer: Function, namespace: dict[str, Any]) -> None:
        exercise = self._exercises[name]
        if not callable(answer):
            raise TypeError(f"Pass the function itself, without calling it: check.{name}({name}).")
        self._status[name] = "not yet right"
        try:
            if isinstance(answer, StandIn):
                raise NotMended(name) if exercise.planted else NotImplementedError
            cases = exercise.judge(answer)
        except NotMended as verdict:
            self._not_started(name, str(verdict), namespace)
        except NotImplementedError as error:
            if error.args:  # a blank raises it bare, so this one comes from a library
                raise
            message = f"{name}: not written yet. When you are ready, fill it in above."
            self._not_started(name, message, namespace)
        else:
            self._status[name] = "solved"
            print(f"{name}: correct on all {cases} test cases.")

    def _not_started(self, name: str, message: str, namespace: dict[str, Any]) -> None:
        self._status[name] = "not started"
        if not self._handout:
            raise NotYet(message) from None
        namespace[name] = StandIn(self._exercises[name].solution, self._stand_ins_used)
        print(message, "Until then, later cells use the package's version.", sep="\n")
        print(f'For a hint, run check.hint("{name}").')

    def _after_cell(self, result: Any) -> None:
        error = getattr(result, "error_in_exec", None)
        if isinstance(error, NotImplementedError) and not error.args:
            print(STILL_BLANK)
        if self._stand_ins_used:
            print(f"(This cell used the package's {', '.join(sorted(self._stand_ins_used))}.)")
            self._stand_ins_used.clear()

    def _unknown(self, name: str) -> str:
        return f"This chapter has no exercise {name!r}. It has: {', '.join(self._status)}."
