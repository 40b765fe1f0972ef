"""HTTP GET with retries, rate limits and checked redirects. This module needs the extra `iiif`."""

import email.utils
import os
import random
import re
import socket
import threading
import time
import urllib.request
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib import metadata
from urllib.parse import urljoin

from tgir.errors import InputError, explain
from tgir.settings import setting
from tgir.sources.remote import credentials
from tgir.sources.remote.guard import NetworkZone, permitted
from tgir.sources.remote.pacing import RateLimiter
from tgir.sources.remote.session import RemoteError, RequestSession

try:
    import httpx
except ModuleNotFoundError:
    raise InputError(
        "IIIF and web addresses need the extra `iiif`. In tgir's checkout, run: "
        "pip install '.[iiif]'"
    ) from None

MOST_REDIRECTS, FIRST_BACK_OFF = 10, 0.5
# A response may take this many time-outs, and longer only while it keeps up this rate.
GRACE_TIMEOUTS, SLOWEST_BYTES_PER_SECOND = 2, 20_000
_REDIRECTS, _MAY_PASS = (301, 302, 303, 307, 308), (408, 425, 429, 500, 502, 503, 504)
_TOO_MANY = 429
_LOG_IN = "Give a login as https://USER:PASSWORD@HOST/, or in ~/.netrc"

Validators = Mapping[str, str]
"""The headers that make a request conditional."""


@dataclass(frozen=True)
class WebResponse:
    """The successful response at the end of a request's redirects."""

    url: str
    content: bytes | None
    """The body, or None if it has not changed since the validators were given."""
    validators: Validators
    fresh_seconds: int
    """For how long the server wishes not to be asked again."""
    may_be_kept: bool
    """Whether a cache may hold it, and its validators would show any change."""
    zone: NetworkZone
    """The zone into which the links in it may lead."""


@dataclass
class _Host:
    """The connection limit, rate and sockets that a process's requests to one host share."""

    connections: threading.Semaphore
    limiter: RateLimiter = field(default_factory=RateLimiter)
    transports: dict[object, httpx.HTTPTransport] = field(default_factory=dict)
    """Its own transports by proxy, as a connection to a shared IP is certified for one name."""


def get(
    url: str,
    zone: NetworkZone,
    session: RequestSession,
    most_bytes: int,
    validators: Validators | None = None,
    accept: str = "*/*",
) -> WebResponse:
    """Fetch a URL, checking each redirect as a link is checked.

    Args:
        url: An http or https address, in which secret parameters are masked.
        zone: How far into a private network it may lead.
        session: The run's retry limits.
        most_bytes: The limit on the size of the content.
        validators: Those of an earlier response. If it still holds, no content is sent.
        accept: The value of the Accept header.

    Raises:
        RemoteError: The request has failed, after any retries, or the address is not allowed.
    """
    headers = {"Accept": accept, "Accept-Encoding": "gzip", "User-Agent": _agent()}
    for _ in range(MOST_REDIRECTS + 1):
        try:
            response, content, zone = _retried(
                url, zone, session, most_bytes, headers, validators or {}
            )
            if response.status_code not in _REDIRECTS:
                return _final(url, response, content, zone, validators or {})
            url = credentials.without_given(urljoin(url, response.headers.get("Location", "")))
        except (ValueError, httpx.InvalidURL):
            raise RemoteError(f"{credentials.masked(url)!r:.200} is no valid address") from None
    raise RemoteError(f"it redirects over {MOST_REDIRECTS} times")


def _retried(
    url: str,
    zone: NetworkZone,
    session: RequestSession,
    most_bytes: int,
    headers: dict[str, str],
    validators: Validators,
) -> tuple[httpx.Response, bytes | None, NetworkZone]:
    """Send one request, and retry it with exponential back-off and jitter.

    A 429 or a `Retry-After` holds back every thread's requests to the host.
    """
    scheme, name, port = origin = credentials.origin_of(url)
    if scheme not in ("http", "https") or not name:
        raise RemoteError(f"{credentials.masked(url)!r:.200} is not an http or https address")
    with _hosts_lock:
        host = _host(name, port, setting("connections"), os.getpid())
    failures, recoveries_at_refusal = 0, None
    while True:
        with host.connections:
            sent_at, status = host.limiter.await_turn(session, origin), 0
            tries = session.tries_for(origin)
            try:
                response, onward = _send(host, url, zone, {**headers, **validators})
                with closing(response):
                    status = response.status_code
                    host.limiter.note(sent_at, is_refused=status == _TOO_MANY)
                    if status not in _MAY_PASS:
                        content = _content(response, session, most_bytes, validators)
                        session.note(origin, has_answered=True)
                        return response, content, onward
                reason = f"the server answers {_status(response)}"
                host.limiter.hold(_retry_after(response))
            except httpx.TimeoutException:
                reason = f"the server was silent for {setting('timeout_seconds'):g} s"
            except (httpx.RequestError, socket.gaierror) as error:
                reason = f"the connection failed ({credentials.masked(explain(error))})"
        if status == _TOO_MANY:
            session.note_refusal(origin)
            # While the host refuses everybody, that is not this request's fault, so a whole run
            # of refusals uses up only one of its tries. The session limits how long it may last.
            if recoveries_at_refusal == host.limiter.recoveries:
                continue
            recoveries_at_refusal = host.limiter.recoveries
        if (failures := failures + 1) >= tries:
            session.note(origin, has_answered=status == 500)  # That is one picture's fault.
            raise RemoteError(f"{reason}. Check the address, or try again later", may_pass=True)
        session.wait(FIRST_BACK_OFF * 2 ** (failures - 1) * random.uniform(0.75, 1.25))


