"""The routes that run the networks: search, locate, and the preview of an upload."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response

import tgir
from tgir.localise.text import require_words
from tgir.pictures.boxes import parse_box
from tgir.render import hits_csv
from tgir.server import shapes
from tgir.server.lanes import Lane, Lanes
from tgir.server.languages import Asked, Language
from tgir.server.metrics import Metrics
from tgir.server.originals import OriginalsMonitor
from tgir.server.presenting import Presenter, Presenting
from tgir.server.records import JPEG, require_record
from tgir.server.settings import MOST_HITS, Settings
from tgir.server.shapes import BoxText, QueryId
from tgir.server.thumbnails import SIDES, as_jpeg
from tgir.server.uploads import BODY, UploadBudget, require_public_format
from tgir.store.filters import parse_where
from tgir.text.messages import Message
from tgir.text.requests import parse

T = TypeVar("T")
Answer = Callable[[list[tgir.Hit]], T]
"""A function that turns a search's hits into a route's answer."""
CSV: shapes.Responses = {200: {"content": {"text/csv": {}}}}
# Each example and each excluded thing costs about one search, and each hit may be verified.
# A search that has more of either than this is bulk work.
FEW_EXAMPLES, FEW_HITS = 4, 500
CHOSEN = Message("It was chosen as an example.")


@dataclass
class SearchParameters:
    """The query parameters that all search routes share, which FastAPI fills in.

    The attribute `arguments` holds them parsed, as the keyword arguments of `Index.search`.
    """

    where: shapes.Where
    like: shapes.Marked
    unlike: shapes.Marked
    text: shapes.Words = None
    box: BoxText = None
    without: shapes.Without = None
    start: Annotated[int, Query(ge=0, le=MOST_HITS, description="How many hits to skip.")] = 0
    sort: shapes.Sort = None
    correct: Annotated[bool, Query(description="Whether to correct misspelt words.")] = True
    literal: Annotated[
        bool, Query(description="If true, no period, exclusion or phrase is read in `text`.")
    ] = False
    rerank: Annotated[bool, Query(description="If false, the re-ranking is skipped.")] = True
    using: shapes.Using = None
    at_least: shapes.AtLeast = "weak"

    def __post_init__(self) -> None:
        self.arguments: dict[str, Any] = asdict(self) | {
            "box": parse_box(self.box),
            "where": parse_where(self.where),
        }

    @property
    def looks_into_picture(self) -> bool:
        """Whether the search has a box or words, for which a query record must be decoded."""
        return self.box is not None or self.text is not None

    @property
    def is_first_try(self) -> bool:
        """Whether this is a search's first page, with all its hits and nothing to narrow it."""
        is_narrowed = self.where or self.like or self.unlike or self.without
        return not (self.start or is_narrowed) and self.at_least == "weak"

    def lane(self, k: int, *, has_id: bool = False, has_upload: bool = False) -> Lane:
        """Choose the lane that suits the cost of this search for `k` hits.

        `has_id` and `has_upload` say whether the query picture is a record or an upload.
        """
        excluded = self.without.split(",") if self.without else []
        examples = len(self.like) + len(self.unlike) + len(excluded)
        if self.text and not self.literal and (parsed := parse(require_words(self.text))):
            examples = max(len(parsed.subjects), 1) * (examples + len(parsed.without) + 1) - 1
        if examples > FEW_EXAMPLES or self.start + k > FEW_HITS:
            return Lane.BULK
        if has_id and self.looks_into_picture:
            return Lane.REGION_SEARCH
        # To sort the hits of a picture, far more than `k` of them are verified.
        if examples or has_upload or (has_id and self.sort):
            return Lane.PICTURE_SEARCH
        return Lane.QUICK_SEARCH


Parameters = Annotated[SearchParameters, Depends()]


