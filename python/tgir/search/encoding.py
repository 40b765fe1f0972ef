"""The first stage of a search: from a query's picture, box and words to its features.

A whole record's features are read from the store. Any other picture goes through the same
networks as a picture that is indexed, and words go through the image-text model's text encoder.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

import numpy as np

from tgir.arrays import Array, Floats, Ints, Mask, evenly_spread
from tgir.describe.columns import Columns
from tgir.describe.describer import Describer
from tgir.describe.orientation import upright_probe
from tgir.errors import InputError
from tgir.localise.heatmap import Heatmap
from tgir.localise.text import TextEncoder
from tgir.pictures.boxes import Box, as_box, inside, rounded
from tgir.pictures.images import ImageSource, Picture, read_part, read_picture
from tgir.pictures.prints import enlarged_for
from tgir.recipe import Recipe
from tgir.search import parameters
from tgir.search.gallery import Gallery
from tgir.search.orientation import AS_GIVEN, TURNS, Augmentation, worth_trying
from tgir.search.request import Lookup, Query
from tgir.search.results import Location
from tgir.store import StoredRecord


@dataclass(frozen=True, eq=False)
class QueryPicture:
    """The pixels of one query, with the columns of each augmentation that has been described."""

    picture: Picture
    words: str
    is_found: bool = True
    """False if the words point at a thing that the picture does not seem to show."""
    known_turn: int = 0
    """The quarter turns that set it upright, if it is part of a record that was stored turned."""
    prints: Sequence["QueryPicture"] = ()
    """Each print, if this is a whole scan with several."""
    box: Box | None = None
    """Where it lies on such a scan in pixels, if it is one of those prints."""
    columns: dict[Augmentation, Columns] = field(default_factory=dict)
    is_blank: dict[Augmentation, bool] = field(default_factory=dict)

    def features(self, augmentations: Sequence[Augmentation]) -> "PictureFeatures":
        """Return the features of these augmentations, which must have been described."""

        def column(name: str) -> Array:
            return np.stack([self.columns[each][name] for each in augmentations])

        return PictureFeatures(column, self.is_blank[AS_GIVEN], augmentations, self)


@dataclass(frozen=True)
class PictureFeatures:
    """The columns of a query's picture, whether stored or newly described."""

    column: Callable[[str], Array]
    """A function from a column's name to its rows, one for each augmentation."""
    is_blank: bool
    augmentations: Sequence[Augmentation] = (AS_GIVEN,)
    source: QueryPicture | None = None

    @property
    def is_stored(self) -> bool:
        """Whether these are a record's stored columns, so that no network ran for them."""
        return self.source is None

    @property
    def quarter_turns(self) -> list[int]:
        """How far each augmentation is turned anticlockwise."""
        return [each.quarters for each in self.augmentations]


@dataclass(frozen=True)
class QueryFeatures:
    """One encoded picture or text of a query. Its masks are by position in the gallery."""

    lookup: Lookup
    own: Ints
    """The positions of the query's own record, if it has one. The first is that of this picture."""
    passing: Mask | None
    """Which pictures pass its filter, or None if it has none."""
    visible: Mask | None
    """Which pictures a restricted view shows, or None outside one. No other may sway a score."""
    embedding: Floats | None
    """The text's embedding, if an image-text model was asked for it."""
    contrast: Floats | None
    """That embedding, less the mean embedding of common things."""
    picture: PictureFeatures | None = None
    descriptors: Floats = field(default_factory=lambda: np.empty(0, np.float32))
    """The picture's whitened global descriptors, with a row for each augmentation."""
    text_encoder: TextEncoder | None = None
    """The encoder that made `embedding`, for the stages that embed parts of the text."""
    prints: Sequence["QueryFeatures"] = ()
    """The features of each print, if the picture is a whole scan with several."""

    @property
    def asked(self) -> Query:
        """The arguments that were given for this picture or text."""
        return self.lookup.query

    @property
    def is_words_alone(self) -> bool:
        """Whether this is a text that does not point into a picture."""
        return self.lookup.text is not None and self.picture is None

    def is_own(self, positions: Ints) -> Mask:
        """Tell which of these positions belong to the query's own record."""
        return np.asarray((positions[:, None] == self.own).any(1))

    def allowed(self, gallery: Gallery) -> Mask:
        """Return a new mask of the pictures that may be this query's hits."""
        shown = self.visible if self.passing is None else self.passing
        allowed = np.ones(len(gallery), bool) if shown is None else shown.copy()
        allowed[self.own] = False
        return allowed

    def visible_count(self, gallery: Gallery) -> int:
        """Count the pictures that the query's reader may see, whatever its filter."""
        return len(gallery) if self.visible is None else int(np.count_nonzero(self.visible))

    def visible_sample(self, gallery: Gallery, most: int) -> Ints:
        """Return the positions of at `most` so many of those pictures, evenly spread."""
        count = self.visible_count(gallery)
        sample = evenly_spread(count, most)
        return sample if self.visible is None else np.flatnonzero(self.visible)[sample]


