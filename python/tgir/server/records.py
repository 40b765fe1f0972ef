"""The routes that show what an index holds."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query

import tgir
from tgir.server import shapes
from tgir.server.executor import BoundedExecutor
from tgir.server.originals import Originals
from tgir.server.settings import Settings
from tgir.store.filters import Where, parse_where

JPEG: dict[int | str, dict[str, Any]] = {200: {"content": {"image/jpeg": {}}}}
HURRIED_SECONDS = 0.5


def require(index: tgir.Index, record_id: str, where: Where = None) -> tgir.StoredRecord:
    """One that the filter stops gets the same answer as one that is not there."""
    if not (record := index.get_many([record_id], where).get(record_id)):
        raise HTTPException(404, "The index has no record with that id.")
    return record


def record_routes(
    index: tgir.Index, settings: Settings, originals: Originals, executor: BoundedExecutor
) -> APIRouter:
    router = APIRouter()
    most, usual = Query(ge=1, le=settings.max_k), min(50, settings.max_k)

    @router.get("/health")
    async def health() -> shapes.Health:
        """Answers if the index can be read, however many searches are waiting."""
        images, is_whole = await executor.run(lambda: (len(index), originals.are_there()))
        return shapes.Health(status="ok" if is_whole else "originals missing", images=images)

    @router.get("/collection")
    async def collection() -> shapes.Collection:
        """What this index holds and can do, and the server's limits."""
        images, fields = await executor.run(lambda: (len(index), index.fields()))
        return shapes.Collection(
            name=index.path.name.removesuffix(".tgir").encode(errors="replace").decode(),
            images=images,
            fields=fields,
            can_locate=bool(index.recipe.localiser),
            can_find_duplicates=bool(index.recipe.cells),
            max_k=settings.max_k,
            max_upload_mb=settings.max_upload_mb,
        )

    @router.get("/record")
    async def record(id: shapes.Id, where: shapes.Where) -> shapes.Details:
        """One record's caption, metadata and frame."""
        found = await executor.run(lambda: index.get(require(index, id, parse_where(where)).id))
        return shapes.Details.showing(found, frame=found.frame)

    @router.get("/records")
    async def records(
        where: shapes.Where, start: shapes.Start = 0, count: Annotated[int, most] = usual
    ) -> shapes.Records:
        """A page of the collection, in the order of its ids."""
        passing = parse_where(where)
        total, page = await executor.run(
            lambda: (index.count(passing), index.records(passing, start=start, count=count))
        )
        return shapes.Records(total=total, records=list(map(shapes.Record.showing, page)))

    @router.get("/values")
    async def values(
        field: str, where: shapes.Where, containing: str = "", count: Annotated[int, most] = usual
    ) -> list[shapes.Value]:
        """A metadata field's commonest values."""
        found = await executor.run(
            lambda: index.values(
                field, containing=containing, count=count, where=parse_where(where)
            )
        )
        return [shapes.Value(value=value, count=records) for value, records in found]

    return router
