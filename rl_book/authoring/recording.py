"""Recording a chapter's reference runs, from the code in its notebook."""

import ast
import hashlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from nbformat import NotebookNode

from rl_book.authoring.code import Definitions, in_chapter, needed, with_parts
from rl_book.authoring.reading import changes, free
from rl_book.lab import records
from rl_book.lab.parallel import run_seeds

FIRST_SEED = 500_000  # far from those of any reader's live runs
FEWEST_SEEDS = 10


class Variant(NamedTuple):
    """One entry of a `lab.Experiment`, with all the code that it needs and no more."""

    experiment: str
    label: str
    expression: ast.expr
    code: Definitions

    @property
    def fingerprint(self) -> str:
        statements = [statement for _, _, statement in with_parts(self.code)]
        texts = sorted(set(map(ast.unparse, [self.expression, *statements])))
        return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:16]

    def is_recorded(self, seeds: int = FEWEST_SEEDS) -> bool:
        entry = records.read(self.experiment).get(self.label, {})
        return entry.get("code") == self.fingerprint and len(entry["runs"]) >= seeds

    def function(self) -> Callable[..., Any]:
        names: dict[str, Any] = {"__name__": "__main__"}  # as in a kernel, so workers get copies
        exec("\n".join(map(ast.unparse, self.code.values())), names)
        return eval(ast.unparse(self.expression), names)


def variants(notebook: NotebookNode) -> Iterator[Variant]:
    """Those of each `name = lab.Experiment("...", {...})` in a notebook."""
    known, changed = in_chapter(notebook), changes(notebook.cells)
    for statement in known.values():
        call = getattr(statement, "value", None)
        if not (isinstance(call, ast.Call) and ast.unparse(call.func) == "lab.Experiment"):
            continue
        match call.args:
            case [ast.Constant(str(name)), ast.Dict(keys, values)] if None not in keys:
                for key, value in zip(keys, values, strict=True):
                    code = needed(free(ast.Expr(value)), known)
                    if "SEED" in code:
                        raise ValueError(f"{name} reads SEED. Use only the `seed` that is passed.")
                    _require_unchanged(name, code, changed)
                    yield Variant(name, ast.literal_eval(key or value), value, code)
            case _:
                raise ValueError(
                    f"Cannot read {ast.unparse(call)}. Write out an Experiment's name and its "
                    "dict of variants in the call."
                )


def _require_unchanged(experiment: str, code: Definitions, changed: dict[str, ast.stmt]) -> None:
    for name in filter(changed.__contains__, code):
        if not isinstance(code[name], ast.Import):  # np.append changes nothing
            line = ast.unparse(changed[name]).partition("\n")[0]
            raise ValueError(
                f"{experiment} needs {name}, which `{line}` changes, and a recording runs only "
                f"definitions. Give {name} its whole value in one assignment, and any other value "
                "another name."
            )


def record(variant: Variant, seeds: int, command: str, jobs: int | None = None) -> None:
    """Run a variant on the reference seeds, and put the results in its experiment's file."""
    chosen = range(FIRST_SEED, FIRST_SEED + seeds)
    runs = run_seeds({variant.label: variant.function()}, chosen, jobs=jobs, progress=False)
    details = {"command": command, "code": variant.fingerprint}
    records.write(variant.experiment, variant.label, chosen, runs[variant.label], **details)
