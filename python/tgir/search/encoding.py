"""Query encoding: from a query's picture, box and words to its features."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from PIL import ImageOps

from tgir.arrays import Array, Floats, Ints, Mask
from tgir.describe.columns import Columns
from tgir.describe.describer import Describer
from tgir.describe.pipeline import NetworkInputs
from tgir.errors import InputError
from tgir.io.boxes import Box, as_box, inside, rounded
from tgir.io.images import ImageSource, Picture, read_picture
from tgir.localise.heatmap import Heatmap
from tgir.recipe import Recipe
from tgir.search.gallery import Gallery
from tgir.search.query import Location, Lookup
from tgir.search.text import keyword_scores
from tgir.store import StoredRecord

# Words may crop a picture down to one place of a heatmap's grid.
WORDS_ZOOM = 8


class Augmentation(NamedTuple):
    """A way to show the query to the networks: turned anticlockwise, or as a negative."""

    quarters: int = 0
    inverted: bool = False

    def of(self, picture: Picture) -> Picture:
        """The picture, shown this way."""
        image = picture.image.rotate(90 * self.quarters, expand=True)
        size = picture.size[::-1] if self.quarters % 2 else picture.size
        return Picture(ImageOps.invert(image) if self.inverted else image, size)


# Test-time augmentation. The networks barely tell a picture from its mirror image.
AUGMENTATIONS = (Augmentation(), Augmentation(1), Augmentation(3), Augmentation(inverted=True))


@dataclass(frozen=True)
class PictureFeatures:
    """Its columns have a row for each of the first few of `AUGMENTATIONS`."""

    column: Callable[[str], Array]
    is_blank: bool
    is_stored: bool = False


@dataclass(frozen=True)
class QueryFeatures:
    """All that the stages know of one query."""

    k: int
    rerank: bool = True
    is_region: bool = False
    picture: PictureFeatures | None = None
    descriptors: Floats = field(default_factory=lambda: np.empty(0, np.float32))
    """The picture's, whitened: a row for each augmentation."""
    text: str | None = None
    embedding: Floats | None = None
    """The text's, if the recipe has an image-text model."""
    keyword_matches: Sequence[tuple[Ints, Floats]] = ()
    quoting: Mapping[int, str] = field(default_factory=dict)
    own: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """The position of the record that it names, if any."""
    passing: Ints | None = None
    """The keys that its filter passes."""
    visible: Mask | None = None
    """What a restricted view shows. Nothing else may sway a score."""

    @property
    def is_filtered(self) -> bool:
        """Whether it has a filter of its own."""
        return self.passing is not None

    def allowed(self, gallery: Gallery) -> Mask:
        """The pictures that may be its hits."""
        shown = gallery.snapshot.mask(self.passing) if self.is_filtered else self.visible
        allowed = np.ones(len(gallery), bool) if shown is None else shown.copy()
        allowed[self.own] = False
        return allowed

    def keyword_scores(self, gallery: Gallery) -> Floats:
        """From 0 to 1 for each position: how well its caption answers the words."""
        placed = [(gallery.snapshot.positions(keys), bm25) for keys, bm25 in self.keyword_matches]
        count = len(gallery) if self.visible is None else int(np.count_nonzero(self.visible))
        return keyword_scores(placed, len(gallery), count)