class SearchRunner:
    """The runner of searches and other work on a record or an upload, each in its proper lane."""

    def __init__(
        self, index: tgir.Index, settings: Settings, originals: OriginalsMonitor, lanes: Lanes
    ) -> None:
        self._index, self._settings = index, settings
        self._originals, self._lanes = originals, lanes
        self._uploads = UploadBudget(settings)

    async def search(
        self,
        request: Request,
        parameters: SearchParameters,
        record_id: str | None,
        k: int,
        present: Answer[T],
    ) -> T:
        """Search for `k` hits, with a record as the query picture unless `record_id` is None.

        The same worker thread then passes the hits to `present`, whose result is returned.
        """
        return await self.with_record(
            request,
            record_id,
            lambda: present(self._index.search(id=record_id, k=k, **parameters.arguments)),
            lane=parameters.lane(k, has_id=record_id is not None),
            reads_original=parameters.looks_into_picture,
        )

    async def search_by_upload(
        self, request: Request, parameters: SearchParameters, k: int, present: Answer[T]
    ) -> T:
        """Search for `k` hits by the picture in the request's body, and return `present(hits)`."""
        return await self.with_upload(
            request,
            lambda image: present(self._index.search(image=image, k=k, **parameters.arguments)),
            lane=parameters.lane(k, has_upload=True),
        )

    async def with_upload(
        self, request: Request, task: Callable[[bytes], T], lane: Lane = Lane.PICTURE_SEARCH
    ) -> T:
        """Check the picture in the request's body, and return `task(its bytes)`, run in `lane`.

        Raises:
            HTTPException: The upload stalls, is too large, is unreadable, or is in a format that
                this server does not take.
        """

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
        lane: Lane = Lane.REGION_SEARCH,
        reads_original: bool = True,
    ) -> T:
        """Run a task about a record in `lane`, and return its result.

        Args:
            request: The task is skipped if this request's client leaves while it waits.
            record_id: The record that must exist, or None if the task needs none.
            task: What to call, on a worker thread.
            lane: The kind of work that the task does.
            reads_original: Whether the task decodes the record's original. For a remote one, it
                then runs in that host's copy of the lane.

        Raises:
            HTTPException: 404 if the record is not there, or its original cannot be read.
        """

        def look_up() -> tgir.StoredRecord | None:
            return None if record_id is None else require_record(self._index, record_id)

        def checked() -> T:
            look_up()  # The record may have been closed while the task waited.
            with self._originals.hiding_paths():
                return task()

        # Where the original lies decides which lane reads it.
        needs_host = reads_original and record_id is not None
        record = await self._lanes.run(Lane.LOOKUP, look_up) if needs_host else None
        return await self._lanes.run(lane, checked, reading=record, request=request)


def for_export(
    index: tgir.Index, language: Language, chosen: list[str], hits: list[tgir.Hit]
) -> list[tgir.Hit]:
    """Put the `chosen` records before the hits, and all reasons in the reader's language."""
    score = max((hit.score for hit in hits), default=0)
    first = [
        tgir.Hit(each.id, score, each.caption, each.metadata, match="named", why=CHOSEN)
        for each in index.get_many(chosen).values()
    ]
    return [replace(hit, why=language.say(hit.why)) for hit in (*first, *hits)]


