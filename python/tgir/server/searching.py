"""The routes that run networks: search and locate."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, TypeVar

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response

import tgir
from tgir.io.boxes import parse_box
from tgir.server import shapes
from tgir.server.executor import BoundedExecutor
from tgir.server.originals import Originals
from tgir.server.records import JPEG, require
from tgir.server.settings import Settings
from tgir.server.shapes import BoxText, Where
from tgir.server.thumbnails import SIDES, as_jpeg
from tgir.server.uploads import BODY, Uploads
from tgir.store.filters import parse_where

T = TypeVar("T")
Search = Callable[..., list[tgir.Hit]]
Words = Annotated[
    str | None, Query(description="Words to search for, or to point at a thing in the picture.")
]


def search_routes(
    index: tgir.Index, settings: Settings, originals: Originals, executor: BoundedExecutor
) -> APIRouter:
    router = APIRouter()
    most = Query(ge=1, le=settings.max_k, description="How many hits.")
    ten = min(10, settings.max_k)
    uploads = Uploads(settings.max_upload_mb, at_once=settings.workers + settings.queue)

    async def with_upload(request: Request, task: Callable[[bytes], T]) -> T:
        def checked(content: bytes) -> T:
            with index.settings.applied():
                tgir.check_picture(content, megapixels=settings.max_upload_megapixels)
                return task(content)

        async with uploads.body_of(request) as content:
            try:
                return await executor.run(lambda: checked(content), request)
            except tgir.ImageError as error:
                is_large = isinstance(error, tgir.TooLargeError)
                raise HTTPException(413 if is_large else 400, str(error)) from error

    async def with_record(request: Request, record_id: str | None, task: Callable[[], T]) -> T:
        def checked() -> T:
            if record_id is not None:
                require(index, record_id)
            with originals.unnamed():
                return task()

        return await executor.run(checked, request)

    def with_sizes(hits: list[tgir.Hit]) -> shapes.Hits:
        records = index.get_many(hit.id for hit in hits)
        return shapes.Hits(
            hits=[
                shapes.Hit.showing(
                    records[hit.id], score=hit.score, box=hit.box, match=hit.match, why=hit.why
                )
                for hit in hits
                if hit.id in records
            ]
        )

    async def asked(
        where: Where,
        text: Words = None,
        box: BoxText = None,
        k: Annotated[int, most] = ten,
        rerank: bool = True,
        using: shapes.Using = None,
        at_least: shapes.AtLeast = "weak",
    ) -> Search:
        """The search that the parameters describe, still to be given its picture."""
        return partial(
            index.search,
            text=text,
            box=parse_box(box),
            where=parse_where(where),
            k=k,
            rerank=rerank,
            using=using,
            at_least=at_least,
        )

    @router.get("/search")
    async def search(
        request: Request,
        find: Annotated[Search, Depends(asked)],
        id: Annotated[str | None, Query(description="Find pictures like this record.")] = None,
    ) -> shapes.Hits:
        """Search by words, by a record, or by a region or named thing in that record."""
        return await with_record(request, id, lambda: with_sizes(find(id=id)))

    @router.post("/search", openapi_extra=BODY)
    async def search_by_upload(
        request: Request, find: Annotated[Search, Depends(asked)]
    ) -> shapes.Hits:
        """Search by a picture of your own, which is not kept."""
        return await with_upload(request, lambda image: with_sizes(find(image=image)))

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
            return Response(as_jpeg(picture.image, SIDES["large"]), 200, size, "image/jpeg")

        return await with_upload(request, task)

    return router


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