class QueryEncoder:
    """`describer` loads the networks, so it is called only for a query that needs one."""

    def __init__(self, recipe: Recipe, describer: Callable[[], Describer]) -> None:
        self._recipe, self._describer = recipe, describer
        self._focus_threshold = recipe.localiser.focus_threshold if recipe.localiser else 0

    def encode(self, gallery: Gallery, lookups: Sequence[Lookup]) -> list[QueryFeatures]:
        """The lookups come from one transaction. They share the networks' batches."""
        texts = [each.text for each in lookups if each.text]
        encoder = self._describer().text if texts and self._recipe.text else None
        embeddings = dict(zip(texts, encoder.encode(texts), strict=True)) if encoder else {}
        described = iter(self.describe([each for each in lookups if each.picture is not None]))
        visible = gallery.snapshot.mask(lookups[0].visible) if lookups else None

        def features(lookup: Lookup) -> QueryFeatures:
            query, own = lookup.query, gallery.snapshot.positions(lookup.own_keys)
            plain = QueryFeatures(
                k=int(query.k),
                rerank=query.rerank,
                is_region=query.is_region,
                text=lookup.text,
                embedding=embeddings.get(lookup.text or ""),
                keyword_matches=lookup.keyword_matches,
                quoting=lookup.quoting,
                own=own,
                passing=lookup.passing,
                visible=visible,
            )
            if lookup.picture is not None:
                picture = _for_recipe(next(described), gallery.recipe)
                joined = gallery.transform.joined(picture.column)
            elif lookup.record:
                column = partial(gallery.snapshot.read, positions=own)
                picture = PictureFeatures(column, lookup.record.blank, is_stored=True)
                joined = gallery.transform.stored(gallery.snapshot, own)
            else:
                return plain
            return replace(plain, picture=picture, descriptors=gallery.transform.apply(joined))

        return list(map(features, lookups))

    def describe(self, lookups: Sequence[Lookup]) -> list[PictureFeatures]:
        """Runs the networks on each one's picture."""
        prepared = [(self._prepared(each), each.text or "") for each in lookups]
        inputs = [one for several, _ in prepared for one in several]
        words = [text for several, text in prepared for _ in several]
        columns = self._describer().pipeline.submit(inputs, words)() if inputs else {}
        ends = list(accumulate(len(several) for several, _ in prepared))
        return [
            PictureFeatures(partial(_rows, columns, slice(start, end)), inputs[start].is_blank)
            for start, end in zip([0, *ends], ends, strict=False)
        ]

    def locate(self, source: StoredRecord | ImageSource, box: Box | None, text: str) -> Location:
        """What a search with these arguments looks at."""
        size, area, picture = self._looked_at(source, box, text)
        heatmap, (width, height) = self._heatmap(picture, text), picture.size
        x0, y0, x1, y1 = heatmap.region(self._focus_threshold)
        focus = inside((x0 / width, y0 / height, x1 / width, y1 / height), area)
        return Location(size, rounded(area), heatmap, rounded(focus))

    def _prepared(self, lookup: Lookup) -> list[NetworkInputs]:
        assert lookup.picture is not None
        _, _, picture = self._looked_at(lookup.picture, lookup.query.box, text := lookup.text)
        # Weighting reaches only pooled parts. Cropping to the thing lets it decide them all.
        if text and self._focus_threshold:
            picture = picture.crop(self._heatmap(picture, text).region(self._focus_threshold))
        # Words that found their thing have shown that the picture can be read as it is.
        ways = AUGMENTATIONS if self._recipe.turns and not text else AUGMENTATIONS[:1]
        return [self._describer().prepare(way.of(picture)) for way in ways]

    def _looked_at(
        self, source: StoredRecord | ImageSource, box: Box | None, text: str | None
    ) -> tuple[tuple[int, int], Box, Picture]:
        """The scan's size, the part of it that counts, and that part's pixels."""
        describer = self._describer()
        if text and not describer.localiser:
            raise InputError(
                f"The preset {self._recipe.name!r} has no localiser, so words cannot point into a "
                "picture. Use a box, or build the index with the preset 'default'."
            )
        if text and describer.localiser:
            describer.localiser.require_known(text)
        image, page = (
            (source.original(), source.source.page)
            if isinstance(source, StoredRecord)
            else (source, 0)
        )
        enough = describer.largest_side * (WORDS_ZOOM if text else 1)
        scan = read_picture(image, page=page, enough=enough, box=box)
        area = inside(describer.frame(scan), (0, 0, *scan.size)) if box is None else as_box(box)
        return scan.size, area, scan.crop(area)

    def _heatmap(self, picture: Picture, text: str) -> Heatmap:
        localiser = self._describer().localiser
        assert localiser
        return replace(localiser.locate(picture.image, text), size=picture.size)


class RememberingEncoder(QueryEncoder):
    """For ranking the same lookups many times: each goes through the networks only once."""

    def __init__(self, recipe: Recipe, describer: Callable[[], Describer]) -> None:
        super().__init__(recipe, describer)
        self._known: dict[Lookup, PictureFeatures] = {}

    def describe(self, lookups: Sequence[Lookup]) -> list[PictureFeatures]:
        new = [each for each in lookups if each not in self._known]
        self._known.update(zip(new, super().describe(new), strict=True))
        return [self._known[each] for each in lookups]


def _rows(columns: Columns, rows: slice, name: str) -> Array:
    return columns[name][rows]


def _for_recipe(picture: PictureFeatures, recipe: Recipe) -> PictureFeatures:
    """In a sweep, it may have been described with augmentations that this recipe does not use."""
    return picture if recipe.turns else replace(picture, column=lambda n: picture.column(n)[:1])