class QueryEncoder:
    """The encoder of one recipe's queries.

    `describer` loads the networks, so it is called only for a query that needs one.
    """

    def __init__(self, recipe: Recipe, describer: Callable[[], Describer]) -> None:
        self._recipe, self._describer = recipe, describer
        self._probe = upright_probe(recipe)
        self._focus_threshold = recipe.localiser.focus_threshold if recipe.localiser else 0

    def encode(self, gallery: Gallery, lookups: Sequence[Lookup]) -> list[QueryFeatures]:
        """Encode the lookups of one transaction, which share the networks' batches."""
        texts = [each.text for each in lookups if each.text and each.query.using != "catalogue"]
        encoder = self._describer().text if texts and self._recipe.text else None
        embeddings = dict(zip(texts, encoder.encode(texts), strict=True)) if encoder else {}
        pictures = {each: self.read(each) for each in lookups if each.picture is not None}
        upright = self._upright_turns(
            [p for each in pictures.values() for p in (each, *each.prints)]
        )
        snapshot = gallery.snapshot

        def described(plain: QueryFeatures, source: QueryPicture) -> QueryFeatures:
            # A small part of a picture can mislead the probe, so it is also tried as it lies.
            fallback = [AS_GIVEN] if gallery.recipe.turns and upright[source].quarters else []
            picture = source.features([upright[source], *fallback])
            descriptors = gallery.transform.apply(gallery.transform.joined(picture.column))
            return replace(plain, picture=picture, descriptors=descriptors)

        def stored(plain: QueryFeatures, number: int, is_blank: bool) -> QueryFeatures:
            own = np.roll(plain.own, -number)
            picture = PictureFeatures(partial(snapshot.read, positions=own[:1]), is_blank)
            return replace(
                plain, own=own, picture=picture, descriptors=gallery.descriptors(own[:1])
            )

        def features(lookup: Lookup) -> list[QueryFeatures]:
            """Return the features of a lookup's whole picture or text, and then of any prints."""
            own = snapshot.every_position(lookup.own_keys)
            uses_pictures = lookup.query.using != "catalogue"
            embedding = embeddings.get(lookup.text or "") if uses_pictures else None
            plain = QueryFeatures(
                lookup=lookup,
                own=own,
                passing=None if lookup.passing is None else snapshot.by_position(lookup.passing),
                visible=None if lookup.visible is None else snapshot.by_position(lookup.visible),
                embedding=embedding,
                contrast=embedding - encoder.common if encoder and embedding is not None else None,
                text_encoder=encoder,
            )
            if source := pictures.get(lookup):
                return [described(plain, each) for each in (source, *source.prints)]
            if lookup.record and uses_pictures:
                return [stored(plain, number, lookup.record.blank) for number in range(len(own))]
            return [plain]

        grouped = list(map(features, lookups))
        every = [each for group in grouped for each in group]
        augmented = iter(self.augment(gallery, every, [np.empty(0, np.int64)] * len(every)))
        return [
            replace(next(augmented), prints=list(islice(augmented, len(group) - 1)))
            for group in grouped
        ]

    def _upright_turns(self, pictures: Sequence[QueryPicture]) -> dict[QueryPicture, Augmentation]:
        """Describe the pictures, and find the turn in which the index would store each."""
        turns = {picture: TURNS[picture.known_turn] for picture in pictures}
        self.describe([(p, each) for p in pictures for each in dict.fromkeys([AS_GIVEN, turns[p]])])
        if probe := self._probe:
            unknown = [p for p in pictures if not (p.known_turn or p.is_blank[AS_GIVEN])]
            suspects = [p for p in unknown if probe.rate(p.features([AS_GIVEN]).column).look_turned]
            self.describe([(picture, turn) for picture in suspects for turn in TURNS])
            for picture in suspects:
                turns[picture] = TURNS[probe.rate(picture.features(TURNS).column).upright_turn()]
        return turns

    def augment(
        self, gallery: Gallery, queries: Sequence[QueryFeatures], neighbours: Sequence[Ints]
    ) -> list[QueryFeatures]:
        """Describe the queries in any further augmentations that are worth trying.

        `neighbours` holds the positions of each query's nearest pictures, as far as they are known.
        A query that needs no more augmentations is returned as the same object.
        """
        wanted: dict[int, tuple[QueryPicture, list[Augmentation]]] = {}
        for at, (query, nearest) in enumerate(zip(queries, neighbours, strict=True)):
            picture = query.picture
            # Words that found their thing have shown that the picture can be read as it is.
            if gallery.recipe.turns and picture and picture.source and not query.lookup.text:
                theirs = partial(gallery.snapshot.read, positions=nearest) if len(nearest) else None
                first = picture.augmentations[0]
                useful = worth_trying(gallery.recipe, first, picture.column, theirs)
                if more := [each for each in useful if each not in picture.augmentations]:
                    wanted[at] = picture.source, [*picture.augmentations, *more]
        self.describe([(source, each) for source, useful in wanted.values() for each in useful])
        revised = list(queries)
        for at, (source, augmentations) in wanted.items():
            picture, transform = source.features(augmentations), gallery.transform
            descriptors = transform.apply(transform.joined(picture.column))
            revised[at] = replace(queries[at], picture=picture, descriptors=descriptors)
        return revised

    def describe(self, wanted: Sequence[tuple[QueryPicture, Augmentation]]) -> None:
        """Fill in each picture's columns for its augmentation, in one batch, unless it has them."""
        if missing := [(source, each) for source, each in wanted if each not in source.columns]:
            describer = self._describer()
            inputs = [describer.prepare(each.apply(source.picture)) for source, each in missing]
            columns = describer.pipeline.submit(inputs, [source.words for source, _ in missing])()
            for row, (source, each) in enumerate(missing):
                source.columns[each] = {name: column[row] for name, column in columns.items()}
                source.is_blank[each] = inputs[row].is_blank

    def locate(
        self, source: StoredRecord | ImageSource, box: Box | None, text: str, turn: int = 0
    ) -> Location:
        """Find where words point in a picture, or in its `box`, as a search with them would.

        `turn` is the number of anticlockwise quarter turns that set the picture upright.
        """
        size, area, picture, _ = self._read_area(source, box, text)
        heatmap, (width, height) = self._heatmap(picture, text, turn), picture.size
        x0, y0, x1, y1 = heatmap.region(self._focus_threshold)
        focus = inside((x0 / width, y0 / height, x1 / width, y1 / height), area)
        return Location(size, rounded(area), heatmap, rounded(focus))

    def read(self, lookup: Lookup) -> QueryPicture:
        """Decode a lookup's picture, and crop it to its box or frame and to what its words name."""
        assert lookup.picture is not None
        text = lookup.text
        _, _, picture, prints = self._read_area(lookup.picture, lookup.query.box, text)
        heatmap = self._heatmap(picture, text, lookup.turn) if text else None
        # Weighting reaches only pooled parts. Cropping to the thing lets it decide them all.
        if heatmap and self._focus_threshold:
            picture = picture.crop(heatmap.region(self._focus_threshold))
        is_found = not heatmap or heatmap.found
        own_prints = [
            QueryPicture(self._reduced(each), "", box=box) for box, each in prints.items()
        ]
        return QueryPicture(self._reduced(picture), text or "", is_found, lookup.turn, own_prints)

    def _reduced(self, picture: Picture) -> Picture:
        """Shrink a master's pixels, as a whole batch of queries is held at once."""
        factor = min(picture.decoded.size) // (4 * self._describer().largest_side)
        return Picture(picture.decoded.reduce(factor), picture.size) if factor > 1 else picture

    def _read_area(
        self, source: StoredRecord | ImageSource, box: Box | None, text: str | None
    ) -> tuple[tuple[int, int], Box, Picture, dict[Box, Picture]]:
        """Return a scan's size, the box that is searched for, its pixels, and a page's prints."""
        describer = self._describer()
        if text and not describer.localiser:
            raise InputError(
                f"The preset {self._recipe.name!r} has no localiser, so words cannot point into a "
                "picture. Use a box, or build the index with the preset 'default'."
            )
        if text and describer.localiser:
            describer.localiser.require_known(text)
        image: ImageSource
        if isinstance(source, StoredRecord):
            image, page, stated = source.original(), source.source.page, source.stated_picture
        else:
            image, page, stated = source, 0, None
        enough = describer.largest_side * (parameters.WORDS_ZOOM if text else 1)
        if box is not None:
            size, part = read_part(image, box, page=page, enough=enough)
            return size, as_box(box), part, {}
        scan = read_picture(image, page=page, enough=enough)
        area = inside(describer.frame(scan, stated), (0, 0, *scan.size))
        if text:
            return scan.size, area, scan.crop(area), {}
        prints = {}
        if isinstance(source, StoredRecord):
            boxes = source.prints if source.picture_count > 1 else ()
        else:
            boxes = describer.prints(scan)
        if boxes:
            larger = enlarged_for(boxes, scan, image, page, enough)
            for own in boxes:
                frame = describer.frame_of_print(larger, own)
                prints[own] = larger.crop(rounded(inside(frame, (0, 0, *scan.size))))
        return scan.size, area, scan.crop(area), prints

    def _heatmap(self, picture: Picture, text: str, turn: int) -> Heatmap:
        """Find the words in the upright picture, and lay their heatmap out as the picture lies."""
        localiser = self._describer().localiser
        assert localiser
        heatmap = localiser.locate(TURNS[turn].apply(picture).decoded, text)
        return replace(heatmap, grid=np.rot90(heatmap.grid, -turn).copy(), size=picture.size)


class RememberingEncoder(QueryEncoder):
    """An encoder for ranking the same lookups many times. Each is described only once."""

    def __init__(self, recipe: Recipe, describer: Callable[[], Describer]) -> None:
        super().__init__(recipe, describer)
        self._known: dict[Lookup, QueryPicture] = {}

    def read(self, lookup: Lookup) -> QueryPicture:
        """Return a lookup's picture, with any columns that earlier calls have given it."""
        if lookup not in self._known:
            self._known[lookup] = super().read(lookup)
        return self._known[lookup]
