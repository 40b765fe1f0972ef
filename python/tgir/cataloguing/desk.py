"""The cataloguer's desk: it reads an index for the suggestions and the audit, a batch at a time."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from tgir.cataloguing.audit import Auditor, Finding, most_certain_first
from tgir.cataloguing.cells import ROLES, Catalogue, Role
from tgir.cataloguing.duplicates import VERSION, linked_groups
from tgir.cataloguing.evidence import Evidence, verified
from tgir.cataloguing.people import People
from tgir.cataloguing.places import point_of
from tgir.cataloguing.series import Series
from tgir.cataloguing.suggestions import Suggester, Suggestion
from tgir.describe.describer import Describer
from tgir.errors import ImageError
from tgir.localise.text import TextEncoder
from tgir.pictures.boxes import Box
from tgir.progress import Progress, ProgressCallback
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.request import Lookup, Query, look_up
from tgir.search.searcher import Searcher
from tgir.store import Filter, Store, StoredRecord
from tgir.text.messages import Message, sentences

BATCH, RECORDS_PER_READ = 16, 4096
ONE_OF_SEVERAL = Message("This is about one of the scan's prints.")


@dataclass(frozen=True)
class Draft:
    """What is suggested for one scan among several.

    Attributes:
        id: The scan's id.
        roles: The roles for which values were looked for.
        suggestions: What was found, role by role.
        series: A number from 1 up, which the scans of one place or sequence share.
        error: Why the scan could not be read, if it could not.
    """

    id: str
    roles: list[Role]
    suggestions: list[Suggestion] = field(default_factory=list)
    series: int = 0
    error: str | None = None


@dataclass
class Desk:
    """One job of suggesting or auditing. All that it knows comes through `store`, or a view's."""

    store: Store
    searcher: Searcher
    describer: Callable[[], Describer]
    progress: ProgressCallback

    def drafts(
        self, scans: Sequence[tuple[str, Callable[[], Query]]], roles: Collection[Role] | None
    ) -> list[Draft]:
        """Suggest values for scans, and group them into series.

        Args:
            scans: Each scan's id, and a function that gives the query for its picture.
            roles: The roles to fill, or None for those that each scan lacks.
        """
        series, drafts = Series(), list[Draft]()
        for start in range(0, len(scans), BATCH):
            drafts += self._readable(scans[start : start + BATCH], start, roles, series)
            self.progress(Progress("Suggesting", len(drafts), len(scans)))
        numbers = series.numbers(len(drafts))
        return [replace(each, series=n) for each, n in zip(drafts, numbers, strict=True)]

    def _readable(
        self,
        scans: Sequence[tuple[str, Callable[[], Query]]],
        start: int,
        roles: Collection[Role] | None,
        series: Series,
    ) -> list[Draft]:
        """Draft a batch together, or one by one if a scan cannot be read."""
        try:
            work = partial(
                self._batch, [(name, ask()) for name, ask in scans], start, roles, series
            )
            return self.searcher.galleries.mending(work)
        except ImageError as error:
            if len(scans) == 1:
                return [Draft(scans[0][0], [], error=str(error))]
        singly = (self._readable([scan], at, roles, series) for at, scan in enumerate(scans, start))
        return [draft for (draft,) in singly]

    def _batch(
        self,
        scans: Sequence[tuple[str, Query]],
        start: int,
        roles: Collection[Role] | None,
        series: Series,
    ) -> list[Draft]:
        with self.store.searching() as reader:
            lookups = [look_up(reader, query, self.store.reading) for _, query in scans]
            if not reader.count():
                return [
                    Draft(name, [r for r in ROLES if r in (roles or ROLES)]) for name, _ in scans
                ]
            catalogue, load = Catalogue.read(reader), self.searcher.galleries.open(reader)
        gallery, drafts = load(), list[Draft]()
        queries = self.searcher.encoder.encode(gallery, lookups)
        found = self._verified(gallery, [p for query in queries for p in (query, *query.prints)])
        for (name, _), query in zip(scans, queries, strict=True):
            wanted, record = _wanted(query.lookup, catalogue, roles), query.lookup.record
            series.add(start + len(drafts), gallery, whole := next(found))
            suggest = partial(self._suggestions, gallery, catalogue, wanted)
            # A whole page gets suggestions only if the archive holds that very page.
            is_held = any(each.is_copy and each.is_on_page for each in whole.matches)
            suggestions = suggest(whole) if is_held or not query.prints else []
            for box in _boxes(query):
                suggestions += [_of_print(each, box) for each in suggest(next(found))]
            if record:
                suggestions = [_under_own_headers(each, catalogue, record) for each in suggestions]
            drafts.append(Draft(name, wanted, suggestions))
        return drafts

    def _suggestions(
        self, gallery: Gallery, catalogue: Catalogue, roles: Sequence[Role], evidence: Evidence
    ) -> list[Suggestion]:
        suggester = Suggester(gallery, catalogue, evidence, self._read, self._encoder, self._people)
        return list(suggester.suggest(roles))

    def audit(self, where: Filter) -> list[Finding]:
        """Check the records that pass a filter, against each other."""
        with self.store.searching() as reader:
            if not len(keys := reader.keys_where(where)):
                return []
            catalogue, load = Catalogue.read(reader), self.searcher.galleries.open(reader)
            is_whole = not where and reader.visible_keys() is None
        gallery, records = load(), dict[int, StoredRecord]()
        for start in range(0, len(keys), RECORDS_PER_READ):
            records |= self._read(keys[start : start + RECORDS_PER_READ].tolist())
        if not records:
            return []
        auditor = Auditor(gallery, catalogue, records)
        positions = gallery.snapshot.photographs(np.array(sorted(records)))
        saved = self.store.derived.duplicate_files(VERSION, is_whole)
        findings = [*auditor.wrongly_scanned(positions), *self._distant_views(auditor)]
        for links in linked_groups(gallery, positions, saved, self.progress):
            findings += auditor.among_copies(links) if links[0].is_sure else ()
        # The audit takes minutes, and a record may have been closed or removed meanwhile.
        named = {name for finding in findings for name in finding.ids}
        with self.store.reading() as reader:
            held = reader.records_by_id(sorted(named))
        return most_certain_first(each for each in findings if all(n in held for n in each.ids))

    def _distant_views(self, auditor: Auditor) -> Iterator[Finding]:
        gallery, records = auditor.gallery, auditor.records
        points = {key: point for key, r in records.items() if (point := point_of(r.metadata))}
        keys = auditor.with_distant_twins(points, self.progress) if points else []
        keys = [key for key in keys if records[key].picture_count == 1]
        for start in range(0, len(keys), BATCH):
            with self.store.searching() as reader:
                held = reader.records(keys[start : start + BATCH])
                lookups = [look_up(reader, Query(id=r.id, using="picture")) for r in held.values()]
            queries = self.searcher.encoder.encode(gallery, lookups)
            for key, evidence in zip(held, self._verified(gallery, queries), strict=True):
                yield from auditor.distant_views(key, evidence.matches, points)
            self.progress(Progress("Comparing views", start + len(held), len(keys)))

    def _verified(self, gallery: Gallery, queries: Sequence[QueryFeatures]) -> Iterator[Evidence]:
        return verified(self.searcher.pipeline, self.searcher.encoder, gallery, queries)

    def _read(self, keys: Sequence[int]) -> Mapping[int, StoredRecord]:
        if not keys:
            return {}
        with self.store.reading() as reader:
            return reader.records(keys)

    @cached_property
    def _encoder(self) -> TextEncoder | None:
        return self.describer().text

    @cached_property
    def _people(self) -> People:
        return People(self._encoder)


def _wanted(lookup: Lookup, catalogue: Catalogue, roles: Collection[Role] | None) -> list[Role]:
    if roles is not None or not lookup.record:
        return [role for role in ROLES if roles is None or role in roles]
    return [
        role for role in ROLES if not catalogue.has(int(lookup.own_keys[0]), lookup.record, role)
    ]


def _boxes(query: QueryFeatures) -> list[Box | None]:
    """Return the box of each of a query's prints, in pixels."""
    stored = query.lookup.record.prints if query.lookup.record else ()
    sources = (each.picture and each.picture.source for each in query.prints)
    return [source.box if source else stored[at] for at, source in enumerate(sources)]


def _of_print(suggestion: Suggestion, box: Box | None) -> Suggestion:
    return replace(suggestion, sure=False, why=sentences(suggestion.why, ONE_OF_SEVERAL), print=box)


def _under_own_headers(
    suggestion: Suggestion, catalogue: Catalogue, record: StoredRecord
) -> Suggestion:
    """Put a value from another catalogue under the header that the record's own has for it."""
    own = catalogue.columns(record.source.root, suggestion.role)
    if not own or not suggestion.cells.keys().isdisjoint(own):
        return suggestion
    return replace(suggestion, cells={own[0]: suggestion.value})
