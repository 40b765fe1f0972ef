"""Plots the scores of a parameter sweep, as lines over numeric settings or else as bars."""

from __future__ import annotations

import importlib.util
import logging
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SYMBOLS = {"beta": "β", "sigma": "σ", "alpha": "α"}
MOST_NAMED_LINES = 12

Labels = Mapping[str, str]

logger = logging.getLogger(__name__)


def can_plot(path: Path) -> bool:
    """Tell whether matplotlib is installed. If it is not, warn that the plot `path` is left out."""
    if importlib.util.find_spec("matplotlib"):
        return True
    logger.warning(
        "%s is left out, as it needs matplotlib. In tgir's checkout, run: pip install '.[plot]'",
        path,
    )
    return False


def sweep_plot(
    labels: Sequence[Labels], scores: Sequence[float], measure: str, title: str, path: Path
) -> None:
    """Plot a sweep's scores into a file, or only warn if matplotlib is not installed.

    Args:
        labels: The settings of each run, by name.
        scores: Each run's score, in percent.
        measure: The name of the score, for the axis.
        title: The heading of the figure.
        path: The image file to write.
    """
    if not can_plot(path):
        return
    import matplotlib
    from matplotlib.figure import Figure

    varied = [key for key in labels[0] if len({row[key] for row in labels}) > 1] or [*labels[0]]
    rows = [{key: row[key] for key in varied} for row in labels]
    numeric = [key for key in varied if len({_number(row[key]) for row in rows} - {None}) > 1]
    bars_size = 5 + 0.08 * max(len(_run_name(row)) for row in rows), 1.3 + 0.24 * len(rows)
    size = (6 * len(numeric), 4.5) if numeric else bars_size
    with matplotlib.rc_context({"text.parse_math": False}):  # A name may hold dollar signs.
        figure = Figure(size, layout="constrained")
        figure.suptitle(title)
        for at, key in enumerate(numeric, 1):
            _draw_lines(figure.add_subplot(1, len(numeric), at), key, rows, scores, measure)
        if not numeric:
            _draw_bars(figure.add_subplot(), rows, scores, measure)
        figure.savefig(path, dpi=100)


def _draw_lines(
    axes: Axes, key: str, rows: Sequence[Labels], scores: Sequence[float], measure: str
) -> None:
    """Plot the scores against the setting `key`, with a line for each choice of the others."""
    lines = defaultdict(list)
    for row, score in zip(rows, scores, strict=True):
        lines[_run_name({k: v for k, v in row.items() if k != key})].append(
            (_number(row[key]), score)
        )
    for at, (name, points) in enumerate(lines.items()):
        if on_axis := sorted((x, score) for x, score in points if x is not None):
            axes.plot(*zip(*on_axis, strict=True), marker="o", color=f"C{at}", label=name)
        # A run in which the setting is off has no place on the axis, so it is drawn as a level.
        for level in (score for x, score in points if x is None):
            axes.axhline(level, linestyle="--", color=f"C{at}", label=None if on_axis else name)
    axes.set(xlabel=SYMBOLS.get(key, key), ylabel=measure)
    axes.grid(alpha=0.3)
    if 1 < len(lines) <= MOST_NAMED_LINES:
        axes.legend(fontsize="small")


def _draw_bars(axes: Axes, rows: Sequence[Labels], scores: Sequence[float], measure: str) -> None:
    bars = axes.barh(range(len(rows)), scores, tick_label=[_run_name(row) for row in rows])
    axes.bar_label(bars, fmt="%.1f", padding=3)
    axes.set(xlabel=measure, xlim=(0, 107), ylim=(len(rows) - 0.4, -0.6))


def _run_name(row: Labels) -> str:
    """Name a run by its settings, as in "β 0.5, pooling gem"."""
    return ", ".join(f"{SYMBOLS.get(key, key)} {value}" for key, value in row.items() if value)


def _number(text: str) -> float | None:
    """Parse a finite number, or return None if the text is not one."""
    try:
        return number if math.isfinite(number := float(text)) else None
    except ValueError:
        return None
