"""Serving pictures, by record id alone."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

import tgir
from tgir.server import shapes
from tgir.server.executor import BoundedExecutor
from tgir.server.originals import Originals
from tgir.server.records import HURRIED_SECONDS, JPEG, require
from tgir.server.thumbnails import TILES, Thumbnails, name_of
from tgir.server.tiles import tile_of
from tgir.store.filters import parse_where


class Pictures:
    """Answers with thumbnails and tiles, and has each made once for all who ask."""

    def __init__(
        self,
        thumbnails: Thumbnails,
        originals: Originals,
        lookups: BoundedExecutor,
        decoding: BoundedExecutor,
        tiling: BoundedExecutor,
    ) -> None:
        self._thumbnails, self._originals = thumbnails, originals
        self._lookups, self._decoding, self._tiling = lookups, decoding, tiling
        self._making: dict[str, asyncio.Task[bytes]] = {}

    async def answer(
        self,
        request: Request,
        record: tgir.StoredRecord,
        size: str,
        tile: str | None = None,
        wait: bool = True,
    ) -> Response:
        """With a thumbnail, or with a `tile` of the size TILES."""
        with self._originals.unnamed():
            name = await self._lookups.run(lambda: name_of(record, size))
            tag = {"ETag": f'"{name.rpartition("-")[2]}"'}
            if tag["ETag"] in request.headers.get("if-none-match", ""):
                return Response(None, 304, tag)
            if not (content := await self._lookups.run(lambda: self._thumbnails.kept(name, tile))):
                task = self._made(record, size, name)
                await asyncio.wait([task], timeout=None if wait else HURRIED_SECONDS)
                if not task.done():
                    return Response(None, 202, {"Retry-After": "1"})
                content = tile_of(task.result(), tile) if tile else task.result()
        return Response(content, 200, tag, "image/jpeg")

    def _made(self, record: tgir.StoredRecord, size: str, name: str) -> asyncio.Task[bytes]:
        """To the end, even if those who asked leave."""

        def forget(task: asyncio.Task[bytes]) -> None:
            has_failed = not task.cancelled() and isinstance(task.exception(), tgir.ImageError)
            # Whoever was in a hurry must come back to the failure, and not start it again.
            task.get_loop().call_later(60 * has_failed, self._making.pop, name)

        if name not in self._making:
            executor = self._tiling if size == TILES else self._decoding
            work = executor.run(lambda: self._thumbnails.make(record, size, name))
            self._making[name] = asyncio.create_task(work)
            self._making[name].add_done_callback(forget)
        return self._making[name]


def thumbnail_routes(index: tgir.Index, pictures: Pictures, executor: BoundedExecutor) -> APIRouter:
    """GET /api/thumbnail."""
    router = APIRouter(prefix="/api")

    @router.get("/thumbnail", response_class=Response, responses={**JPEG, 202: {}, 304: {}})
    async def thumbnail(
        request: Request,
        id: shapes.Id,
        where: shapes.Where,
        size: Annotated[Literal["small", "large"], Query(description="480 or 1600 px.")] = "small",
        wait: shapes.Wait = True,
    ) -> Response:
        """A record's picture, upright."""
        record = await executor.run(lambda: require(index, id, parse_where(where)))
        return await pictures.answer(request, record, size, wait=wait)

    return router
