"""One search, from its arguments to hits."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import cast

import numpy as np

from tgir.arrays import Floats
from tgir.errors import InputError
from tgir.index import seeking
from tgir.index.boxes import hit_box
from tgir.index.records import require_key
from tgir.index.results import Hit
from tgir.index.state import OpenIndex
from tgir.io.images import Box, ImageSource
from tgir.localise.text import require_words
from tgir.search import ranking
from tgir.search.gallery import Gallery
from tgir.search.keywords import exact_matches, keyword_scores, terms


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

    @property
    def is_region(self) -> bool:
        return self.has_picture and (self.box is not None or self.text is not None)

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
        quoting = reader.captions_with(" ".join(str(text).split())) if words else {}
        load_gallery = index.pin_gallery(reader)

    gallery, k = load_gallery(), int(query.k)
    snapshot = gallery.snapshot
    own_position = snapshot.positions(np.array(list(own), np.int64))
    allowed = np.full(len(snapshot), passing is None)
    if passing is not None:
        allowed[snapshot.positions(passing)] = True
    allowed[own_position] = False

    if query.has_picture:
        record = next(iter(own.values()), None)
        if record and not query.is_region:
            sought = seeking.stored(gallery, own_position)
        else:
            source = record or cast("ImageSource", query.image)
            columns = seeking.describe(index, source, query.box, text, bool(index.recipe.turns))
            sought = seeking.described(gallery, columns)
        found = ranking.by_picture(
            gallery, sought, _embed(index, text), allowed, own_position, k, query.rerank
        )
    elif text:
        placed = [(snapshot.positions(keys), bm25) for keys, bm25 in matches]
        keywords = keyword_scores(placed, len(snapshot))
        exact = snapshot.positions(exact_matches(text, quoting))
        found = ranking.by_text(gallery, _embed(index, text), keywords, exact, allowed, k)
    else:
        positions = np.flatnonzero(allowed)
        found = ranking.best(positions, np.ones(len(positions), np.float32), k)
    return _hits(index, gallery, found, query.is_region)


def _embed(index: OpenIndex, text: str | None) -> Floats | None:
    encoder = index.describer().text if text and index.recipe.text else None
    return encoder.encode([text])[0] if encoder and text else None


def _hits(index: OpenIndex, gallery: Gallery, found: ranking.Ranking, is_region: bool) -> list[Hit]:
    keys = gallery.snapshot.keys[found.positions].tolist()
    with index.store.reading() as reader:
        records = reader.records(keys)
    return [
        Hit(
            record.id,
            float(found.scores[rank]),
            record.caption,
            record.metadata,
            hit_box(gallery, found, rank, record, is_region),
        )
        for rank, key in enumerate(keys)
        if (record := records.get(key))  # unless it was removed while we ranked
    ]
