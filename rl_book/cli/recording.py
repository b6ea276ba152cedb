"""`rl-book record`."""

from argparse import Namespace
from typing import Any

from rl_book.cli.flags import add_command


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "record", record)
    parser.add_argument("chapter", type=int, help="its number")
    parser.add_argument("--seeds", type=int, default=10, help="runs of each variant (default: 10)")
    parser.add_argument("--jobs", type=int, help="runs side by side (default: one a core)")
    parser.add_argument("--again", action="store_true", help="also those whose code is unchanged")


def record(options: Namespace) -> None:
    """Record the reference runs that a chapter lacks, or whose code has changed."""
    import nbformat

    from rl_book.authoring import recording
    from rl_book.exercises.handouts import book

    if options.seeds < recording.FEWEST_SEEDS:
        raise ValueError(
            f"A band needs --seeds {recording.FEWEST_SEEDS} or more. Got {options.seeds}."
        )
    chapters = {
        int(path.name[:2]): list(recording.variants(nbformat.read(path, as_version=4)))
        for path in book()
    }
    if not chapters.get(options.chapter):
        choices = [number for number, variants in chapters.items() if variants]
        raise ValueError(f"Chapter {options.chapter} has no reference runs. Choose from {choices}.")
    command = f"rl-book record {options.chapter} --seeds {options.seeds}"
    for variant in chapters[options.chapter]:
        is_due = options.again or not variant.is_recorded(options.seeds)
        if is_due:
            recording.record(variant, options.seeds, command, options.jobs)
        print(
            "recorded" if is_due else "kept    ",
            f"{variant.experiment}: {variant.label}",
            flush=True,
        )
