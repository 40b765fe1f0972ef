"""What staff may learn of how the server is used. It holds nothing that tells who asked."""

import threading
import time
from collections import Counter

import prometheus_client as prometheus
from fastapi import APIRouter, Depends, HTTPException, Request, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

import tgir
from tgir.server.auth import has_token
from tgir.server.lanes import Lane, Lanes
from tgir.server.settings import Settings
from tgir.text.spelling import folded
from tgir.text.tables import as_csv

MOST_TEXTS, LONGEST_TEXT = 5000, 100
SECONDS = 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30


class Metrics:
    """One application's counters. They are kept in memory, and start again with the server."""

    def __init__(self, settings: Settings) -> None:
        self.registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        self.requests = prometheus.Counter(
            "tgir_requests", "Requests that were answered.", ["route", "status"], registry=registry
        )
        self.seconds = prometheus.Histogram(
            "tgir_request_seconds", "Time to answer.", ["route"], registry=registry, buckets=SECONDS
        )
        self.pictures = prometheus.Gauge("tgir_pictures", "Records shown.", registry=registry)
        self.waiting = prometheus.Gauge(
            "tgir_lane_tasks", "Tasks that run or wait in a lane.", ["lane"], registry=registry
        )
        self._unanswered = prometheus.Counter(
            "tgir_unanswered_searches", "Searches by words with no match.", registry=registry
        )
        self._keeps_words, self._lock = settings.count_unanswered, threading.Lock()
        self._words = Counter[str]()

    def found_nothing(self, text: str) -> None:
        """Count a search by words that had no match. The words are kept only if staff opted in."""
        self._unanswered.inc()
        # A long text is probably pasted, and one with an @ an e-mail address.
        if not self._keeps_words or len(text) > LONGEST_TEXT or "@" in text:
            return
        with self._lock:
            if len(self._words) >= MOST_TEXTS:
                self._words = Counter(dict(self._words.most_common(MOST_TEXTS // 2)))
            self._words[folded(text)] += 1

    def unanswered(self) -> list[tuple[str, int]]:
        """Return the texts that found nothing, the commonest first."""
        with self._lock:
            # The order in which they came could tie a text to a visitor.
            return sorted(self._words.items(), key=lambda each: (-each[1], each[0]))


class MetricsMiddleware:
    """ASGI middleware that counts and times requests by their route, and never by their address."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass a request on, and count it when its answer begins."""
        start, status = time.perf_counter(), 500

        async def watch(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, watch)
        finally:
            if scope["type"] == "http":
                route = getattr(scope.get("route"), "path", "") or "other"
                self._metrics.requests.labels(route, status).inc()
                self._metrics.seconds.labels(route).observe(time.perf_counter() - start)


def metric_routes(
    index: tgir.Index, settings: Settings, metrics: Metrics, lanes: Lanes
) -> APIRouter:
    """Build the router for /metrics, which is for staff alone."""

    async def require_staff(request: Request) -> None:
        token = settings.metrics_token or settings.token
        if settings.public and not token:
            raise HTTPException(404, "Not Found")
        if token and not has_token(request.headers, token):
            message = "The metrics need their token, as the header 'Authorization: Bearer TOKEN'."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})

    router = APIRouter(dependencies=[Depends(require_staff)], include_in_schema=False)

    @router.get("/metrics")
    async def all_metrics() -> Response:
        metrics.pictures.set(await lanes.run(Lane.HEALTH, lambda: len(index)))
        for lane in Lane:
            metrics.waiting.labels(lane.name.lower()).set(lanes.tasks_in(lane))
        content = prometheus.generate_latest(metrics.registry)
        return Response(content, media_type=prometheus.CONTENT_TYPE_LATEST)

    @router.get("/metrics/unanswered.csv")
    async def unanswered() -> Response:
        if not settings.count_unanswered:
            raise HTTPException(404, "This server keeps no words. See --count-unanswered.")
        table = as_csv([("words", "searches"), *metrics.unanswered()])
        return Response(table, media_type="text/csv")

    return router
