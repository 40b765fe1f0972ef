"""The routes that show what an index holds."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query

import tgir
from tgir.server import shapes
from tgir.server.lane import Lane
from tgir.server.settings import Settings

JPEG: dict[int | str, dict[str, Any]] = {200: {"content": {"image/jpeg": {}}}}
HURRIED_SECONDS = 0.5

logger = logging.getLogger(__name__)


def require(index: tgir.Index, record_id: str) -> tgir.StoredRecord:
    if not (record := index.get_many([record_id]).get(record_id)):
        raise HTTPException(404, f"The index has no record {record_id!r:.200}.")
    return record


@contextmanager
def originals_unnamed() -> Iterator[None]:
    """Where the originals lie is the server's business."""
    try:
        yield
    except tgir.ImageError as error:
        logger.info("%s", error)
        raise HTTPException(404, "This record's original is missing or cannot be read.") from error


def record_routes(index: tgir.Index, settings: Settings, lane: Lane) -> APIRouter:
    router = APIRouter()
    most, usual = Query(ge=1, le=settings.max_k), min(50, settings.max_k)

    @router.get("/health")
    async def health() -> shapes.Health:
        """Answers if the index can be read, however many searches are waiting."""
        return shapes.Health(images=await lane.run(index.count))

    @router.get("/collection")
    async def collection() -> shapes.Collection:
        """What this index holds and can do, and the server's limits."""
        images, fields = await lane.run(lambda: (len(index), index.fields()))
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
    async def record(id: shapes.Id) -> shapes.Record:
        return shapes.Record.showing(await lane.run(lambda: require(index, id)))

    @router.get("/records")
    async def records(
        where: shapes.Where, start: shapes.Start = 0, count: Annotated[int, most] = usual
    ) -> shapes.Records:
        """A page of the collection, in the order of its ids."""
        passing = shapes.conditions(where)
        total, page = await lane.run(
            lambda: (index.count(passing), index.records(passing, start=start, count=count))
        )
        return shapes.Records(total=total, records=list(map(shapes.Record.showing, page)))

    @router.get("/values")
    async def values(
        field: str, containing: str = "", count: Annotated[int, most] = usual
    ) -> list[shapes.Value]:
        """A metadata field's commonest values."""
        found = await lane.run(lambda: index.values(field, containing=containing, count=count))
        return [shapes.Value(value=value, count=records) for value, records in found]

    return router
