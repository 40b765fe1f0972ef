"""Writes a sweep's results as files: a table, a plot, and a grid of hits for each recipe."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from pathlib import Path

from PIL import Image

from tgir.errors import InputError
from tgir.evaluate.datasets import RetrievalSet
from tgir.evaluate.retrieval import RetrievalResult
from tgir.pictures.boxes import Box
from tgir.pictures.images import read_picture
from tgir.render.grid import CELL, GridRow, result_grid
from tgir.render.plot import sweep_plot
from tgir.render.results import thumbnail
from tgir.text.tables import write_table

GRID_QUERIES = 8

Labels = Mapping[str, str]


def require_vacant(folder: Path) -> None:
    """Refuse a folder for results that already holds something.

    Args:
        folder: Where the results are to go.

    Raises:
        InputError: It is a file, or a folder that is not empty.
    """
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists. Name a new or empty folder for the results.")


def write_report(
    folder: Path, labels: Sequence[Labels], scores: Sequence[Mapping[str, float]], title: str
) -> None:
    """Write a sweep's scores as table.csv, and plot its mAP or pointing score as plot.png.

    Without the extra `plot`, the plot is left out with a warning.

    Args:
        folder: The folder to write into.
        labels: Each recipe's `Variant.labels`.
        scores: Each recipe's scores by name, in the same order.
        title: The plot's title.
    """
    rows = (
        [number, *names.values(), *(round(value, 2) for value in values.values())]
        for number, (names, values) in enumerate(zip(labels, scores, strict=True), 1)
    )
    write_table(folder / "table.csv", [["number", *labels[0], *scores[0]], *rows])
    measure = "mAP" if "mAP" in scores[0] else "pointing"
    sweep_plot(labels, [row[measure] for row in scores], measure, title, folder / "plot.png")


def write_grids(
    folder: Path, labels: Sequence[Labels], outcomes: Sequence[RetrievalResult], data: RetrievalSet
) -> None:
    """Draw each recipe's first hits for up to eight queries, as grids/001.jpg and so on.

    Every grid shows the same queries, which are spread evenly over the set.

    Args:
        folder: The folder to write into.
        labels: Each recipe's `Variant.labels`, for its grid's title.
        outcomes: Each recipe's result, in the same order.
        data: The benchmark that was scored.
    """
    records, count = {record.id: record for record in data.collection}, len(data.queries)
    shown = sorted({at * count // GRID_QUERIES for at in range(GRID_QUERIES)})

    @cache
    def small(record_id: str, box: Box | None = None) -> Image.Image | None:
        record = records[record_id]
        read = partial(read_picture, record.image, page=record.page)
        return thumbnail(read, box, (CELL, CELL))

    (folder / "grids").mkdir(parents=True, exist_ok=True)
    for number, (names, outcome) in enumerate(zip(labels, outcomes, strict=True), 1):
        rows = []
        for at in shown:
            query, label = data.queries[at], f"AP {100 * outcome.precisions[at]:.0f}"
            hits = [(small(hit), hit in query.relevant) for hit in outcome.first_hits[at]]
            rows.append(GridRow(small(query.id, query.box), label, hits))
        named = ", ".join(f"{key} {value}" for key, value in names.items() if value)
        grid = result_grid(rows, f"{named}: mAP {outcome.scores['mAP']:.1f}")
        grid.save(folder / "grids" / f"{number:03}.jpg", quality=85, subsampling=0)
