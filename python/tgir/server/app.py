"""Assembles the application from its routes, its page and its error handlers."""

import logging
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

import tgir
from tgir.server import shapes
from tgir.server.auth import AuthMiddleware, refusal
from tgir.server.duplicates import duplicate_routes
from tgir.server.iiif import iiif_routes
from tgir.server.lanes import Lanes
from tgir.server.languages import LANGUAGES, Language
from tgir.server.links import OWN_GAPS, gaps_in
from tgir.server.matches import match_routes
from tgir.server.metrics import Metrics, MetricsMiddleware, metric_routes
from tgir.server.originals import OriginalsMonitor
from tgir.server.pictures import PictureResponder, thumbnail_routes
from tgir.server.records import record_routes
from tgir.server.review import review_routes
from tgir.server.searching import SearchRunner, search_routes
from tgir.server.settings import Settings
from tgir.server.thumbnails import Thumbnails
from tgir.store.filters import comparable
from tgir.text.messages import Message

PAGE = Path(__file__).with_name("page")

logger = logging.getLogger(__name__)


def create_app(index: tgir.Index, settings: Settings | None = None) -> FastAPI:
    """Build the ASGI application that serves an index's search page and HTTP API.

    When the application starts, it loads the networks and begins to keep the thumbnail cache up to
    date. It answers only to loopback's host names, unless `settings.hosts` has others.

    Args:
        index: The index to serve. To serve only a part, pass a view from `Index.restricted`.
        settings: Who may ask, and for how much. The default is `Settings()`.

    Returns:
        The application, for any ASGI server.

    Raises:
        InputError: The settings are public, and `index` is not a view that names its fields.
            Or a link or a label names a field that `index` does not show.
    """
    settings = settings or Settings()
    if settings.public and (index.restriction is None or index.restriction.fields is None):
        raise tgir.InputError(
            "--public needs --fields, so that no column is published by oversight. Name those that "
            "anyone may see, or none with --fields ''."
        )
    _require_shown_fields(index, settings)
    originals, metrics = OriginalsMonitor(index), Metrics(settings)
    thumbnails = Thumbnails(index, settings.cache, settings.cache_mb)
    lanes = Lanes(settings, cores=index.settings.threads)
    searches = SearchRunner(index, settings, originals, lanes)
    pictures = PictureResponder(thumbnails, originals, lanes)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        try:
            await run_in_threadpool(index.load)
        except tgir.Error as error:  # Browsing and searches by id work without the networks.
            logger.warning("Some searches will fail. %s", error)
        stop = threading.Event()
        for chore in (thumbnails.keep_current, thumbnails.keep_ahead):
            threading.Thread(target=chore, args=[stop], name="tgir-worker-thumbnails").start()
        try:
            yield
        finally:
            stop.set()
            lanes.close()

    app = FastAPI(
        title="tgir",
        summary="Text-guided image retrieval for photographic archives. Read-only.",
        version=version("tgir"),
        docs_url=None,  # FastAPI's documentation pages load scripts from other sites.
        redoc_url=None,
        lifespan=lifespan,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.index, app.state.settings = index, settings
    checks = [Depends(_require_known_parameters)]
    if settings.token:  # This only puts the token in /openapi.json. The middleware checks it.
        checks.append(Depends(HTTPBearer(auto_error=False)))
    for router in (
        search_routes(index, settings, searches, metrics),
        match_routes(index, settings, searches),
        record_routes(index, settings, originals, lanes),
        thumbnail_routes(index, pictures, lanes),
        duplicate_routes(index, settings, lanes),
        *([] if settings.public else [review_routes(index, settings, lanes)]),
        iiif_routes(index, settings, searches, pictures, lanes),
    ):
        app.include_router(
            router,
            responses={"4XX": {"model": shapes.Refusal}, "5XX": {"model": shapes.Refusal}},
            dependencies=checks,
        )
    app.include_router(metric_routes(index, settings, metrics, lanes))
    if logo := settings.logo:
        app.add_route("/logo", lambda request: FileResponse(logo), include_in_schema=False)
    app.mount("/", StaticFiles(directory=PAGE, html=True))
    for kind in (HTTPException, RequestValidationError, tgir.Error):
        app.add_exception_handler(kind, _error_response)
    app.add_middleware(AuthMiddleware, settings=settings)
    app.add_middleware(MetricsMiddleware, metrics=metrics)
    return app


def _require_shown_fields(index: tgir.Index, settings: Settings) -> None:
    """Refuse a label or a link's gap that is misspelt, or that names a hidden field."""
    gaps = {gap for address in settings.addresses for gap in gaps_in(address)}
    named = gaps.difference(OWN_GAPS).union(map(comparable, settings.labels))
    if not (named and len(index)):
        return
    shown = sorted(field.name for field in index.field_info())
    if unknown := sorted(named.difference(shown)):
        raise tgir.InputError(
            f"A link or a label names the field {unknown[0]!r}, which this server does not show. "
            f"It shows: {', '.join(shown) or 'none'}."
        )


async def _require_known_parameters(request: Request) -> None:
    """Answer 400 to a query parameter that is unknown, or that is repeated but is not a list.

    A misspelt filter that was dropped in silence would show what it was meant to hide.
    """
    operation = request.app.openapi()["paths"][request.scope["route"].path][request.method.lower()]
    declared = (each for each in operation.get("parameters", ()) if each["in"] == "query")
    kinds = {each["name"]: each["schema"].get("type") for each in declared}
    for name in request.query_params:
        if name not in kinds:
            known = ", ".join(kinds) or "none"
            raise HTTPException(
                400, f"There is no parameter {name!r:.80}. This route takes: {known}."
            )
        if kinds[name] != "array" and len(request.query_params.getlist(name)) > 1:
            raise HTTPException(400, f"The parameter {name} is given twice. Give it once.")


async def _error_response(request: Request, error: Exception) -> Response:
    """Turn an exception into a JSON refusal. A fault of the server's own is only logged."""
    headers, otherwise = None, Message("The request cannot be answered as it stands.")
    if isinstance(error, HTTPException):
        status, said, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError):
        status, said = 400, " ".join(f"{f['loc'][-1]}: {f['msg']}." for f in error.errors())
    elif isinstance(error, tgir.InputError):
        status, said = 400, error.args[0]
    else:
        logger.error("%s", error)  # The message names paths, which a caller must not see.
        status, said = 500, Message("The server cannot use its index or models. Its log says why.")
    if isinstance(error.__cause__, tgir.TooLargeError):
        otherwise = Message("The picture has too many pixels. Use a smaller copy.")
    elif isinstance(error.__cause__, tgir.ImageError):
        otherwise = Message("The file cannot be read as a picture.")
    language = Language.accepted(request.headers.get("accept-language", ""))
    if language.code == LANGUAGES[0] or isinstance(said, Message):
        return refusal(status, language.say(said), headers)
    # The errors that only a programmer or a decoder can cause exist only in English.
    return refusal(status, language.say(otherwise), headers, detail=said)
