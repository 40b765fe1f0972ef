"""Draws a query and its hits as a contact sheet."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path

from PIL import Image, ImageDraw

from tgir.errors import ImageError, InputError
from tgir.index import Hit, Index
from tgir.pictures.boxes import Box
from tgir.pictures.images import ImageSource, Picture, read_picture
from tgir.render.sheet import ACCENT, CARD_WIDTH, PICTURE_HEIGHT, Card, contact_sheet

MOST_HITS = 500


def results_sheet(
    index: Index,
    hits: Sequence[Hit],
    *,
    image: ImageSource | None = None,
    id: str | None = None,
    box: Box | None = None,
    text: str | None = None,
) -> Image.Image:
    """Draw a contact sheet that shows the query, followed by its hits.

    Give the query as it was given to `Index.search`. Each hit has its rank, score, id and caption,
    and an outline around the region that matched.

    Args:
        index: The index that was searched. An unreadable original gets a placeholder.
        hits: The hits to draw, at most 500.
        image: The query picture, if the search was by a picture.
        id: The query record's id, if the search was by a record.
        box: The region of the query that was searched for, which is outlined.
        text: The query's words, which go in the title.

    Returns:
        The sheet, as an RGB image.

    Raises:
        InputError: There are over 500 hits, or a record is no longer in the index.
    """
    if len(hits) > MOST_HITS:
        raise InputError(f"A contact sheet shows at most {MOST_HITS} hits. Ask for fewer.")
    cards = []
    if id is not None:
        shown = thumbnail(partial(index.picture, id), box)
        cards.append(Card(shown, "Query", id, index.get(id).caption, highlighted=True))
    elif image is not None:
        name = Path(image).name if isinstance(image, str | PathLike) else ""
        shown = thumbnail(partial(read_picture, image), box)
        cards.append(Card(shown, "Query", name, highlighted=True))
    title_parts = ["More like this picture"] if cards else []
    if text:
        title_parts.append(f"“{text}”")
    for rank, hit in enumerate(hits, 1):
        # Words have a nearest region in every picture. On a weak hit, that would pass for a find.
        is_doubtful = hit.match == "weak" and id is None and image is None
        shown = thumbnail(partial(index.picture, hit.id), None if is_doubtful else hit.box)
        badge = f"No. {rank} · score {hit.score:.3f} · {hit.match}"
        cards.append(Card(shown, badge, hit.id, hit.caption))
    return contact_sheet(cards, ": ".join(title_parts) or "Filtered records")


def thumbnail(
    read: Callable[..., Picture],
    box: Box | None,
    within: tuple[int, int] = (CARD_WIDTH, PICTURE_HEIGHT),
) -> Image.Image | None:
    """Decode a picture, scale it to fit `within`, and outline `box` on it.

    Args:
        read: Decodes the picture. It takes `enough`, as `read_picture` does.
        box: A region in the pixels of the full-size picture, or None for no outline.
        within: The greatest width and height of the result, in pixels.

    Returns:
        The thumbnail, or None if the picture cannot be read.
    """
    try:
        picture = read(enough=max(within))
    except ImageError:
        return None
    width, height = picture.size
    scale = min(within[0] / width, within[1] / height)
    small = picture.image.resize((math.ceil(width * scale), math.ceil(height * scale)))
    if box:
        ImageDraw.Draw(small).rectangle([edge * scale for edge in box], outline=ACCENT, width=2)
    return small
