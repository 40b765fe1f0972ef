"""From a query's picture, box and words to what the ranking seeks."""

from dataclasses import dataclass

from PIL import ImageOps

from tgir.arrays import Ints
from tgir.describe.columns import CELLS, Columns
from tgir.errors import InputError
from tgir.index.records import original
from tgir.index.state import OpenIndex
from tgir.io.images import Box, ImageSource, Picture, read_picture
from tgir.search.gallery import Gallery
from tgir.search.sought import TURNS, Sought, Turn
from tgir.store import StoredRecord


@dataclass(frozen=True)
class Described:
    columns: Columns
    """A row for each turn."""
    size: tuple[int, int]

    def sought_in(self, gallery: Gallery) -> Sought:
        rows = slice(None if gallery.recipe.turns else 1)
        descriptors = gallery.learner.joined(lambda name: self.columns[name][rows])
        return Sought(descriptors, self.columns[CELLS][rows] if gallery.recipe.cells else None)


def stored(gallery: Gallery, position: Ints) -> Sought:
    cells = gallery.snapshot.read(CELLS, position) if gallery.recipe.cells else None
    return Sought(gallery.learner.stored(position), cells, is_stored=True)


def describe(
    index: OpenIndex,
    source: StoredRecord | ImageSource,
    box: Box | None,
    text: str | None,
    with_turns: bool,
) -> Described:
    describer = index.describer()
    localiser, settings = describer.localiser, index.recipe.localiser
    if text and not localiser:
        raise InputError(
            f"The preset {index.recipe.name!r} has no localiser, so words cannot point into a "
            "picture. Use a box, or build the index with the preset 'default'."
        )
    whole = box is None and text is None
    enough = describer.largest_side if whole else None  # a crop needs every pixel
    picture = (
        original(source, enough)
        if isinstance(source, StoredRecord)
        else read_picture(source, enough=enough)
    )
    picture = picture.within(describer.frame(picture)) if box is None else picture.crop(box)
    if text and localiser and settings:
        localiser.require_known(text)
        # Weighting reaches only pooled parts. Cropping to the thing lets it decide them all.
        if settings.focus_threshold:
            heatmap = localiser.locate(picture.image, text)
            picture = picture.crop(heatmap.region(settings.focus_threshold))
    # Words that found their thing have shown that the picture can be read as it is.
    turns = TURNS if with_turns and not text else TURNS[:1]
    inputs = [describer.prepare(_turned(picture, turn)) for turn in turns]
    return Described(describer.pipeline.submit(inputs, [text or ""] * len(turns))(), picture.size)


def _turned(picture: Picture, turn: Turn) -> Picture:
    image = picture.image.rotate(90 * turn.quarters, expand=True)
    size = picture.size[::-1] if turn.quarters % 2 else picture.size
    return Picture(ImageOps.invert(image) if turn.inverted else image, size)
