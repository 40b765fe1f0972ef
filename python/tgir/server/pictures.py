"""Serves thumbnails and tiles. A caller names a picture by its record's id, never by a path."""

import asyncio

from fastapi import APIRouter, Request, Response

import tgir
from tgir.server import shapes
from tgir.server.lanes import Lane, Lanes
from tgir.server.originals import OriginalsMonitor
from tgir.server.records import HURRIED_SECONDS, JPEG, require_record
from tgir.server.thumbnails import TILES, Thumbnails, cache_name, is_master
from tgir.server.tiles import read_tile
from tgir.store.filters import parse_where

# An original that could not be read is not tried again for this long.
FAILURE_SECONDS = 60


class PictureResponder:
    """The responder for thumbnails and tiles, which makes each only once for all who ask for it."""

    def __init__(self, thumbnails: Thumbnails, originals: OriginalsMonitor, lanes: Lanes) -> None:
        self._thumbnails, self._originals, self._lanes = thumbnails, originals, lanes
        self._making: dict[str, asyncio.Task[bytes]] = {}

    async def answer(
        self,
        request: Request,
        record: tgir.StoredRecord,
        size: str,
        *,
        tile: str | None = None,
        wait: bool = True,
    ) -> Response:
        """Answer a request for a record's picture, from the cache or by having it made.

        Args:
            request: The request, whose If-None-Match header is honoured.
            record: The record whose picture is wanted.
            size: A key of `SIDES`, or `TILES` for a tile.
            tile: The tile's name, from `tile_name`, if the size is `TILES`.
            wait: If false, a picture that is not ready soon gets 202, and is made meanwhile.

        Returns:
            The JPEG, a 304 if the caller already has it, or a 202.
        """
        with self._originals.hiding_paths():
            checking = Lane.LOOKUP if record.source.is_remote else Lane.DISK
            name = await self._lanes.run(checking, lambda: cache_name(record, size))
            tag = {"ETag": f'"{name.rpartition("-")[2]}"'}
            if tag["ETag"] in request.headers.get("if-none-match", ""):
                return Response(status_code=304, headers=tag)
            content = await self._lanes.run(
                Lane.LOOKUP, lambda: self._thumbnails.cached(name, tile)
            )
            if not content:
                patience = None if wait else self._patience(record, size, name)
                task = self._making_task(record, size, name)
                await asyncio.wait([task], timeout=patience)
                if not task.done():
                    return Response(status_code=202, headers={"Retry-After": "1"})
                content = read_tile(task.result(), tile) if tile else task.result()
        return Response(content, headers=tag, media_type="image/jpeg")

    def _patience(self, record: tgir.StoredRecord, size: str, name: str) -> float:
        """Return how many seconds a request with `wait=false` waits for its picture to be made.

        A browser has only a few connections. One that waits for a slow picture cannot fetch a quick
        one, so it waits only if the picture may well be ready in time.
        """
        lane = _lane_for(record, size)
        is_quick = lane is Lane.THUMBNAIL and not record.source.is_remote
        starts_now = name not in self._making and self._lanes.has_free_worker(lane, record)
        return HURRIED_SECONDS if is_quick or starts_now else 0

    def _making_task(self, record: tgir.StoredRecord, size: str, name: str) -> asyncio.Task[bytes]:
        """Return the task that makes the cache file `name`, and start it if none is running.

        The task goes on even if all who asked for the picture leave.
        """

        def forget(task: asyncio.Task[bytes]) -> None:
            has_failed = not task.cancelled() and isinstance(task.exception(), tgir.ImageError)
            # A caller who got 202 must find the failure on its return, and not start over.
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


def thumbnail_routes(index: tgir.Index, pictures: PictureResponder, lanes: Lanes) -> APIRouter:
    """Build the router for GET /api/thumbnail."""
    router = APIRouter(prefix="/api")

    @router.get("/thumbnail", response_class=Response, responses={**JPEG, 202: {}, 304: {}})
    async def thumbnail(
        request: Request,
        id: shapes.Id,
        where: shapes.Where,
        size: shapes.ThumbnailSize = "small",
        wait: shapes.Wait = True,
    ) -> Response:
        """Get a record's picture as an upright JPEG.

        A record that does not pass `where`, or whose original cannot be read, answers 404.
        """
        record = await lanes.run(Lane.LOOKUP, lambda: require_record(index, id, parse_where(where)))
        return await pictures.answer(request, record, size, wait=wait)

    return router