def _send(
    host: _Host, url: str, zone: NetworkZone, headers: dict[str, str]
) -> tuple[httpx.Response, NetworkZone]:
    """Send one request to a checked IP address, and return the response and its links' zone.

    The request goes straight to a transport, so there are no cookies, and no log holds a secret.
    """
    target = httpx.URL(credentials.unmasked(url)).copy_with(userinfo=b"")
    scheme, _, port = credentials.origin_of(url)
    name = target.raw_host.decode()
    proxies = {} if urllib.request.proxy_bypass(name) else urllib.request.getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    addresses, onward = permitted(name, port, zone)
    if onward == NetworkZone.PRIVATE:
        proxy = None
    if (transport := host.transports.get(proxy)) is None:
        transport = host.transports.setdefault(proxy, httpx.HTTPTransport(_tls(), proxy=proxy))
    headers = {**headers, "Host": target.netloc.decode(), **credentials.authorization(url)}
    extensions = {
        "timeout": httpx.Timeout(setting("timeout_seconds")).as_dict(),
        "sni_hostname": None if proxy else name,
    }

    def to(address: str) -> tuple[httpx.Response, NetworkZone]:
        pinned = target.copy_with(host=address)
        request = httpx.Request("GET", pinned, headers=headers, extensions=extensions)
        return transport.handle_request(request), onward

    for address in () if proxy else addresses[:-1]:
        with suppress(httpx.ConnectError, httpx.ConnectTimeout):
            return to(address)
    return to(name if proxy else addresses[-1])


def _content(
    response: httpx.Response, session: RequestSession, most_bytes: int, validators: Validators
) -> bytes | None:
    """Read a response's body within limits on size and time. None if it failed or is unchanged."""
    if response.status_code != 200:
        # Reading an empty body frees the connection for the next request.
        with suppress(httpx.RequestError):
            if response.status_code == 304 or response.headers.get("Content-Length") == "0":
                response.read()
        return None
    if (
        "If-None-Match" in validators
        and response.headers.get("ETag") == validators["If-None-Match"]
    ):
        return None  # Some servers send a tag, but never look at one.
    # Other codings, or several, can unpack one chunk to gigabytes.
    coding = response.headers.get("Content-Encoding", "").lower()
    if re.search("br|zstd|,", coding):
        raise RemoteError(f"the answer is packed as {coding:.40}, which was not asked for")
    too_large = RemoteError(f"the answer is over the limit of {most_bytes >> 20:,} MiB")
    length = response.headers.get("Content-Length", "")
    if length.isdecimal() and int(length) > most_bytes:
        raise too_large
    parts, count = [], 0
    deadline = time.monotonic() + GRACE_TIMEOUTS * setting("timeout_seconds")
    for part in response.iter_bytes():
        parts.append(part)
        if (count := count + len(part)) > most_bytes:
            raise too_large
        if time.monotonic() > deadline + response.num_bytes_downloaded / SLOWEST_BYTES_PER_SECOND:
            raise RemoteError("the answer comes too slowly. Try again later", may_pass=True)
        session.wait()
    return b"".join(parts)


def _final(
    url: str, response: httpx.Response, content: bytes | None, zone: NetworkZone, asked: Validators
) -> WebResponse:
    """Return what tgir keeps of a final response, or raise RemoteError if that is a failure."""
    if response.status_code != 200 and not (response.status_code == 304 and asked):
        remedy = _LOG_IN if response.status_code in (401, 403) else "Check the address"
        raise RemoteError(f"the server answers {_status(response)}. {remedy}")
    said = (("If-None-Match", "ETag"), ("If-Modified-Since", "Last-Modified"))
    given = {ours: response.headers.get(theirs, "") for ours, theirs in said}
    validators = {name: value for name, value in given.items() if value and value.isascii()}
    control = response.headers.get("Cache-Control", "").lower()
    age = None if "no-" in control else re.search(r"(?<!-)max-age=(\d{1,9})", control)
    return WebResponse(
        url,
        content,
        validators=asked if content is None else validators,
        fresh_seconds=int(age[1]) if age else 0,
        may_be_kept="no-store" not in control and _has_sure_validators(response),
        zone=zone,
    )


def _has_sure_validators(response: httpx.Response) -> bool:
    """Tell whether a response's validators would show every change.

    A second change within the same second would keep its Last-Modified (RFC 9110, 8.8.2.2).
    """
    sent, changed = (_date(response.headers.get(name, "")) for name in ("Date", "Last-Modified"))
    return "ETag" in response.headers or 0 < changed < sent - 1


def _date(text: str) -> float:
    """Return an HTTP date as Unix time, or 0 if it is not one."""
    with suppress(ValueError, OverflowError):
        return email.utils.parsedate_to_datetime(text).timestamp()
    return 0


def _status(response: httpx.Response) -> str:
    """Return the status with the standard's phrase for it, as the server's could be anything."""
    return f"{response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}".strip()


def _retry_after(response: httpx.Response) -> float:
    """Return the seconds that Retry-After asks for, up to a day. Negative if it asks for none."""
    if (text := response.headers.get("Retry-After", "").strip()).isdecimal():
        return min(float(text), 86400)
    return min(_date(text) - time.time(), 86400)


_hosts_lock = threading.Lock()
_tls = cache(httpx.create_ssl_context)


@lru_cache(maxsize=256)
def _host(name: str, port: int, connections: int, process: int) -> _Host:
    """Return a host's shared state. `process` keys the cache, as a fork must not share sockets."""
    return _Host(threading.Semaphore(connections))


@cache
def _agent() -> str:
    return f"tgir/{metadata.version('tgir')} (image search for archives)"
