"""One search, from its arguments to hits."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import cast

import numpy as np

from tgir.arrays import Floats
from tgir.describe.columns import Columns
from tgir.describe.patches import patch_box
from tgir.errors import InputError
from tgir.index.records import original, require_key
from tgir.index.results import Hit
from tgir.index.state import OpenIndex
from tgir.io.images import Box, ImageSource, read_picture
from tgir.localise.text import require_words
from tgir.search import ranking
from tgir.search.keywords import keyword_scores, terms
from tgir.store import StoredRecord


@dataclass(frozen=True)
class Query:
    image: ImageSource | None
    id: str | None
    box: Box | None
    text: str | None
    where: Mapping[str, object] | None
    k: int
    rerank: bool

    @property
    def has_picture(self) -> bool:
        return self.image is not None or self.id is not None

    def __post_init__(self) -> None:
        if not isinstance(self.k, Integral) or self.k < 1:
            raise InputError(f"k is a whole number from 1 up, not {self.k!r}.")
        if not isinstance(self.where, Mapping | None):
            raise InputError(
                f"where maps fields to values, as in {{'year': 1938}}, not {self.where!r}."
            )
        if self.image is not None and self.id is not None:
            raise InputError("Search by `image` or by `id`, not both.")
        if self.box is not None and not self.has_picture:
            raise InputError("A box is a region of a picture. Give `image` or `id` too.")
        if not self.has_picture and self.text is None and not self.where:
            raise InputError(
                "There is nothing to search for. Give `image`, `id`, `text` or `where`."
            )


def search(index: OpenIndex, query: Query) -> list[Hit]:
    text = None if query.text is None else require_words(query.text)
    words = terms(text) if text and not query.has_picture else []
    with index.store.reading() as reader:
        own = {} if query.id is None else reader.records([require_key(reader, query.id)])
        if reader.is_empty():
            return []
        passing = reader.keys_where(query.where) if query.where else None
        matches = [reader.keyword_matches(word) for word in words]
        load_gallery = index.pin_gallery(reader)

    gallery, k = load_gallery(), int(query.k)
    snapshot = gallery.snapshot
    own_position = snapshot.positions(np.array(list(own), np.int64))
    allowed = np.full(len(snapshot), passing is None)
    if passing is not None:
        allowed[snapshot.positions(passing)] = True
    allowed[own_position] = False

    if query.has_picture:
        if own and query.box is None and text is None:
            (descriptor,) = gallery.learner.stored(own_position)
        else:
            source = next(iter(own.values()), cast("ImageSource", query.image))
            columns = describe(index, source, query.box, text)
            (descriptor,) = gallery.learner.joined(columns.__getitem__)
        found = ranking.by_picture(
            gallery, descriptor, _embed(index, text), allowed, own_position, k, query.rerank
        )
    elif text:
        placed = [(snapshot.positions(keys), bm25) for keys, bm25 in matches]
        keywords = keyword_scores(placed, len(snapshot))
        found = ranking.by_text(gallery, _embed(index, text), keywords, allowed, k)
    else:
        positions = np.flatnonzero(allowed)
        found = ranking.best(positions, np.ones(len(positions), np.float32), k)
    return _hits(index, snapshot.keys[found.positions].tolist(), found)


def describe(
    index: OpenIndex, source: StoredRecord | ImageSource, box: Box | None, text: str | None
) -> Columns:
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
    if box is not None:
        picture = picture.crop(box)
    if text and localiser and settings:
        localiser.require_known(text)
        # Weighting reaches only pooled parts. Cropping to the thing lets it decide them all.
        if settings.focus_threshold:
            heatmap = localiser.locate(picture.image, text)
            picture = picture.crop(heatmap.region(settings.focus_threshold))
    return describer.pipeline.submit([describer.prepare(picture)], [text or ""])()


def _embed(index: OpenIndex, text: str | None) -> Floats | None:
    encoder = index.describer().text if text and index.recipe.text else None
    return encoder.encode([text])[0] if encoder and text else None


def _hits(index: OpenIndex, keys: list[int], found: ranking.Ranking) -> list[Hit]:
    with index.store.reading() as reader:
        records = reader.records(keys)

    def box(rank: int, record: StoredRecord) -> Box | None:
        if found.patches is None:
            return None
        return patch_box(index.recipe.ranked_parts[0], int(found.patches[rank]), record.size)

    return [
        Hit(
            record.id, float(found.scores[rank]), record.caption, record.metadata, box(rank, record)
        )
        for rank, key in enumerate(keys)
        if (record := records.get(key))  # unless it was removed while we ranked
    ]
