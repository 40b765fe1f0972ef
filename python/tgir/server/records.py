"""The routes that show what an index holds. They run no network, and decode no original."""

from collections.abc import Mapping
from typing import Annotated

from fastapi import APIRouter, HTTPException

import tgir
from tgir.search.request import MOST_EXAMPLES
from tgir.server import shapes
from tgir.server.lanes import Lane, Lanes
from tgir.server.originals import OriginalsMonitor
from tgir.server.settings import MOST_HITS, Settings
from tgir.server.uploads import PUBLIC_SIGNATURES
from tgir.store.filters import Where, comparable, parse_where

JPEG: shapes.Responses = {200: {"content": {"image/jpeg": {}}}}
NO_SUCH_RECORD = "The index has no record with that id."
# A route that callers poll waits this long for its result, before it says that it is not ready.
HURRIED_SECONDS = 0.5
MOST_FACETS = 8


def require_record(index: tgir.Index, record_id: str, where: Where = None) -> tgir.StoredRecord:
    """Return the record with this id, or answer 404 if there is none or it fails `where`."""
    if not (record := index.get_many([record_id], where).get(record_id)):
        raise HTTPException(404, NO_SUCH_RECORD)
    return record


def index_name(index: tgir.Index) -> str:
    """Return the name of an index's folder without .tgir, as text that UTF-8 can encode."""
    return index.path.name.removesuffix(".tgir").encode(errors="replace").decode()


def record_routes(
    index: tgir.Index, settings: Settings, originals: OriginalsMonitor, lanes: Lanes
) -> APIRouter:
    """Build the router for browsing records, fields and facets, and for the server's health."""
    router = APIRouter(prefix="/api")
    limit, default = shapes.how_many(settings.max_k), min(50, settings.max_k)

    @router.get("/health")
    async def health() -> shapes.Health:
        """Check that the index can be read, and that its originals' disks are mounted.

        This never waits behind searches, so it suits a load balancer's probe.
        """
        images, ok = await lanes.run(Lane.HEALTH, lambda: (len(index), originals.are_reachable()))
        return shapes.Health(status="ok" if ok else "originals missing", images=images)

    @router.get("/collection")
    async def collection() -> shapes.Collection:
        """Describe the collection and its fields, and this server's features and limits."""
        images, fields = await lanes.run(Lane.BROWSING, lambda: (len(index), index.field_info()))
        return shapes.Collection(
            name=index_name(index),
            title=settings.title or index_name(index),
            credit=settings.credit,
            images=images,
            fields=sorted(field.name for field in fields),
            field_info=[shapes.FieldInfo.from_field(field, role=field.role) for field in fields],
            can_locate=bool(index.recipe.localiser),
            can_find_duplicates=settings.allows_duplicates and bool(index.recipe.cells),
            can_review=not settings.public and bool(index.recipe.cells),
            can_zoom=settings.allows_zoom,
            max_k=settings.max_k,
            max_hits=MOST_HITS,
            max_marked=MOST_EXAMPLES,
            max_upload_mb=settings.max_upload_mb,
            upload_types=list(PUBLIC_SIGNATURES) if settings.public else None,
        )

    @router.get("/record")
    async def record(id: shapes.Id, where: shapes.Where) -> shapes.Details:
        """Get one record, with its caption, metadata, lettering and frame.

        A record that does not pass `where` answers 404, as an unknown id does.
        """
        return await lanes.run(Lane.LOOKUP, lambda: _details(index, id, parse_where(where)))

    @router.get("/records")
    async def records(
        where: shapes.Where, start: shapes.Start = 0, count: Annotated[int, limit] = default
    ) -> shapes.Records:
        """List the records that pass `where`, a page at a time, in the order of their ids."""
        passing = parse_where(where)
        total, page = await lanes.run(
            Lane.BROWSING,
            lambda: (index.count(passing), index.records(passing, start=start, count=count)),
        )
        return shapes.Records(total=total, records=list(map(shapes.Record.from_record, page)))

    @router.get("/values")
    async def values(
        field: str,
        where: shapes.Where,
        containing: str = "",
        count: Annotated[int, limit] = default,
    ) -> list[shapes.Value]:
        """List a metadata field's commonest values among the records that pass `where`.

        With `containing`, only the values that contain that text are listed.
        """
        passing = parse_where(where)
        found = await lanes.run(
            Lane.BROWSING,
            lambda: index.values(field, containing=containing, count=count, where=passing),
        )
        return _values(found)

    @router.get("/facets")
    async def facets(
        where: shapes.Where, count: Annotated[int, limit] = min(10, settings.max_k)
    ) -> list[shapes.Facet]:
        """List up to eight fields that suit filtering, with counts of their values or years.

        Each field is counted within the filters on the other fields, and ignores its own.
        """
        passing = parse_where(where)

        def counted() -> list[shapes.Facet]:
            index.get_many([], passing)  # This refuses a filter on a field that no record has.
            fields = [field for field in index.field_info() if field.is_facet]
            # Further dates mostly repeat the one that has the role, so they go last.
            dates = [field for field in fields if field.kind == "date"]
            further_dates = sorted(dates, key=lambda field: field.role != "date")[1:]
            fields.sort(key=further_dates.__contains__)
            return [_facet(index, field, passing, count) for field in fields[:MOST_FACETS]]

        return await lanes.run(Lane.BROWSING, counted)

    @router.get("/alignment")
    async def alignment(id: shapes.Id, onto: shapes.Id) -> shapes.Alignment:
        """Find the affine map from the pixels of the record `id` to those of the record `onto`."""
        found = await lanes.run(
            Lane.PICTURE_SEARCH,
            lambda: index.align(require_record(index, id).id, require_record(index, onto).id),
        )
        return shapes.Alignment(map=found)

    return router


def _details(index: tgir.Index, record_id: str, where: Where) -> shapes.Details:
    """Describe a record in full, or answer 404 if there is none or it fails `where`."""
    if where:
        require_record(index, record_id, where)
    try:
        record = index.get(record_id)
    except tgir.InputError as error:
        raise HTTPException(404, NO_SUCH_RECORD) from error
    values = {comparable(name): value for name, value in record.metadata.items()}
    entries = [
        shapes.Entry.from_field(field, is_facet=field.is_facet or bool(field.role), terms=terms)
        for field in index.field_info()
        if values.get(field.name) is not None and (terms := field.terms(values[field.name]))
    ]
    lettering = [shapes.Lettering(text=each.text, box=each.box) for each in record.lettering or ()]
    return shapes.Details.from_record(
        record, frame=record.frame, prints=record.prints, entries=entries, lettering=lettering
    )


def _facet(
    index: tgir.Index, field: tgir.FieldInfo, where: Mapping[str, object], count: int
) -> shapes.Facet:
    """Count a field's `count` commonest values, or its years, within the other fields' filters."""
    # Within its own filter, a field would offer no other value to add.
    others = {name: each for name, each in where.items() if name not in (field.name, field.role)}
    if field.kind == "date":
        spans = index.histogram(field.name, where=others)
        bins = [shapes.Bin(first=first, last=last, count=held) for first, last, held in spans]
        return shapes.Facet.from_field(field, role=field.role, values=[], histogram=bins)
    found = index.values(field.name, where=others, count=count)
    return shapes.Facet.from_field(field, role=field.role, values=_values(found), histogram=[])


def _values(found: list[tuple[str, int]]) -> list[shapes.Value]:
    return [shapes.Value(value=value, count=records) for value, records in found]
