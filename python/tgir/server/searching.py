"""The routes that run networks: search and locate."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, TypeVar

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response

import tgir
from tgir.io.boxes import parse_box
from tgir.render import hits_csv
from tgir.server import shapes
from tgir.server.executor import BoundedExecutor
from tgir.server.originals import Originals
from tgir.server.records import JPEG, require
from tgir.server.settings import MOST_HITS, Settings
from tgir.server.shapes import BoxText, QueryId, Where
from tgir.server.thumbnails import SIDES, as_jpeg
from tgir.server.uploads import BODY, Uploads
from tgir.store.filters import parse_where

T = TypeVar("T")
Search = Callable[..., list[tgir.Hit]]
CSV: shapes.Responses = {200: {"content": {"text/csv": {}}}}


class Searches:
    """Runs what needs the networks, in turn, on a record or on an upload."""

    def __init__(
        self, index: tgir.Index, settings: Settings, originals: Originals, executor: BoundedExecutor
    ) -> None:
        self._index, self._settings = index, settings
        self._originals, self._executor = originals, executor
        self._uploads = Uploads(settings.max_upload_mb, at_once=settings.workers + settings.queue)

    async def with_upload(self, request: Request, task: Callable[[bytes], T]) -> T:
        """`task` gets the body, once that is known to be a picture within the limits."""

        def checked(content: bytes) -> T:
            with self._index.settings.applied():
                tgir.check_picture(content, megapixels=self._settings.max_upload_megapixels)
                return task(content)

        async with self._uploads.body_of(request) as content:
            try:
                return await self._executor.run(lambda: checked(content), request)
            except tgir.ImageError as error:
                is_large = isinstance(error, tgir.TooLargeError)
                raise HTTPException(413 if is_large else 400, str(error)) from error

    async def with_record(
        self, request: Request, record_id: str | None, task: Callable[[], T]
    ) -> T:
        """404, if the record or its original is not there."""

        def checked() -> T:
            if record_id is not None:
                require(self._index, record_id)
            with self._originals.unnamed():
                return task()

        return await self._executor.run(checked, request)


async def asked(
    where: Where,
    like: shapes.Marked,
    unlike: shapes.Marked,
    text: shapes.Words = None,
    box: BoxText = None,
    without: shapes.Without = None,
    start: Annotated[int, Query(ge=0, le=MOST_HITS, description="How many to pass over.")] = 0,
    sort: shapes.Sort = None,
    correct: Annotated[bool, Query(description="Whether to correct misspelt words.")] = True,
    rerank: bool = True,
    using: shapes.Using = None,
    at_least: shapes.AtLeast = "weak",
) -> Search:
    """The search that the parameters describe, still to be given its index, picture and `k`."""
    return partial(
        tgir.Index.search,
        text=text,
        box=parse_box(box),
        where=parse_where(where),
        like=like,
        unlike=unlike,
        without=without,
        start=start,
        sort=sort,
        correct=correct,
        rerank=rerank,
        using=using,
        at_least=at_least,
    )


def search_routes(index: tgir.Index, settings: Settings, searches: Searches) -> APIRouter:
    """Those of search, locate and preview."""
    router, ten = APIRouter(prefix="/api"), min(10, settings.max_k)
    page, export = shapes.how_many(settings.max_k), shapes.how_many(MOST_HITS)
    with_record, with_upload = searches.with_record, searches.with_upload

    def with_sizes(hits: list[tgir.Hit]) -> shapes.Hits:
        records = index.get_many(hit.id for hit in hits)
        own = shapes.Hit.model_fields.keys() - shapes.Record.model_fields.keys()
        return shapes.Hits(
            hits=[
                shapes.Hit.showing(records[hit.id], **{name: getattr(hit, name) for name in own})
                for hit in hits
                if hit.id in records
            ]
        )

    @router.get("/search")
    async def search(
        request: Request,
        find: Annotated[Search, Depends(asked)],
        id: QueryId = None,
        k: Annotated[int, page] = ten,
    ) -> shapes.Hits:
        """Search by words, by records, or by a region or named thing in a record."""
        return await with_record(request, id, lambda: with_sizes(find(index, id=id, k=k)))

    @router.post("/search", openapi_extra=BODY)
    async def search_by_upload(
        request: Request, find: Annotated[Search, Depends(asked)], k: Annotated[int, page] = ten
    ) -> shapes.Hits:
        """Search by a picture of your own, which is not kept."""
        return await with_upload(request, lambda image: with_sizes(find(index, image=image, k=k)))

    @router.get("/search.csv", response_class=Response, responses=CSV)
    async def search_as_csv(
        request: Request,
        find: Annotated[Search, Depends(asked)],
        id: QueryId = None,
        k: Annotated[int, export] = ten,
    ) -> Response:
        """The hits as a table for a spreadsheet."""
        return await with_record(request, id, lambda: _as_csv(find(index, id=id, k=k)))

    @router.post("/search.csv", openapi_extra=BODY, response_class=Response, responses=CSV)
    async def search_by_upload_as_csv(
        request: Request, find: Annotated[Search, Depends(asked)], k: Annotated[int, export] = ten
    ) -> Response:
        """The same, for a picture of your own."""
        return await with_upload(request, lambda image: _as_csv(find(index, image=image, k=k)))

    @router.get("/locate")
    async def locate(
        request: Request, id: shapes.Id, text: str, box: BoxText = None
    ) -> shapes.Location:
        """The heatmap of some words over a record's picture."""
        part = parse_box(box)
        return await with_record(request, id, lambda: _shown(index.locate(text, id=id, box=part)))

    @router.post("/locate", openapi_extra=BODY)
    async def locate_in_upload(request: Request, text: str, box: BoxText = None) -> shapes.Location:
        """The same, over a picture of your own."""
        part = parse_box(box)
        return await with_upload(request, lambda i: _shown(index.locate(text, image=i, box=part)))

    @router.post("/preview", openapi_extra=BODY, response_class=Response, responses=JPEG)
    async def preview(request: Request) -> Response:
        """Your own picture as a JPEG. The header Picture-Size has its upright WIDTH,HEIGHT."""

        def task(content: bytes) -> Response:
            picture = tgir.read_picture(content, enough=SIDES["large"] // 2)
            size = {"Picture-Size": "{},{}".format(*picture.size)}
            return Response(as_jpeg(picture, SIDES["large"]), 200, size, "image/jpeg")

        return await with_upload(request, task)

    return router


def _as_csv(hits: list[tgir.Hit]) -> Response:
    saved = {"Content-Disposition": 'attachment; filename="hits.csv"'}
    return Response(hits_csv(hits), 200, saved, "text/csv")


def _shown(found: tgir.Location) -> shapes.Location:
    grid = found.heatmap.grid.astype(float).round(3).tolist()
    return shapes.Location(
        size=found.size,
        area=found.area,
        grid=grid,
        peak=found.peak,
        focus=found.focus,
        found=found.found,
    )
