"""The book's look for figures, and the plot of one history. Imported only when something draws."""

import base64
import contextlib
import io
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import matplotlib as mpl
import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from rl_book.training.colours import BLUE, COLOURS, own_colour
from rl_book.training.settings import checked

if TYPE_CHECKING:
    from rl_book.training.history import Clock, History

STYLE: dict[Any, Any] = {
    "axes.prop_cycle": mpl.rcsetup.cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 11,
    "figure.constrained_layout.use": True,
    "figure.dpi": 100,
    "figure.figsize": (7.0, 3.2),
    "font.size": 10,
    "legend.frameon": False,
}
CLOCK_LABELS = {"steps": "env steps", "updates": "updates", "seconds": "seconds of training"}


class OnceFigure(Figure):
    """A notebook shows a plain figure twice when it is a cell's result. This one shows once."""

    def _ipython_display_(self) -> None:
        from IPython.display import display

        label = f"<Figure with {len(self.axes)} Axes>"
        display({"image/png": base64.b64encode(png(self)).decode(), "text/plain": label}, raw=True)


@contextlib.contextmanager
def styled() -> Iterator[None]:
    """Draw in the book's style, and leave the user's own as it was.

    `rc_context` would also undo the interactive mode that a notebook's first figure switches on,
    and the user's later figures would never be shown.
    """
    before = {key: mpl.rcParams[key] for key in STYLE}
    mpl.rcParams.update(STYLE)
    try:
        yield
    finally:
        mpl.rcParams.update(before)


def new_figure(width: float, height: float) -> Figure:
    return pyplot.figure(figsize=(width, height), FigureClass=OnceFigure)


def png(figure: Figure) -> bytes:
    """Draw a figure, and take it out of pyplot's hands so that it is not shown again."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    pyplot.close(figure)
    return buffer.getvalue()


def label_clock(axes: Axes, label: str) -> None:
    axes.set_xlabel(label)
    axes.xaxis.set_major_formatter(
        lambda x, _: EngFormatter(sep="")(x) if x >= 1000 else f"{x:g}",
    )


def trailing_mean(values: np.ndarray, window: int) -> np.ndarray:
    """The mean of each value and those before it, `window` at most."""
    sums = np.concatenate([[0.0], np.cumsum(values)])
    ends = np.arange(1, len(values) + 1)
    starts = np.maximum(ends - window, 0)
    return (sums[ends] - sums[starts]) / (ends - starts)


def plot_history(history: "History", names: Sequence[str], against: "Clock") -> Figure:
    from rl_book.training.history import Clock

    checked("against", against, Clock)
    if not names:
        raise ValueError("The history is empty. Call learn before you plot it.")
    series = {name: (getattr(history, against)(name), history[name]) for name in names}
    columns = 2 if len(series) == 4 else min(len(series), 3)
    rows = math.ceil(len(series) / columns)
    colour = own_colour(history._lineage) or BLUE
    with styled():
        figure = new_figure(max(3.0 * columns, 7.0), 2.5 * rows)
        for index, (name, (when, values)) in enumerate(series.items()):
            axes = figure.add_subplot(rows, columns, index + 1)
            if name.startswith(("episode_", "augmented_")):
                axes.plot(when, values, ".", color=colour, markersize=2, alpha=0.3)
                values = trailing_mean(values, max(10, len(values) // 100))
            axes.plot(when, values, color=colour, marker="." if len(values) <= 30 else None)
            axes.set_ylabel(name)
            axes.set_xlim(left=0)
            label_clock(axes, CLOCK_LABELS[against])
    return figure
