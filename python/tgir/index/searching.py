"""From queries to hits. A batch shares the networks' runs and the passes over the gallery."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from tgir.arrays import Floats, Ints, Mask
from tgir.errors import StoreError
from tgir.forks import guarded
from tgir.index import seeking
from tgir.index.boxes import hit_box
from tgir.index.query import Query
from tgir.index.records import require_key
from tgir.index.results import Hit
from tgir.index.state import OpenIndex
from tgir.io.images import ImageSource
from tgir.localise.text import require_words
from tgir.search import ranking
from tgir.search.gallery import Gallery
from tgir.search.keywords import exact_matches, keyword_scores, terms
from tgir.search.sought import Likeness, Sought
from tgir.store import Reader, StoredRecord

BATCH = 64
OPEN_TRIES = 2
NAMED_BY_ITS_CAPTION = 0.5

Reading = Callable[[], AbstractContextManager[Reader]]


class _OvertakenError(StoreError):
    """A hit was removed, or left the filter. Within one transaction, only damage does that."""

    def __init__(self) -> None:
        super().__init__(
            "The index's vectors or filters do not fit its records. Run `tgir verify`."
        )


@dataclass
class _Search:
    """A query, with what has been worked out for it so far."""

    query: Query
    text: str | None
    own: dict[int, StoredRecord]
    passing: Ints | None = None
    visible: Mask | None = None
    """What a restricted view shows. Nothing else may seed a walk, or count among the records."""
    matches: Sequence[tuple[Ints, Floats]] = ()
    quoting: dict[int, str] | None = None
    phrase: Floats | None = None
    sought: Sought | None = None
    likeness: Likeness | None = None
    is_blank: bool = False

    def look_up(self, reader: Reader) -> None:
        self.passing = reader.keys_where(self.query.where) if self.query.where else None
        if self.text and not self.query.has_picture and (words := terms(self.text)):
            self.matches = [reader.keyword_matches(word) for word in words]
            self.quoting = reader.captions_with(" ".join(self.text.split()))

    def own_position(self, gallery: Gallery) -> Ints:
        return gallery.snapshot.positions(np.array(list(self.own), np.int64))


@guarded()
def search(index: OpenIndex, queries: Sequence[Query]) -> list[list[Hit]]:
    batches = (queries[start : start + BATCH] for start in range(0, len(queries), BATCH))
    return [hits for batch in batches for hits in index.deriving(partial(_settled, index, batch))]


def _settled(index: OpenIndex, queries: Sequence[Query]) -> list[list[Hit]]:
    """Ranking holds up no commit. If one spoils a hit meanwhile, the last try does."""
    for _ in range(OPEN_TRIES):
        with suppress(_OvertakenError):
            return _search_batch(index, queries, index.store.reading)
    with index.store.reading() as reader:
        return _search_batch(index, queries, lambda: nullcontext(reader))


def _search_batch(index: OpenIndex, queries: Sequence[Query], reading: Reading) -> list[list[Hit]]:
    texts = [None if query.text is None else require_words(query.text) for query in queries]
    with reading() as reader:
        searches = [
            _Search(q, text, {} if q.id is None else reader.records([require_key(reader, q.id)]))
            for q, text in zip(queries, texts, strict=True)
        ]
        if reader.is_empty():
            return [[] for _ in queries]
        for each in searches:
            each.look_up(reader)
        load_gallery, visible_keys = index.pin_gallery(reader), reader.visible_keys()

    gallery = load_gallery()
    visible = gallery.snapshot.mask(visible_keys)
    for each in searches:
        each.visible = visible
    pictures = [each for each in searches if each.query.has_picture]
    words = [each for each in searches if each.text and not each.query.has_picture]
    _embed(index, [each for each in searches if each.text])
    _seek(index, gallery, pictures)
    for each in words:
        each.likeness = ranking.text_likeness(gallery, each.phrase)
    for kind in (pictures, words):
        if alike := [each.likeness for each in kind if each.likeness and not each.query.where]:
            most = max(int(each.query.k) for each in kind)
            Likeness.look_ahead(alike, ranking.depth(index.recipe, most))
    return [_hits(reading, gallery, _rank(gallery, each), each.query) for each in searches]


def _embed(index: OpenIndex, searches: Sequence[_Search]) -> None:
    if searches and index.recipe.text and (encoder := index.describer().text):
        phrases = encoder.encode([str(each.text) for each in searches])
        for each, phrase in zip(searches, phrases, strict=True):
            each.phrase = phrase


def _seek(index: OpenIndex, gallery: Gallery, searches: Sequence[_Search]) -> None:
    unseen, prepared, with_turns = [], [], bool(index.recipe.turns)
    for each in searches:
        query, record = each.query, next(iter(each.own.values()), None)
        if record and not query.is_region:
            each.sought = seeking.stored(gallery, each.own_position(gallery))
            each.is_blank = record.blank
        else:
            source = record or cast("ImageSource", query.image)
            prepared.append(seeking.prepare(index, source, query.box, each.text, with_turns))
            each.is_blank = prepared[-1][0][0].is_blank
            unseen.append(each)
    for each, columns in zip(unseen, seeking.describe(index, prepared), strict=True):
        each.sought = seeking.described(gallery, columns)
    for each in searches:
        assert each.sought
        own = each.own_position(gallery)
        each.likeness = ranking.picture_likeness(
            gallery, each.sought, own, each.query.rerank, each.visible
        )


def _rank(gallery: Gallery, search: _Search) -> ranking.Ranking:
    snapshot, own, k = gallery.snapshot, search.own_position(gallery), int(search.query.k)
    passing = snapshot.mask(search.passing) if search.query.where else search.visible
    allowed = np.ones(len(snapshot), bool) if passing is None else passing.copy()
    allowed[own] = False

    if sought := search.sought:
        last = _hold_back(gallery.blanks[: 0 if search.is_blank else None], allowed)
        found = ranking.by_picture(
            gallery,
            sought,
            search.likeness,
            search.phrase,
            allowed,
            own,
            k,
            search.query.rerank,
            search.visible,
        )
        return found.followed_by(last, k)
    if search.text:
        placed = [(snapshot.positions(keys), bm25) for keys, bm25 in search.matches]
        count = len(snapshot) if search.visible is None else int(np.count_nonzero(search.visible))
        keywords = keyword_scores(placed, len(snapshot), count)
        exact = snapshot.positions(exact_matches(search.text, search.quoting or {}))
        unnamed = gallery.blanks[keywords[gallery.blanks] < NAMED_BY_ITS_CAPTION]
        last = _hold_back(unnamed[: None if search.likeness else 0], allowed)
        found = ranking.by_text(gallery, search.likeness, keywords, exact, allowed, k)
        return found.followed_by(last, k)
    positions = np.flatnonzero(allowed)[:k]
    return ranking.Ranking(positions, np.ones(len(positions), np.float32))


def _hold_back(positions: Ints, allowed: Mask) -> Ints:
    """Takes these out of `allowed`, and returns those that were in it."""
    held = positions[allowed[positions]]
    allowed[held] = False
    return held


def _hits(reading: Reading, gallery: Gallery, found: ranking.Ranking, query: Query) -> list[Hit]:
    keys = gallery.snapshot.keys[found.positions].tolist()
    with reading() as reader:
        records = reader.records(keys)
    if records.keys() != set(keys) or not all(
        query.where.passes(r.metadata) for r in records.values()
    ):
        raise _OvertakenError
    return [
        Hit(
            record.id,
            float(found.scores[rank]),
            record.caption,
            record.metadata,
            hit_box(gallery, found, rank, record, query.is_region),
        )
        for rank, record in enumerate(map(records.__getitem__, keys))
    ]
