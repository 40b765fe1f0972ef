"""Draws an evaluation's queries and their first hits, with each hit marked as right or wrong."""

from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image, ImageDraw

from tgir.render.sheet import ACCENT, GAP, INK, MOUNT, PAPER, TITLE_HEIGHT, font_of, write

CELL, BORDER, SPACE, MARK = 120, 5, 6, 18
RIGHT, WRONG = "#2ecc40", "#e8302a"


@dataclass(frozen=True)
class GridRow:
    """One query of an evaluation, with its first hits."""

    query: Image.Image | None
    note: str
    """A few characters to write on the query, such as its average precision."""
    hits: Sequence[tuple[Image.Image | None, bool]]
    """Each hit's thumbnail, at most CELL pixels across, and whether the hit is relevant."""


def result_grid(rows: Sequence[GridRow], title: str) -> Image.Image:
    """Draw a row for each query, with a green border for a relevant hit and a red one otherwise."""
    outer = CELL + 2 * BORDER
    step, columns = outer + SPACE, 1 + max(4, *(len(row.hits) for row in rows))
    sheet = Image.new(
        "RGB", (3 * GAP + columns * step, TITLE_HEIGHT + len(rows) * step + GAP), PAPER
    )
    draw = ImageDraw.Draw(sheet)
    write(draw, (GAP, GAP), title, font_of(21), INK, sheet.width - 2 * GAP)

    def cell(x: int, y: int, picture: Image.Image | None, colour: str) -> None:
        draw.rectangle((x, y, x + outer - 1, y + outer - 1), MOUNT, colour, BORDER)
        if picture:
            sheet.paste(
                picture, (x + (outer - picture.width) // 2, y + (outer - picture.height) // 2)
            )
        if colour == WRONG:  # The cross is for readers who cannot tell red from green.
            draw.rectangle((x, y, x + MARK, y + MARK), WRONG)
            draw.text((x + MARK / 2, y + MARK / 2), "×", INK, font_of(21), anchor="mm")

    for at, row in enumerate(rows):
        y = TITLE_HEIGHT + at * step
        cell(GAP, y, row.query, MOUNT)
        corner = GAP + BORDER, y + BORDER
        draw.text(corner, row.note, ACCENT, font_of(14), stroke_width=2, stroke_fill=PAPER)
        for rank, (picture, is_right) in enumerate(row.hits, 1):
            cell(2 * GAP + rank * step, y, picture, RIGHT if is_right else WRONG)
    return sheet
