"""The route that serves pictures, by record id alone."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

import tgir
from tgir.server import shapes
from tgir.server.executor import BoundedExecutor
from tgir.server.originals import Originals
from tgir.server.records import HURRIED_SECONDS, JPEG, require
from tgir.server.thumbnails import Thumbnails, name_of
from tgir.store.filters import parse_where


def thumbnail_routes(
    index: tgir.Index,
    thumbnails: Thumbnails,
    originals: Originals,
    executor: BoundedExecutor,
    decoding: BoundedExecutor,
) -> APIRouter:
    router, making = APIRouter(), dict[str, asyncio.Task[bytes]]()

    def made(record_id: str, size: str, name: str) -> asyncio.Task[bytes]:
        """Once for all who ask, and to the end even if they leave."""

        def forget(task: asyncio.Task[bytes]) -> None:
            has_failed = not task.cancelled() and isinstance(task.exception(), tgir.ImageError)
            # Whoever was in a hurry must come back to the failure, and not start it again.
            task.get_loop().call_later(60 * has_failed, making.pop, name)

        if name not in making:
            work = decoding.run(lambda: thumbnails.make(record_id, size, name))
            making[name] = asyncio.create_task(work)
            making[name].add_done_callback(forget)
        return making[name]

    @router.get("/thumbnail", response_class=Response, responses={**JPEG, 202: {}, 304: {}})
    async def thumbnail(
        request: Request,
        id: shapes.Id,
        where: shapes.Where,
        size: Annotated[Literal["small", "large"], Query(description="480 or 1600 px.")] = "small",
        wait: Annotated[bool, Query(description="If false, a slow one gives 202 for now.")] = True,
    ) -> Response:
        """A record's picture, upright."""
        with originals.unnamed():
            name = await executor.run(lambda: name_of(require(index, id, parse_where(where)), size))
            tag = {"ETag": f'"{name.rpartition("-")[2]}"'}
            if tag["ETag"] in request.headers.get("if-none-match", ""):
                return Response(None, 304, tag)
            if not (content := await executor.run(lambda: thumbnails.kept(name))):
                task = made(id, size, name)
                await asyncio.wait([task], timeout=None if wait else HURRIED_SECONDS)
                if not task.done():
                    return Response(None, 202, {"Retry-After": "1"})
                content = task.result()
        return Response(content, 200, tag, "image/jpeg")

    return router
