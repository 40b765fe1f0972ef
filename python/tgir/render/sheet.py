"""Lays out pictures with their captions in a grid, as a contact sheet."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from font_source_sans_pro import SourceSansPro
from PIL import Image, ImageDraw, ImageFont

CARD_WIDTH, PICTURE_HEIGHT = 280, 224
GAP, LINE_HEIGHT, CAPTION_LINES, TITLE_HEIGHT = 16, 17, 3, 52
PAPER, MOUNT, INK, FAINT, ACCENT = "#1b1b1d", "#29292c", "#f0f0ec", "#b0b0ac", "#ffa733"


@dataclass(frozen=True)
class Card:
    """One picture on a contact sheet, with the lines of text under it."""

    picture: Image.Image | None
    """A thumbnail of at most CARD_WIDTH by PICTURE_HEIGHT pixels, or None for a placeholder."""
    badge: str
    """The first line of text, such as a rank and score, or "Query"."""
    name: str
    caption: str = ""
    highlighted: bool = False


def contact_sheet(cards: Sequence[Card], title: str) -> Image.Image:
    """Draw the cards in rows under a title, on a sheet that is roughly square."""
    columns = max(2, math.ceil(math.sqrt(1.3 * len(cards))))
    step_x, step_y = CARD_WIDTH + GAP, PICTURE_HEIGHT + (2 + CAPTION_LINES) * LINE_HEIGHT + GAP
    rows = math.ceil(len(cards) / columns)
    sheet = Image.new("RGB", (GAP + columns * step_x, TITLE_HEIGHT + rows * step_y), PAPER)
    draw = ImageDraw.Draw(sheet)
    write(draw, (GAP, GAP), title, font_of(21), INK, sheet.width - 2 * GAP)

    font = font_of(14)
    for at, card in enumerate(cards):
        x, y = GAP + at % columns * step_x, TITLE_HEIGHT + at // columns * step_y
        frame = (x, y, x + CARD_WIDTH - 1, y + PICTURE_HEIGHT - 1)
        draw.rectangle(frame, MOUNT)
        if card.picture is None:
            middle = (x + CARD_WIDTH / 2, y + PICTURE_HEIGHT / 2)
            draw.text(middle, "original not found", FAINT, font, anchor="mm")
        else:
            spare_x, spare_y = CARD_WIDTH - card.picture.width, PICTURE_HEIGHT - card.picture.height
            sheet.paste(card.picture, (x + spare_x // 2, y + spare_y // 2))
        if card.highlighted:
            draw.rectangle(frame, outline=ACCENT, width=3)
        y += PICTURE_HEIGHT + 4
        write(draw, (x, y), card.badge, font, ACCENT, CARD_WIDTH)
        write(draw, (x, y + LINE_HEIGHT), card.name, font, INK, CARD_WIDTH)
        write(draw, (x, y + 2 * LINE_HEIGHT), card.caption, font, FAINT, CARD_WIDTH, CAPTION_LINES)
    return sheet


def font_of(size: int) -> ImageFont.FreeTypeFont:
    """Load the sheets' typeface at a size in pixels. Pillow's own has no accented letters."""
    return ImageFont.truetype(SourceSansPro, size)


def write(
    draw: ImageDraw.ImageDraw,
    origin: tuple[int, int],
    text: str,
    font: ImageFont.FreeTypeFont,
    colour: str,
    width: int,
    lines: int = 1,
) -> None:
    """Draw `text` from the top left corner `origin`, wrapped to `width` pixels.

    Text that needs more than `lines` lines is cut short with an ellipsis.
    """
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
