"""What every request passes first: the Host header, its origin, and the token."""

import hmac
import ipaddress
import re
from collections.abc import Mapping

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tgir.server.settings import ORIGIN, Settings

SAFETY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; object-src 'none'; base-uri 'none'; "
        "form-action 'self'; frame-ancestors 'self'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}
PREFLIGHT_HEADERS = {
    "Access-Control-Allow-Methods": "GET",
    "Access-Control-Allow-Headers": "Accept, Authorization, Content-Type",
}


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"error": message.encode(errors="replace").decode()}, status, headers)


class AuthMiddleware:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._token = app, settings.token
        self._hosts = {"localhost", *(host.lower() for host in settings.hosts)}
        self._origins = set(map(_origin, settings.origins))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        viewer = self._viewer(scope)

        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                (headers := MutableHeaders(scope=message)).update(SAFETY_HEADERS)
                if viewer:
                    headers["Access-Control-Allow-Origin"] = viewer
                    headers["Cross-Origin-Resource-Policy"] = "cross-origin"
                if self._origins:
                    headers.add_vary_header("Origin")
            await send(message)

        await (self._interception(scope, viewer) or self._app)(scope, receive, send_safely)

    def _viewer(self, scope: Scope) -> str | None:
        """The origin of a viewer that may have this answer. It gets only the IIIF routes'."""
        if "/iiif/" not in scope["path"] or "/api/" in scope["path"]:
            return None
        if "*" in self._origins:
            return "*"
        headers = Headers(scope=scope)
        # An <img> names its site only as the referrer.
        origin = _origin(headers.get("origin") or headers.get("referer", ""))
        return origin if origin in self._origins else None

    def _interception(self, scope: Scope, viewer: str | None) -> Response | None:
        headers = Headers(scope=scope)
        # Another site could point its own name at loopback, and then read the answers.
        if not self._is_ours(headers.get("host", "")):
            return refusal(400, "This server does not answer to that host name. See --allow-host.")
        if not re.search("/(api|iiif)/", scope["path"]):
            return None  # the page's own files hold nothing of the archive
        if viewer and scope["method"] == "OPTIONS":
            return Response(None, 204, PREFLIGHT_HEADERS)
        is_link = headers.get("sec-fetch-dest") == "document" and scope["method"] == "GET"
        if headers.get("sec-fetch-site") in ("cross-site", "same-site") and not (is_link or viewer):
            return refusal(
                403,
                "Another site's page may not use this API. Call it from a server, or for a IIIF "
                "viewer see --allow-origin.",
            )
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if self._token and not (
            scheme.lower() == "bearer"
            and hmac.compare_digest(given.strip().encode(), self._token.encode())
        ):
            message = "This archive needs its token, as the header 'Authorization: Bearer TOKEN'."
            return refusal(401, message, {"WWW-Authenticate": "Bearer"})
        return None

    def _is_ours(self, header: str) -> bool:
        name = re.sub(r":\d*$", "", header.lower()).removesuffix(".")
        if "*" in self._hosts or name in self._hosts:
            return True
        try:
            return ipaddress.ip_address(name.removeprefix("[").removesuffix("]")).is_loopback
        except ValueError:
            return False


def _origin(address: str) -> str:
    """As a browser spells it."""
    found = re.match(ORIGIN, address.lower())
    return re.sub(r"^(http:.*):80$|^(https:.*):443$", r"\1\2", found[0]) if found else address
