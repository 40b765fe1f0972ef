"""Query encoding: from a query's picture, box and words to its features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from tgir.arrays import Array, Floats, Ints, Mask
from tgir.describe.columns import Columns
from tgir.describe.describer import Describer
from tgir.errors import InputError
from tgir.localise.heatmap import Heatmap
from tgir.pictures.boxes import Box, as_box, inside, rounded
from tgir.pictures.images import ImageSource, Picture, read_part, read_picture
from tgir.recipe import Recipe
from tgir.search.gallery import Gallery
from tgir.search.orientation import AS_GIVEN, Augmentation, worth_trying
from tgir.search.query import Location, Lookup, Reading
from tgir.search.text import Keywords, KeywordScores, keyword_scores
from tgir.store import StoredRecord
from tgir.store.inverted import InvertedIndex
from tgir.store.rows import LETTERING

# Words may crop a picture down to one place of a heatmap's grid.
WORDS_ZOOM = 8


@dataclass(frozen=True)
class PictureFeatures:
    """Its columns have a row for each of the `ways` in which the networks have seen it."""

    column: Callable[[str], Array]
    is_blank: bool
    ways: Sequence[Augmentation] = (AS_GIVEN,)
    seen: "Seen | None" = None
    """None for a stored picture."""

    @property
    def is_stored(self) -> bool:
        """Whether no network saw it for this query."""
        return self.seen is None


@dataclass(frozen=True, eq=False)
class Seen:
    """What the networks look at for one query, and the columns that they have made of it."""

    picture: Picture
    words: str
    columns: dict[Augmentation, Columns] = field(default_factory=dict)
    is_blank: dict[Augmentation, bool] = field(default_factory=dict)

    def features(self, ways: Sequence[Augmentation]) -> PictureFeatures:
        """In ways that have been described."""

        def column(name: str) -> Array:
            return np.stack([self.columns[way][name] for way in ways])

        return PictureFeatures(column, self.is_blank[AS_GIVEN], ways, self)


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
    contrast: Floats | None = None
    """That, less the mean embedding of common things."""
    catalogue: Reading | None = None
    """Opens a short transaction. None if the query leaves the catalogue out."""
    is_captioned: bool = False
    """It is a whole record, whose caption may guide."""
    inverted: InvertedIndex | None = None
    words: Keywords | None = None
    """The text, looked up in the records, if it is a query by words alone."""
    keywords: KeywordScores | None = None
    """What that found."""
    own: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """The position of the record that it names, if any."""
    passing: Mask | None = None
    """The pictures that its filter passes."""
    visible: Mask | None = None
    """What a restricted view shows. Nothing else may sway a score."""

    @property
    def is_filtered(self) -> bool:
        """Whether it has a filter of its own."""
        return self.passing is not None

    def allowed(self, gallery: Gallery) -> Mask:
        """The pictures that may be its hits."""
        shown = self.passing if self.is_filtered else self.visible
        allowed = np.ones(len(gallery), bool) if shown is None else shown.copy()
        allowed[self.own] = False
        return allowed

    def visible_count(self, gallery: Gallery) -> int:
        """How many pictures its reader may see."""
        return len(gallery) if self.visible is None else int(np.count_nonzero(self.visible))


class QueryEncoder:
    """`describer` loads the networks, so it is called only for a query that needs one."""

    def __init__(self, recipe: Recipe, describer: Callable[[], Describer]) -> None:
        self._recipe, self._describer = recipe, describer
        self._focus_threshold = recipe.localiser.focus_threshold if recipe.localiser else 0

    def encode(self, gallery: Gallery, lookups: Sequence[Lookup]) -> list[QueryFeatures]:
        """The lookups come from one transaction. They share the networks' batches."""
        texts = [each.text for each in lookups if each.text and each.query.using != "catalogue"]
        encoder = self._describer().text if texts and self._recipe.text else None
        embeddings = dict(zip(texts, encoder.encode(texts), strict=True)) if encoder else {}
        seen = [self.seen(each) for each in lookups if each.picture is not None]
        self.describe([(each, AS_GIVEN) for each in seen])
        plain_pictures = (each.features([AS_GIVEN]) for each in seen)
        snapshot = gallery.snapshot

        def features(lookup: Lookup) -> QueryFeatures:
            query, own = lookup.query, gallery.snapshot.positions(lookup.own_keys)
            embedding = None if query.using == "catalogue" else embeddings.get(lookup.text or "")
            words = scores = None
            if lookup.text and not query.has_picture:  # lettering is part of a picture
                only = LETTERING if query.using == "picture" else None
                words = Keywords(lookup.inverted, lookup.text, query.correct, only)
                scores = keyword_scores(words, snapshot, lookup.named_key, embedding is not None)
            plain = QueryFeatures(
                k=query.end,
                rerank=query.rerank,
                is_region=query.is_region,
                text=lookup.text,
                embedding=embedding,
                contrast=embedding - encoder.common if encoder and embedding is not None else None,
                catalogue=None if query.using == "picture" else lookup.reading,
                is_captioned=lookup.is_captioned,
                inverted=lookup.inverted,
                words=words,
                keywords=scores,
                own=own,
                passing=None if lookup.passing is None else snapshot.by_position(lookup.passing),
                visible=None if lookup.visible is None else snapshot.by_position(lookup.visible),
            )
            if lookup.picture is not None:
                picture = next(plain_pictures)
                joined = gallery.transform.joined(picture.column)
            elif lookup.record and query.using != "catalogue":
                column = partial(gallery.snapshot.read, positions=own)
                picture = PictureFeatures(column, lookup.record.blank)
                joined = gallery.transform.stored(gallery.snapshot, own)
            else:
                return plain
            return replace(plain, picture=picture, descriptors=gallery.transform.apply(joined))

        queries = list(map(features, lookups))
        return self.augmented(gallery, queries, [np.empty(0, np.int64)] * len(queries))

    def augmented(
        self, gallery: Gallery, queries: Sequence[QueryFeatures], leaders: Sequence[Ints]
    ) -> list[QueryFeatures]:
        """Each query, described in any further ways that it or its `leaders` call for."""
        wanted: dict[int, tuple[Seen, list[Augmentation]]] = {}
        for at, (query, best) in enumerate(zip(queries, leaders, strict=True)):
            # Words that found their thing have shown that the picture can be read as it is.
            if (
                (picture := query.picture)
                and picture.seen
                and gallery.recipe.turns
                and not query.text
            ):
                theirs = partial(gallery.snapshot.read, positions=best) if len(best) else None
                ways = worth_trying(gallery.recipe, picture.column, theirs)
                if more := [way for way in ways if way not in picture.ways]:
                    wanted[at] = picture.seen, [*picture.ways, *more]
        self.describe([(seen, way) for seen, ways in wanted.values() for way in ways])
        revised = list(queries)
        for at, (seen, ways) in wanted.items():
            picture, transform = seen.features(ways), gallery.transform
            descriptors = transform.apply(transform.joined(picture.column))
            revised[at] = replace(queries[at], picture=picture, descriptors=descriptors)
        return revised

    def describe(self, wanted: Sequence[tuple[Seen, Augmentation]]) -> None:
        """Runs the networks, in one batch, on those that they have not seen in that way."""
        if wanted := [(seen, way) for seen, way in wanted if way not in seen.columns]:
            describer = self._describer()
            inputs = [describer.prepare(way.of(seen.picture)) for seen, way in wanted]
            columns = describer.pipeline.submit(inputs, [seen.words for seen, _ in wanted])()
            for row, (seen, way) in enumerate(wanted):
                seen.columns[way] = {name: column[row] for name, column in columns.items()}
                seen.is_blank[way] = inputs[row].is_blank

    def locate(self, source: StoredRecord | ImageSource, box: Box | None, text: str) -> Location:
        """What a search with these arguments looks at."""
        size, area, picture = self._looked_at(source, box, text)
        heatmap, (width, height) = self._heatmap(picture, text), picture.size
        x0, y0, x1, y1 = heatmap.region(self._focus_threshold)
        focus = inside((x0 / width, y0 / height, x1 / width, y1 / height), area)
        return Location(size, rounded(area), heatmap, rounded(focus))

    def seen(self, lookup: Lookup) -> Seen:
        """Its picture, decoded and cut."""
        assert lookup.picture is not None
        _, _, picture = self._looked_at(lookup.picture, lookup.query.box, text := lookup.text)
        # Weighting reaches only pooled parts. Cropping to the thing lets it decide them all.
        if text and self._focus_threshold:
            picture = picture.crop(self._heatmap(picture, text).region(self._focus_threshold))
        # A batch of queries holds these, and a master's box may be very large.
        factor = min(picture.decoded.size) // (4 * self._describer().largest_side)
        small = picture.decoded.reduce(factor) if factor > 1 else picture.decoded
        return Seen(Picture(small, picture.size), text or "")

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
        if box is not None:
            size, part = read_part(image, box, page=page, enough=enough)
            return size, as_box(box), part
        scan = read_picture(image, page=page, enough=enough)
        stated = source.stated_frame if isinstance(source, StoredRecord) else None
        area = inside(describer.frame(scan, stated), (0, 0, *scan.size))
        return scan.size, area, scan.crop(area)

    def _heatmap(self, picture: Picture, text: str) -> Heatmap:
        localiser = self._describer().localiser
        assert localiser
        return replace(localiser.locate(picture.decoded, text), size=picture.size)


class RememberingEncoder(QueryEncoder):
    """For ranking the same lookups many times: each goes through the networks only once."""

    def __init__(self, recipe: Recipe, describer: Callable[[], Describer]) -> None:
        super().__init__(recipe, describer)
        self._known: dict[Lookup, Seen] = {}

    def seen(self, lookup: Lookup) -> Seen:
        if lookup not in self._known:
            self._known[lookup] = super().seen(lookup)
        return self._known[lookup]
