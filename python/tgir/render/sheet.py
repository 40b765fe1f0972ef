"""A contact sheet."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from font_source_sans_pro import SourceSansPro
from PIL import Image, ImageDraw, ImageFont

TILE_WIDTH, PICTURE_HEIGHT = 280, 224
GAP, LINE_HEIGHT, CAPTION_LINES, TITLE_HEIGHT = 16, 17, 3, 52
PAPER, MOUNT, INK, FAINT, ACCENT = "#1b1b1d", "#29292c", "#f0f0ec", "#b0b0ac", "#ffa733"


@dataclass(frozen=True)
class Tile:
    picture: Image.Image | None
    """At most TILE_WIDTH by PICTURE_HEIGHT. None draws a placeholder."""
    badge: str
    """A rank and score, or "Query"."""
    name: str
    caption: str = ""
    highlighted: bool = False


def contact_sheet(tiles: Sequence[Tile], title: str) -> Image.Image:
    columns = max(2, math.ceil(math.sqrt(1.3 * len(tiles))))
    step_x, step_y = TILE_WIDTH + GAP, PICTURE_HEIGHT + (2 + CAPTION_LINES) * LINE_HEIGHT + GAP
    rows = math.ceil(len(tiles) / columns)
    sheet = Image.new("RGB", (GAP + columns * step_x, TITLE_HEIGHT + rows * step_y), PAPER)
    draw = ImageDraw.Draw(sheet)
    write(draw, (GAP, GAP), title, font_of(21), INK, sheet.width - 2 * GAP)

    font = font_of(14)
    for at, tile in enumerate(tiles):
        x, y = GAP + at % columns * step_x, TITLE_HEIGHT + at // columns * step_y
        frame = (x, y, x + TILE_WIDTH - 1, y + PICTURE_HEIGHT - 1)
        draw.rectangle(frame, MOUNT)
        if tile.picture is None:
            middle = (x + TILE_WIDTH / 2, y + PICTURE_HEIGHT / 2)
            draw.text(middle, "original not found", FAINT, font, anchor="mm")
        else:
            spare_x, spare_y = TILE_WIDTH - tile.picture.width, PICTURE_HEIGHT - tile.picture.height
            sheet.paste(tile.picture, (x + spare_x // 2, y + spare_y // 2))
        if tile.highlighted:
            draw.rectangle(frame, outline=ACCENT, width=3)
        y += PICTURE_HEIGHT + 4
        write(draw, (x, y), tile.badge, font, ACCENT, TILE_WIDTH)
        write(draw, (x, y + LINE_HEIGHT), tile.name, font, INK, TILE_WIDTH)
        write(draw, (x, y + 2 * LINE_HEIGHT), tile.caption, font, FAINT, TILE_WIDTH, CAPTION_LINES)
    return sheet


def font_of(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(SourceSansPro, size)  # Pillow's own font has no accented letters


def write(
    draw: ImageDraw.ImageDraw,
    origin: tuple[int, int],
    text: str,
    font: ImageFont.FreeTypeFont,
    colour: str,
    width: int,
    lines: int = 1,
) -> None:
    """Wrap `text` to `width` pixels, ending in an ellipsis if it needs more than `lines`."""
    rest = " ".join(text.split())
    for line in range(lines):
        fits = bisect_right(
            range(1, min(len(rest), width) + 1), width, key=lambda n: int(font.getlength(rest[:n]))
        )
        shown = rest[:fits]
        if fits < len(rest):
            shown = shown[:-2] + "…" if line == lines - 1 else shown.rpartition(" ")[0] or shown
        draw.text((origin[0], origin[1] + line * LINE_HEIGHT), shown, colour, font)
        rest = rest[len(shown) :].lstrip()
