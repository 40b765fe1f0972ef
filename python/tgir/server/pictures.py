"""Serving pictures, by record id alone."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

import tgir
from tgir.server import shapes
from tgir.server.lanes import Lane, Lanes
from tgir.server.originals import Originals
from tgir.server.records import HURRIED_SECONDS, JPEG, require
from tgir.server.thumbnails import TILES, Thumbnails, is_master, name_of
from tgir.server.tiles import tile_of
from tgir.store.filters import parse_where

FAILURE_SECONDS = 60


class Pictures:
    """Answers with thumbnails and tiles, and has each made once for all who ask."""

    def __init__(self, thumbnails: Thumbnails, originals: Originals, lanes: Lanes) -> None:
        self._thumbnails, self._originals, self._lanes = thumbnails, originals, lanes
        self._making: dict[str, asyncio.Task[bytes]] = {}

    async def answer(
        self,
        request: Request,
        record: tgir.StoredRecord,
        size: str,
        tile: str | None = None,
        wait: bool = True,
    ) -> Response:
        """Answer with a thumbnail, or with a `tile` of the size TILES.

        Without `wait`, a picture that is not ready soon gets 202, and is made meanwhile.
        """
        with self._originals.unnamed():
            checking = Lane.LOOKUP if record.source.is_remote else Lane.DISK
            name = await self._lanes.run(checking, lambda: name_of(record, size))
            tag = {"ETag": f'"{name.rpartition("-")[2]}"'}
            if tag["ETag"] in request.headers.get("if-none-match", ""):
                return Response(None, 304, tag)
            content = await self._lanes.run(Lane.LOOKUP, lambda: self._thumbnails.kept(name, tile))
            if not content:
                patience = None if wait else self._patience(record, size, name)
                task = self._made(record, size, name)
                await asyncio.wait([task], timeout=patience)
                if not task.done():
                    return Response(None, 202, {"Retry-After": "1"})
                content = tile_of(task.result(), tile) if tile else task.result()
        return Response(content, 200, tag, "image/jpeg")

    def _patience(self, record: tgir.StoredRecord, size: str, name: str) -> float:
        """Decide for how many seconds a hurried request waits for its picture.

        A browser has only a few connections. One that waits for a slow picture cannot fetch a quick
        one, so it waits only if the picture may well be ready in time.
        """
        lane = _lane_for(record, size)
        is_quick = lane is Lane.THUMBNAIL and not record.source.is_remote
        starts_now = name not in self._making and self._lanes.has_free_worker(lane, record)
        return HURRIED_SECONDS if is_quick or starts_now else 0

    def _made(self, record: tgir.StoredRecord, size: str, name: str) -> asyncio.Task[bytes]:
        """Return the one task that makes this picture. It goes on even if all who asked leave."""

        def forget(task: asyncio.Task[bytes]) -> None:
            has_failed = not task.cancelled() and isinstance(task.exception(), tgir.ImageError)
            # Whoever was in a hurry must come back to the failure, and not start it again.
            task.get_loop().call_later(FAILURE_SECONDS if has_failed else 0, self._making.pop, name)

        if name not in self._making:
            work = self._lanes.run(
                _lane_for(record, size),
                lambda: self._thumbnails.make(record, size, name),
                reading=record,
            )
            self._making[name] = asyncio.create_task(work)
            self._making[name].add_done_callback(forget)
        return self._making[name]


def _lane_for(record: tgir.StoredRecord, size: str) -> Lane:
    if size == TILES:
        return Lane.TILING
    return Lane.MASTER if is_master(record) else Lane.THUMBNAIL


def thumbnail_routes(index: tgir.Index, pictures: Pictures, lanes: Lanes) -> APIRouter:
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
        record = await lanes.run(Lane.LOOKUP, lambda: require(index, id, parse_where(where)))
        return await pictures.answer(request, record, size, wait=wait)

    return router
