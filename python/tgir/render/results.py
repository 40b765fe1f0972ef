"""A search and its hits as a contact sheet."""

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
from tgir.render.sheet import ACCENT, PICTURE_HEIGHT, TILE_WIDTH, Tile, contact_sheet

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
    """The query, given as it was to `Index.search`, followed by its hits."""
    if len(hits) > MOST_HITS:
        raise InputError(f"A contact sheet shows at most {MOST_HITS} hits. Ask for fewer.")
    tiles = []
    if id is not None:
        shown = thumbnail(partial(index.picture, id), box)
        tiles.append(Tile(shown, "Query", id, index.get(id).caption, highlighted=True))
    elif image is not None:
        name = Path(image).name if isinstance(image, str | PathLike) else ""
        shown = thumbnail(partial(read_picture, image), box)
        tiles.append(Tile(shown, "Query", name, highlighted=True))
    asked = ["More like this picture"] if tiles else []
    asked += [f"“{text}”"] if text else []
    for rank, hit in enumerate(hits, 1):
        shown = thumbnail(partial(index.picture, hit.id), hit.box)
        tiles.append(Tile(shown, f"No. {rank} · score {hit.score:.3f}", hit.id, hit.caption))
    return contact_sheet(tiles, ": ".join(asked) or "Filtered records")


def thumbnail(
    read: Callable[..., Picture],
    box: Box | None,
    within: tuple[int, int] = (TILE_WIDTH, PICTURE_HEIGHT),
) -> Image.Image | None:
    """With `box` drawn on it. None if the picture cannot be read."""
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
