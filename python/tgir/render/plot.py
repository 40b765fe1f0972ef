"""A sweep's scores: against each setting that is a number, or else as bars."""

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
    """Whether matplotlib is installed. If not, warns that `path` is left out."""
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
    """Draws the scores into `path`, if the extra `plot` is installed."""
    if not can_plot(path):
        return
    import matplotlib
    from matplotlib.figure import Figure

    varied = [key for key in labels[0] if len({row[key] for row in labels}) > 1] or [*labels[0]]
    rows = [{key: row[key] for key in varied} for row in labels]
    numeric = [key for key in varied if len({_number(row[key]) for row in rows} - {None}) > 1]
    bars_size = 5 + 0.08 * max(len(_named(row)) for row in rows), 1.3 + 0.24 * len(rows)
    size = (6 * len(numeric), 4.5) if numeric else bars_size
    with matplotlib.rc_context({"text.parse_math": False}):  # a name may hold dollar signs
        figure = Figure(size, layout="constrained")
        figure.suptitle(title)
        for at, key in enumerate(numeric, 1):
            _lines(figure.add_subplot(1, len(numeric), at), key, rows, scores, measure)
        if not numeric:
            _bars(figure.add_subplot(), rows, scores, measure)
        figure.savefig(path, dpi=100)


def _lines(
    axes: Axes, key: str, rows: Sequence[Labels], scores: Sequence[float], measure: str
) -> None:
    lines = defaultdict(list)
    for row, score in zip(rows, scores, strict=True):
        lines[_named({k: v for k, v in row.items() if k != key})].append((_number(row[key]), score))
    for at, (name, points) in enumerate(lines.items()):
        if on_axis := sorted((x, score) for x, score in points if x is not None):
            axes.plot(*zip(*on_axis, strict=True), marker="o", color=f"C{at}", label=name)
        for level in (score for x, score in points if x is None):  # the setting is off, or idle
            axes.axhline(level, linestyle="--", color=f"C{at}", label=None if on_axis else name)
    axes.set(xlabel=SYMBOLS.get(key, key), ylabel=measure)
    axes.grid(alpha=0.3)
    if 1 < len(lines) <= MOST_NAMED_LINES:
        axes.legend(fontsize="small")


def _bars(axes: Axes, rows: Sequence[Labels], scores: Sequence[float], measure: str) -> None:
    bars = axes.barh(range(len(rows)), scores, tick_label=[_named(row) for row in rows])
    axes.bar_label(bars, fmt="%.1f", padding=3)
    axes.set(xlabel=measure, xlim=(0, 107), ylim=(len(rows) - 0.4, -0.6))


def _named(row: Labels) -> str:
    return ", ".join(f"{SYMBOLS.get(key, key)} {value}" for key, value in row.items() if value)


def _number(text: str) -> float | None:
    try:
        return number if math.isfinite(number := float(text)) else None
    except ValueError:
        return None
