"""The checks that every request passes first: its Host header, its origin and its token."""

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


def refusal(
    status: int, message: str, headers: Mapping[str, str] | None = None, **more: str
) -> JSONResponse:
    """Build the response {"error": message, **more}, with any unencodable character replaced."""
    content = {
        key: text.encode(errors="replace").decode()
        for key, text in {"error": message, **more}.items()
    }
    return JSONResponse(content, status, headers)


def has_token(headers: Headers, token: str) -> bool:
    """Tell whether a request carries this bearer token."""
    scheme, _, given = headers.get("authorization", "").partition(" ")
    is_right = hmac.compare_digest(given.strip().encode(), token.encode())
    return scheme.lower() == "bearer" and is_right


class AuthMiddleware:
    """ASGI middleware that refuses unwelcome requests, and adds security and CORS headers."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._token = app, settings.token
        self._hosts = {"localhost", *(host.lower() for host in settings.hosts)}
        self._origins = set(map(_origin, settings.origins))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer a request here if it is refused or is a preflight, and otherwise pass it on."""
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        viewer = self._allowed_origin(scope)

        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(SAFETY_HEADERS)
                if viewer:
                    headers["Access-Control-Allow-Origin"] = viewer
                    headers["Cross-Origin-Resource-Policy"] = "cross-origin"
                headers.add_vary_header("Accept-Language")
                if self._origins:
                    headers.add_vary_header("Origin")
            await send(message)

        await (self._early_response(scope, viewer) or self._app)(scope, receive, send_safely)

    def _allowed_origin(self, scope: Scope) -> str | None:
        """Return the Access-Control-Allow-Origin value for a request, or None if it gets none.

        Only the IIIF routes are open to other sites, and only to those in `Settings.origins`.
        """
        if "/iiif/" not in scope["path"] or "/api/" in scope["path"]:
            return None
        if "*" in self._origins:
            return "*"
        headers = Headers(scope=scope)
        # An <img> names its site only as the referrer.
        origin = _origin(headers.get("origin") or headers.get("referer", ""))
        return origin if origin in self._origins else None

    def _early_response(self, scope: Scope, viewer: str | None) -> Response | None:
        """Return a refusal or a CORS preflight's answer, or None to let the request through.

        `viewer` is the origin of the IIIF viewer that sent the request, if that is allowed.
        """
        headers = Headers(scope=scope)
        # In DNS rebinding, another site points its own name at loopback to read the answers.
        if not self._is_allowed_host(headers.get("host", "")):
            return refusal(400, "This server does not answer to that host name. See --allow-host.")
        if not re.search("/(api|iiif)/", scope["path"]):
            return None  # The page's own files hold nothing of the archive.
        if viewer and scope["method"] == "OPTIONS":
            return Response(None, 204, PREFLIGHT_HEADERS)
        is_link = headers.get("sec-fetch-dest") == "document" and scope["method"] == "GET"
        if headers.get("sec-fetch-site") in ("cross-site", "same-site") and not (is_link or viewer):
            return refusal(
                403,
                "Another site's page may not use this API. Call it from a server, or for a IIIF "
                "viewer see --allow-origin.",
            )
        if self._token and not has_token(headers, self._token):
            message = "This archive needs its token, as the header 'Authorization: Bearer TOKEN'."
            return refusal(401, message, {"WWW-Authenticate": "Bearer"})
        return None

    def _is_allowed_host(self, header: str) -> bool:
        """Tell whether a Host header names loopback or one of `Settings.hosts`."""
        name = re.sub(r":\d*$", "", header.lower()).removesuffix(".")
        if "*" in self._hosts or name in self._hosts:
            return True
        try:
            return ipaddress.ip_address(name.removeprefix("[").removesuffix("]")).is_loopback
        except ValueError:
            return False


def _origin(address: str) -> str:
    """Reduce an address to its origin as a browser spells it: lower case, no default port."""
    found = re.match(ORIGIN, address.lower())
    return re.sub(r"^(http:.*):80$|^(https:.*):443$", r"\1\2", found[0]) if found else address
