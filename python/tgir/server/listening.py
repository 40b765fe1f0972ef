"""Running the application on a socket."""

import ipaddress
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import uvicorn

from tgir.errors import InputError, explain
from tgir.index import Index
from tgir.server.app import create_app
from tgir.server.settings import Settings

FINISHING_SECONDS = 3


def serve(
    index: Index,
    host: str = "127.0.0.1",
    port: int = 8000,
    settings: Settings | None = None,
    announce: Callable[[str], None] = lambda address: None,
) -> None:
    """Until a signal stops it. `announce` hears the page's address once that can be opened."""
    settings = settings or Settings()
    with _explained(host, port):
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    if not ipaddress.ip_address(address[0]).is_loopback:
        settings = replace(settings, hosts=settings.hosts or ("*",))  # which it may refuse
    app = create_app(index, settings)
    with _explained(host, port):
        listener = socket.create_server(address, family=family, backlog=1024)
        # asyncio leaves Nagle's algorithm on for such a socket, which holds each body for 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with listener:
        # An access log would keep what everyone searched for.
        config = uvicorn.Config(
            app,
            log_level="warning",
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=FINISHING_SECONDS,
        )
        bound, port = listener.getsockname()[:2]
        announce(f"http://{f'[{bound}]' if ':' in bound else bound}:{port}/")
        uvicorn.Server(config).run([listener])


@contextmanager
def _explained(host: str, port: int) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"Cannot listen on {host!r}, port {port}: {explain(error)}. "
            "Choose another --host or --port."
        ) from error
