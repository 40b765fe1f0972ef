"""A search's dealings with the store: resolving queries before the pipeline, and hits after it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tgir.arrays import Floats
from tgir.describe.describer import Describer
from tgir.errors import InputError, StoreError
from tgir.progress import Progress, ProgressCallback
from tgir.recipe import Recipe
from tgir.runtimes.device import Device
from tgir.search.encoding import QueryEncoder, RememberingEncoder
from tgir.search.fit.transform import Parameters
from tgir.search.gallery import Gallery
from tgir.search.gallery.cache import GalleryCache
from tgir.search.gallery.derivations import TierBuilder
from tgir.search.gallery.tiers import Slots
from tgir.search.orientation import AS_GIVEN
from tgir.search.paging import RankedPicture
from tgir.search.pipeline import SearchPipeline, derivations_of
from tgir.search.request import Branch, Query, Reading, ResolvedQuery, look_up, resolve_query
from tgir.search.results import Hit, Matches
from tgir.search.text import Explanation
from tgir.search.verification.copies import CopyVerdict
from tgir.store import Store, StoredRecord, TierDraft

BATCH = 64
MATCHES_ASKED_FOR = 30, 240, 1000, 10_000
"""Matches are asked for in these numbers until fewer come, as most searches have few."""
UNLOCKED_TRIES = 2
"""How often a search is tried outside a transaction, before it makes writers wait."""


class _StaleHitError(StoreError):
    """A hit was removed, or left the filter. Within one transaction, only damage does that."""

    def __init__(self) -> None:
        super().__init__(
            "The index's vectors or filters do not fit its records. Run `tgir verify`."
        )


@dataclass(frozen=True)
class ComparedRecipe:
    """A recipe to compare, with any parameters that were fitted for it on another index."""

    recipe: Recipe
    given: Parameters


class Searcher:
    """The entry to an index's searches, which keeps its pipeline, encoder and galleries.

    An index shares one with its restricted views, so each call names the store to read.
    """

    def __init__(
        self,
        store: Store,
        recipe: Recipe,
        describer: Callable[[], Describer],
        device: Callable[[], Device],
        progress: ProgressCallback,
    ) -> None:
        self._recipe, self._describer = recipe, describer
        self._device, self._progress = device, progress
        self.pipeline, self.encoder = SearchPipeline(recipe), QueryEncoder(recipe, describer)
        self.galleries = GalleryCache(store, recipe, derivations_of, progress, device)

    def search(self, store: Store, queries: Sequence[Query]) -> list[list[Hit]]:
        """Return each query's page of hits. Damaged derived data is rebuilt on the way."""
        batches = (queries[start : start + BATCH] for start in range(0, len(queries), BATCH))
        attempts = (partial(self._search_consistently, store, batch) for batch in batches)
        return [hits for attempt in attempts for hits in self.galleries.mending(attempt)]

    def matches(self, store: Store, query: Query) -> Matches:
        """Return the records of all a query's hits, without reading or explaining them."""

        def found(k: int) -> Matches:
            if not (ranked := self._ranked(store.searching, [replace(query, k=k)])):
                return Matches(k, np.empty(0, np.int64))
            gallery, (page,) = ranked
            return Matches(k, gallery.snapshot.keys[[picture.position for picture in page]])

        for k in MATCHES_ASKED_FOR:
            if len(matches := self.galleries.mending(partial(found, k))) < k:
                break
        return matches

    def descriptor(self, store: Store, record_id: str) -> Floats:
        """Return a record's global descriptor: its parts joined, before whitening."""

        def read() -> Floats:
            with store.reading() as reader:
                keys, load = np.array([reader.require_key(record_id)]), self.galleries.open(reader)
            snapshot = (gallery := load()).snapshot
            return gallery.transform.stored(snapshot, snapshot.positions(keys))

        return np.asarray(self.galleries.mending(read)[0])

    def map_if_same(self, store: Store, record_id: str, onto: str) -> Floats | None:
        """Return the (2, 3) map between two records' frames, if a search would call them `same`."""

        def judge() -> Floats | None:
            with store.searching() as reader:
                lookup = look_up(reader, Query(id=record_id, using="picture"), store.reading)
                key, load = reader.require_key(onto), self.galleries.open(reader)
            gallery, verifier = load(), self.pipeline.verifier
            queries = self.encoder.encode(gallery, [lookup])
            ((_, found),) = self.pipeline.retrieve_and_verify(gallery, self.encoder, queries)
            if not (verifier and found.short_lists):
                return None
            (position,) = gallery.snapshot.positions(np.array([key]))
            return verifier.map_if_same(gallery, found.short_lists[0], position)

        return self.galleries.mending(judge)

    def compare(
        self,
        store: Store,
        trials: Sequence[ComparedRecipe],
        queries: Sequence[Query],
        as_files: bool,
        bare: bool,
    ) -> Iterator[list[list[str]]]:
        """Yield, for each trial's recipe, every id in the order in which each query ranks it.

        Each query names a record. With a box or `as_files`, that record's original is described
        afresh. With `bare`, its caption is taken to be unknown. Nothing that is derived is saved.
        """
        with store.searching() as reader:
            ids, keys, open_snapshot = reader.ids(), reader.visible_keys(), reader.open_snapshot()
            lookups = [
                look_up(reader, replace(query, k=len(ids) or 1), store.reading) for query in queries
            ]
            blanks = reader.blank_keys()
        lookups = [each.as_file() if as_files or each.query.box else each for each in lookups]
        lookups = [replace(each, is_captioned=False) if bare else each for each in lookups]
        snapshot = open_snapshot()
        id_of = dict(zip(np.unique(snapshot.keys) if keys is None else keys, ids, strict=True))
        encoder = RememberingEncoder(self._recipe, self._describer)
        for done, lookup in enumerate(lookups, 1):
            if lookup.picture is not None:
                encoder.describe([(encoder.read(lookup), AS_GIVEN)])
            self._progress(Progress("Describing queries", done, len(lookups), "queries"))

        for trial in trials:
            pipeline = SearchPipeline(trial.recipe)
            builder = TierBuilder(
                trial.recipe,
                pipeline.derivations,
                snapshot,
                trial.given,
                self._progress,
                self._device,
            )
            gallery = Gallery(
                trial.recipe,
                snapshot,
                snapshot.every_position(blanks),
                partial(_in_memory, builder),
            )
            resolved = [ResolvedQuery(each.query, [Branch(each)]) for each in lookups]
            batches = (resolved[start : start + BATCH] for start in range(0, len(resolved), BATCH))
            found = (each for batch in batches for each in pipeline.run(gallery, encoder, batch))
            yield [[id_of[snapshot.keys[picture.position]] for picture in page] for page in found]

    def _search_consistently(self, store: Store, queries: Sequence[Query]) -> list[list[Hit]]:
        """Search outside any transaction, so that writers need not wait for the ranking.

        If a commit removes a hit meanwhile, the search runs again, and at last inside one.
        """
        for _ in range(UNLOCKED_TRIES):
            with suppress(_StaleHitError):
                return self._search(store.searching, queries)
        with store.searching() as reader:
            return self._search(lambda: nullcontext(reader), queries)

    def _search(self, reading: Reading, queries: Sequence[Query]) -> list[list[Hit]]:
        if not (ranked := self._ranked(reading, queries)):
            return [[] for _ in queries]
        gallery, pages = ranked
        return [_hits(reading, gallery, *each) for each in zip(queries, pages, strict=True)]

    def _ranked(
        self, reading: Reading, queries: Sequence[Query]
    ) -> tuple[Gallery, list[list[RankedPicture]]] | None:
        """Return the gallery and each query's page of it, or None if the index shows nothing."""
        with reading() as reader:
            if not self._recipe.text and any(
                q.using == "picture" and ((q.text and not q.has_picture) or q.without)
                for q in queries
            ):
                raise InputError(
                    f"The preset {self._recipe.name!r} cannot tell what pictures show from words. "
                    "Leave out `using`."
                )
            resolved = [resolve_query(reader, query, reading) for query in queries]
            if not reader.count():
                return None
            load, visible = self.galleries.open(reader), reader.inverted.visible
        gallery = load()
        # A damaged log of changes can leave the inverted index without the latest records.
        gallery.snapshot.require_covered_by(visible)
        return gallery, self.pipeline.run(gallery, self.encoder, resolved)


