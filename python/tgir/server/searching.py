"""The routes that run networks: search and locate."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response

import tgir
from tgir.pictures.boxes import parse_box
from tgir.render import hits_csv
from tgir.server import shapes
from tgir.server.lanes import Lane, Lanes
from tgir.server.originals import Originals
from tgir.server.records import JPEG, require
from tgir.server.settings import MOST_HITS, Settings
from tgir.server.shapes import BoxText, QueryId, Where
from tgir.server.thumbnails import SIDES, as_jpeg
from tgir.server.uploads import BODY, Uploads, require_public_format
from tgir.store.filters import parse_where

T = TypeVar("T")
CSV: shapes.Responses = {200: {"content": {"text/csv": {}}}}
# Each example and each excluded thing costs about one search, and each hit may be verified.
# A search that has more of either than this is bulk work.
FEW_EXAMPLES, FEW_HITS = 4, 500


@dataclass(frozen=True)
class Search:
    """The arguments of `Index.search` that a request gives, apart from its picture and `k`."""

    arguments: dict[str, Any]

    def __call__(self, index: tgir.Index, **more: Any) -> list[tgir.Hit]:
        return index.search(**self.arguments, **more)

    @property
    def looks_into_picture(self) -> bool:
        """Whether a record that it is given must be decoded, to find a box or a named thing."""
        return self.arguments["box"] is not None or self.arguments["text"] is not None

    def lane(self, k: int, *, has_id: bool = False, has_upload: bool = False) -> Lane:
        """Choose the lane that suits its cost, when it is asked for `k` hits."""
        given = self.arguments
        excluded = given["without"].split(",") if given["without"] else []
        examples = len(given["like"]) + len(given["unlike"]) + len(excluded)
        if examples > FEW_EXAMPLES or given["start"] + k > FEW_HITS:
            return Lane.BULK
        # To sort the hits of a picture, far more than `k` of them are verified.
        if examples or has_upload or (has_id and (self.looks_into_picture or given["sort"])):
            return Lane.PICTURE_SEARCH
        return Lane.QUICK_SEARCH


class Searches:
    """Runs each task that needs the networks in its lane, on a record or on an upload."""

    def __init__(
        self, index: tgir.Index, settings: Settings, originals: Originals, lanes: Lanes
    ) -> None:
        self._index, self._settings = index, settings
        self._originals, self._lanes = originals, lanes
        self._uploads = Uploads(settings.max_upload_mb, at_once=settings.workers + settings.queue)

    async def search(
        self,
        request: Request,
        find: Search,
        record_id: str | None,
        k: int,
        present: Callable[[list[tgir.Hit]], T],
    ) -> T:
        """Search by a record, or with no picture, and have the same worker `present` the hits."""
        return await self.with_record(
            request,
            record_id,
            lambda: present(find(self._index, id=record_id, k=k)),
            lane=find.lane(k, has_id=record_id is not None),
            reads_original=find.looks_into_picture,
        )

    async def search_by_upload(
        self, request: Request, find: Search, k: int, present: Callable[[list[tgir.Hit]], T]
    ) -> T:
        """Search by the request's body, and have the same worker `present` the hits."""
        return await self.with_upload(
            request,
            lambda image: present(find(self._index, image=image, k=k)),
            lane=find.lane(k, has_upload=True),
        )

    async def with_upload(
        self, request: Request, task: Callable[[bytes], T], lane: Lane = Lane.PICTURE_SEARCH
    ) -> T:
        """Give `task` the request's body, once that is known to be a picture within the limits."""

        def checked(content: bytes) -> T:
            with self._index.settings.applied():
                tgir.check_picture(content, megapixels=self._settings.max_upload_megapixels)
                return task(content)

        async with self._uploads.body_of(request) as content:
            if self._settings.public:
                require_public_format(content)
            try:
                return await self._lanes.run(lane, lambda: checked(content), request=request)
            except tgir.ImageError as error:
                is_large = isinstance(error, tgir.TooLargeError)
                raise HTTPException(413 if is_large else 400, str(error)) from error

    async def with_record(
        self,
        request: Request,
        record_id: str | None,
        task: Callable[[], T],
        lane: Lane = Lane.PICTURE_SEARCH,
        reads_original: bool = True,
    ) -> T:
        """Run a task about a record. Answer 404 if the record or its original is not there."""

        def look_up() -> tgir.StoredRecord | None:
            return None if record_id is None else require(self._index, record_id)

        def checked() -> T:
            look_up()  # The record may have been closed while the task waited.
            with self._originals.unnamed():
                return task()

        # Where the original lies decides which lane reads it.
        needs_host = reads_original and record_id is not None
        record = await self._lanes.run(Lane.LOOKUP, look_up) if needs_host else None
        return await self._lanes.run(lane, checked, reading=record, request=request)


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
    """Read the parameters that all search routes share."""
    return Search(
        {
            "text": text,
            "box": parse_box(box),
            "where": parse_where(where),
            "like": like,
            "unlike": unlike,
            "without": without,
            "start": start,
            "sort": sort,
            "correct": correct,
            "rerank": rerank,
            "using": using,
            "at_least": at_least,
        }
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
        return await searches.search(request, find, id, k, with_sizes)

    @router.post("/search", openapi_extra=BODY)
    async def search_by_upload(
        request: Request, find: Annotated[Search, Depends(asked)], k: Annotated[int, page] = ten
    ) -> shapes.Hits:
        """Search by a picture of your own, which is not kept."""
        return await searches.search_by_upload(request, find, k, with_sizes)

    @router.get("/search.csv", response_class=Response, responses=CSV)
    async def search_as_csv(
        request: Request,
        find: Annotated[Search, Depends(asked)],
        id: QueryId = None,
        k: Annotated[int, export] = ten,
    ) -> Response:
        """The hits as a table for a spreadsheet."""
        return await searches.search(request, find, id, k, _as_csv)

    @router.post("/search.csv", openapi_extra=BODY, response_class=Response, responses=CSV)
    async def search_by_upload_as_csv(
        request: Request, find: Annotated[Search, Depends(asked)], k: Annotated[int, export] = ten
    ) -> Response:
        """The same, for a picture of your own."""
        return await searches.search_by_upload(request, find, k, _as_csv)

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