def search_routes(
    index: tgir.Index, settings: Settings, searches: SearchRunner, metrics: Metrics
) -> APIRouter:
    """Build the router for /api/search, /api/search.csv, /api/locate and /api/preview."""
    router, default_k = APIRouter(prefix="/api"), min(10, settings.max_k)
    page_limit, csv_limit = shapes.how_many(settings.max_k), shapes.how_many(MOST_HITS)

    def answer(
        presenter: Presenter, parameters: SearchParameters, hits: list[tgir.Hit]
    ) -> shapes.Hits:
        """Add the text's reading and what each hit's card shows, and drop any hit that has gone."""
        records = index.get_many(hit.id for hit in hits)
        remaining = (hit for hit in hits if hit.id in records)
        shown = [
            presenter.record(
                shapes.Hit, records[hit.id], **vars(hit) | {"why": presenter.reason(hit.why)}
            )
            for hit in remaining
        ]
        if parameters.text is None:
            return shapes.Hits(hits=shown, reading=None)
        read = index.interpret(parameters.text, literal=parameters.literal, using=parameters.using)
        return shapes.Hits(hits=shown, reading=shapes.Reading.from_request(read))

    def as_table(language: Language, chosen: list[str], hits: list[tgir.Hit]) -> Response:
        headers = {"Content-Disposition": 'attachment; filename="hits.csv"'}
        table = hits_csv(for_export(index, language, chosen, hits))
        return Response(table, headers=headers, media_type="text/csv")

    @router.get("/search")
    async def search(
        request: Request,
        presenter: Presenting,
        parameters: Parameters,
        id: QueryId = None,
        k: Annotated[int, page_limit] = default_k,
    ) -> shapes.Hits:
        """Search by words, by a record, or by a region or a named thing in a record.

        `text` alone searches the collection. With `id`, it names the thing in that record's picture
        to look for. `like`, `unlike` and `without` refine a search, and `where` filters it. The
        best hits come first. `reading` gives any period, exclusions and phrases that `text` holds.
        """
        found = await searches.search(
            request, parameters, id, k, partial(answer, presenter, parameters)
        )
        has_match = any(hit.match != "weak" for hit in found.hits)
        if id is None and parameters.text and parameters.is_first_try and not has_match:
            metrics.found_nothing(parameters.text)
        return found

    @router.post("/search", openapi_extra=BODY)
    async def search_by_upload(
        request: Request,
        presenter: Presenting,
        parameters: Parameters,
        k: Annotated[int, page_limit] = default_k,
    ) -> shapes.Hits:
        """Search by the picture that you send as the body. It is not kept.

        `box` or `text` picks out a region or a thing in that picture.
        """
        return await searches.search_by_upload(
            request, parameters, k, partial(answer, presenter, parameters)
        )

    @router.get("/search.csv", response_class=Response, responses=CSV)
    async def search_as_csv(
        request: Request,
        language: Asked,
        parameters: Parameters,
        id: QueryId = None,
        k: Annotated[int, csv_limit] = default_k,
        examples: shapes.Examples = False,
    ) -> Response:
        """Search as GET /api/search does, and return the hits as a CSV file for a spreadsheet."""
        present = partial(as_table, language, parameters.like if examples else [])
        return await searches.search(request, parameters, id, k, present)

    @router.post("/search.csv", openapi_extra=BODY, response_class=Response, responses=CSV)
    async def search_by_upload_as_csv(
        request: Request,
        language: Asked,
        parameters: Parameters,
        k: Annotated[int, csv_limit] = default_k,
        examples: shapes.Examples = False,
    ) -> Response:
        """Search by the picture that you send as the body, and return the hits as a CSV file."""
        present = partial(as_table, language, parameters.like if examples else [])
        return await searches.search_by_upload(request, parameters, k, present)

    @router.get("/locate")
    async def locate(
        request: Request, id: shapes.Id, text: str, box: BoxText = None
    ) -> shapes.Location:
        """Find where `text` points in a record's picture, or within `box`, as a heatmap."""
        part = parse_box(box)
        return await searches.with_record(
            request, id, lambda: _shown_location(index.locate(text, id=id, box=part))
        )

    @router.post("/locate", openapi_extra=BODY)
    async def locate_in_upload(request: Request, text: str, box: BoxText = None) -> shapes.Location:
        """Find where `text` points in the picture that you send as the body, as a heatmap."""
        part = parse_box(box)
        return await searches.with_upload(
            request, lambda image: _shown_location(index.locate(text, image=image, box=part))
        )

    @router.post("/preview", openapi_extra=BODY, response_class=Response, responses=JPEG)
    async def preview(request: Request) -> Response:
        """Convert the picture that you send as the body to an upright JPEG of up to 1,600 px.

        The response's Picture-Size header has the full upright size as WIDTH,HEIGHT. A `box` is
        measured in those pixels.
        """

        def task(content: bytes) -> Response:
            picture = tgir.read_picture(content, enough=SIDES["large"] // 2)
            size = {"Picture-Size": "{},{}".format(*picture.size)}
            return Response(as_jpeg(picture, SIDES["large"]), headers=size, media_type="image/jpeg")

        return await searches.with_upload(request, task)

    return router


def _shown_location(found: tgir.Location) -> shapes.Location:
    """Convert a location to its API form, with the heatmap rounded to three decimals."""
    grid = found.heatmap.grid.astype(float).round(3).tolist()
    return shapes.Location(
        size=found.size,
        area=found.area,
        grid=grid,
        peak=found.peak,
        focus=found.focus,
        found=found.found,
    )
