"""The routes that show what an index holds."""

from collections.abc import Mapping
from typing import Annotated

from fastapi import APIRouter, HTTPException

import tgir
from tgir.search.query import MOST_EXAMPLES
from tgir.server import shapes
from tgir.server.lanes import Lane, Lanes
from tgir.server.originals import Originals
from tgir.server.settings import MOST_HITS, Settings
from tgir.server.uploads import public_media_types
from tgir.store.filters import Where, comparable, parse_where

JPEG: shapes.Responses = {200: {"content": {"image/jpeg": {}}}}
HURRIED_SECONDS = 0.5
MOST_FACETS = 8


def require(index: tgir.Index, record_id: str, where: Where = None) -> tgir.StoredRecord:
    """One that the filter stops gets the same answer as one that is not there."""
    if not (record := index.get_many([record_id], where).get(record_id)):
        raise HTTPException(404, "The index has no record with that id.")
    return record


def index_name(index: tgir.Index) -> str:
    """Its folder's, as text that can be sent."""
    return index.path.name.removesuffix(".tgir").encode(errors="replace").decode()


def record_routes(
    index: tgir.Index, settings: Settings, originals: Originals, lanes: Lanes
) -> APIRouter:
    """Those that run no network, and read no original."""
    router = APIRouter(prefix="/api")
    most, usual = shapes.how_many(settings.max_k), min(50, settings.max_k)

    @router.get("/health")
    async def health() -> shapes.Health:
        """Answers if the index can be read, however many searches are waiting."""
        images, is_whole = await lanes.run(Lane.HEALTH, lambda: (len(index), originals.are_there()))
        return shapes.Health(status="ok" if is_whole else "originals missing", images=images)

    @router.get("/collection")
    async def collection() -> shapes.Collection:
        """What this index holds and can do, and the server's limits."""
        images, fields = await lanes.run(Lane.BROWSING, lambda: (len(index), index.field_info()))
        return shapes.Collection(
            name=index_name(index),
            title=settings.title or index_name(index),
            credit=settings.credit,
            images=images,
            fields=sorted(field.name for field in fields),
            field_info=list(map(shapes.FieldInfo.showing, fields)),
            can_locate=bool(index.recipe.localiser),
            can_find_duplicates=settings.allows_duplicates and bool(index.recipe.cells),
            can_zoom=settings.allows_zoom,
            max_k=settings.max_k,
            max_hits=MOST_HITS,
            max_marked=MOST_EXAMPLES,
            max_upload_mb=settings.max_upload_mb,
            upload_types=public_media_types() if settings.public else None,
        )

    @router.get("/record")
    async def record(id: shapes.Id, where: shapes.Where) -> shapes.Details:
        """One record's caption, metadata, lettering and frame."""
        return await lanes.run(
            Lane.LOOKUP, lambda: _details(index, require(index, id, parse_where(where)))
        )

    @router.get("/records")
    async def records(
        where: shapes.Where, start: shapes.Start = 0, count: Annotated[int, most] = usual
    ) -> shapes.Records:
        """A page of the collection, in the order of its ids."""
        passing = parse_where(where)
        total, page = await lanes.run(
            Lane.BROWSING,
            lambda: (index.count(passing), index.records(passing, start=start, count=count)),
        )
        return shapes.Records(total=total, records=list(map(shapes.Record.showing, page)))

    @router.get("/values")
    async def values(
        field: str, where: shapes.Where, containing: str = "", count: Annotated[int, most] = usual
    ) -> list[shapes.Value]:
        """A metadata field's commonest values."""
        found = await lanes.run(
            Lane.BROWSING,
            lambda: index.values(
                field, containing=containing, count=count, where=parse_where(where)
            ),
        )
        return _values(found)

    @router.get("/facets")
    async def facets(
        where: shapes.Where, count: Annotated[int, most] = min(10, settings.max_k)
    ) -> list[shapes.Facet]:
        """The fields most worth filtering by. Each is counted within the others' filters."""
        passing = parse_where(where)

        def counted() -> list[shapes.Facet]:
            index.get_many([], passing)  # which refuses a field that no record has
            fields = [field for field in index.field_info() if field.is_facet]
            # A catalogue's further dates mostly repeat its first.
            further_dates = [field for field in fields if field.kind == "date"][1:]
            fields.sort(key=further_dates.__contains__)
            return [_facet(index, field, passing, count) for field in fields[:MOST_FACETS]]

        return await lanes.run(Lane.BROWSING, counted)

    @router.get("/alignment")
    async def alignment(id: shapes.Id, onto: shapes.Id) -> shapes.Alignment:
        """The map from one record's pixels to another's."""
        found = await lanes.run(
            Lane.PICTURE_SEARCH, lambda: index.align(require(index, id).id, require(index, onto).id)
        )
        return shapes.Alignment(map=found)

    return router


def _details(index: tgir.Index, record: tgir.StoredRecord) -> shapes.Details:
    values = {comparable(name): value for name, value in record.metadata.items()}
    entries = [
        shapes.Entry.showing(field, is_facet=field.is_facet, terms=terms)
        for field in index.field_info()
        if values.get(field.name) is not None and (terms := field.terms(values[field.name]))
    ]
    lettering = [shapes.Lettering(text=each.text, box=each.box) for each in record.lettering or ()]
    frame = index.get(record.id).frame
    return shapes.Details.showing(record, frame=frame, entries=entries, lettering=lettering)


def _facet(
    index: tgir.Index, field: tgir.FieldInfo, where: Mapping[str, object], count: int
) -> shapes.Facet:
    # Within its own filter, a field would offer no other value to add.
    others = {name: values for name, values in where.items() if name != field.name}
    if field.kind == "date":
        spans = index.histogram(field.name, where=others)
        bins = [shapes.Bin(first=first, last=last, count=held) for first, last, held in spans]
        return shapes.Facet.showing(field, values=[], histogram=bins)
    found = index.values(field.name, where=others, count=count)
    return shapes.Facet.showing(field, values=_values(found), histogram=[])


def _values(found: list[tuple[str, int]]) -> list[shapes.Value]:
    return [shapes.Value(value=value, count=records) for value, records in found]
