"""The application: its routes, its page, and how errors are answered."""

import logging
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

import tgir
from tgir.cores import usable_cores
from tgir.server import shapes
from tgir.server.duplicates import duplicate_routes
from tgir.server.gate import Gate, refusal
from tgir.server.lane import Lane
from tgir.server.pictures import thumbnail_routes
from tgir.server.records import record_routes
from tgir.server.searching import search_routes
from tgir.server.settings import Settings
from tgir.server.thumbnails import Thumbnails

PAGE = Path(__file__).with_name("page")
LOOKUP_THREADS, MOST_DECODERS, LIGHT_QUEUE = 8, 8, 512

logger = logging.getLogger(__name__)


def create_app(index: tgir.Index, settings: Settings | None = None) -> FastAPI:
    """An ASGI application. With no token, it answers only to loopback's names."""
    settings = settings or Settings()
    thumbnails = Thumbnails(index, settings.cache, settings.cache_mb)
    # Apart, so that neither slow masters nor a burst of searches hold up the rest.
    lanes = searches, lookups, decoding, comparing = (
        Lane(settings.workers, settings.queue),
        Lane(LOOKUP_THREADS, LIGHT_QUEUE),
        Lane(min(usable_cores(), MOST_DECODERS), LIGHT_QUEUE),
        Lane(1, 0),
    )

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        stop = threading.Event()
        threading.Thread(None, thumbnails.keep_ahead, "tgir-worker-ahead", [stop]).start()
        try:
            yield
        finally:
            stop.set()
            for lane in lanes:
                lane.close()

    app = FastAPI(
        title="tgir",
        summary="Text-guided image retrieval for photographic archives. Read-only.",
        version=version("tgir"),
        docs_url=None,  # those pages load their scripts from elsewhere
        redoc_url=None,
        lifespan=lifespan,
        generate_unique_id_function=lambda route: route.name,
    )
    for router in (
        search_routes(index, settings, searches),
        record_routes(index, settings, lookups),
        thumbnail_routes(index, thumbnails, lookups, decoding),
        duplicate_routes(index, lookups, comparing),
    ):
        app.include_router(
            router,
            prefix="/api",
            responses={"4XX": {"model": shapes.Refusal}, "5XX": {"model": shapes.Refusal}},
            # This only describes the token. The gate checks it.
            dependencies=[Depends(HTTPBearer(auto_error=False))] if settings.token else [],
        )
    app.mount("/", StaticFiles(directory=PAGE, html=True))
    for kind in (HTTPException, RequestValidationError, tgir.Error):
        app.add_exception_handler(kind, _explained)
    app.add_middleware(Gate, settings=settings)
    return app


async def _explained(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        faults = (f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors())
        return refusal(400, " ".join(faults))
    if isinstance(error, tgir.InputError):
        return refusal(400, str(error))
    logger.error("%s", error)  # it names paths
    return refusal(500, "The server cannot use its index or models. Its log says why.")
