"""From a query's picture, box and words to what the ranking seeks."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate

from PIL import ImageOps

from tgir.arrays import Array, Ints
from tgir.describe.columns import Columns
from tgir.describe.pipeline import NetworkInputs
from tgir.errors import InputError
from tgir.index.boxes import rounded
from tgir.index.records import original
from tgir.index.results import Location
from tgir.index.state import OpenIndex
from tgir.io.images import Box, ImageSource, Picture, box_edges, inside, read_picture
from tgir.localise.heatmap import Heatmap
from tgir.search.gallery import Gallery
from tgir.search.sought import TURNS, Sought, Turn
from tgir.store import StoredRecord

# Words may crop a picture down to one of a heatmap's cells.
WORDS_ZOOM = 8


def described(gallery: Gallery, columns: Columns) -> Sought:
    def column(name: str) -> Array:
        return columns[name][: None if gallery.recipe.turns else 1]

    return Sought(gallery.learner.joined(column), column)


def stored(gallery: Gallery, position: Ints) -> Sought:
    column = partial(gallery.snapshot.read, positions=position)
    return Sought(gallery.learner.stored(position), column, is_stored=True)


def describe(
    index: OpenIndex, prepared: Sequence[tuple[list[NetworkInputs], str]]
) -> list[Columns]:
    """For each query's inputs and words, a row for each turn. They share the networks' batches."""
    if not prepared:
        return []
    inputs = [turn for turns, _ in prepared for turn in turns]
    words = [text for turns, text in prepared for _ in turns]
    columns = index.describer().pipeline.submit(inputs, words)()
    ends = list(accumulate(len(turns) for turns, _ in prepared))
    return [
        {name: column[start:end] for name, column in columns.items()}
        for start, end in zip([0, *ends], ends, strict=False)
    ]


def prepare(
    index: OpenIndex,
    source: StoredRecord | ImageSource,
    box: Box | None,
    text: str | None,
    with_turns: bool,
) -> tuple[list[NetworkInputs], str]:
    _, _, picture = _looked_at(index, source, box, text)
    # Weighting reaches only pooled parts. Cropping to the thing lets it decide them all.
    if text and (threshold := _focus_threshold(index)):
        picture = picture.crop(_heatmap(index, picture, text).region(threshold))
    # Words that found their thing have shown that the picture can be read as it is.
    turns = TURNS if with_turns and not text else TURNS[:1]
    return [index.describer().prepare(_turned(picture, turn)) for turn in turns], text or ""


def locate(
    index: OpenIndex, source: StoredRecord | ImageSource, box: Box | None, text: str
) -> Location:
    size, area, picture = _looked_at(index, source, box, text)
    heatmap = _heatmap(index, picture, text)
    x0, y0, x1, y1 = heatmap.region(_focus_threshold(index))
    width, height = picture.size
    focus = inside((x0 / width, y0 / height, x1 / width, y1 / height), area)
    return Location(size, rounded(area), heatmap, rounded(focus))


def _looked_at(
    index: OpenIndex, source: StoredRecord | ImageSource, box: Box | None, text: str | None
) -> tuple[tuple[int, int], Box, Picture]:
    """The scan's size, the part of it that counts, and that part's pixels."""
    describer = index.describer()
    if text and not describer.localiser:
        raise InputError(
            f"The preset {index.recipe.name!r} has no localiser, so words cannot point into a "
            "picture. Use a box, or build the index with the preset 'default'."
        )
    if text and describer.localiser:
        describer.localiser.require_known(text)
    enough = describer.largest_side * (WORDS_ZOOM if text else 1)
    scan = (
        original(source, enough, box)
        if isinstance(source, StoredRecord)
        else read_picture(source, enough=enough, box=box)
    )
    area = inside(describer.frame(scan), (0, 0, *scan.size)) if box is None else box_edges(box)
    return scan.size, area, scan.crop(area)


def _heatmap(index: OpenIndex, picture: Picture, text: str) -> Heatmap:
    localiser = index.describer().localiser
    assert localiser
    return replace(localiser.locate(picture.image, text), size=picture.size)


def _focus_threshold(index: OpenIndex) -> float:
    return (index.recipe.localiser and index.recipe.localiser.focus_threshold) or 0


def _turned(picture: Picture, turn: Turn) -> Picture:
    image = picture.image.rotate(90 * turn.quarters, expand=True)
    size = picture.size[::-1] if turn.quarters % 2 else picture.size
    return Picture(ImageOps.invert(image) if turn.inverted else image, size)