def _in_memory(builder: TierBuilder) -> Slots:
    return Slots(builder.snapshot, [builder.first(TierDraft(None))])


def _hits(
    reading: Reading, gallery: Gallery, query: Query, page: Sequence[RankedPicture]
) -> list[Hit]:
    """Read the records of a page. Raise _StaleHitError if one has gone or left the filter."""
    keys = gallery.snapshot.keys[[picture.position for picture in page]].tolist()
    with reading() as reader:
        passing = reader.keys_where(query.where, keys) if query.where and keys else keys
        records = reader.records(passing)
    if records.keys() != set(keys):
        raise _StaleHitError
    return [_hit(gallery, picture, records[key]) for picture, key in zip(page, keys, strict=True)]


def _hit(gallery: Gallery, picture: RankedPicture, record: StoredRecord) -> Hit:
    verdict = picture.verdict
    explanation = verdict.explain(record) if verdict.explain else Explanation(verdict.why)
    return Hit(
        id=record.id,
        score=picture.score,
        caption=record.caption,
        metadata=record.metadata,
        box=explanation.box or picture.box(gallery.snapshot, record),
        match=verdict.match,
        why=explanation.why,
        corrected=explanation.corrected,
        alterations=verdict.alterations if isinstance(verdict, CopyVerdict) else (),
    )
