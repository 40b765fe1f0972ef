"""Runs the application on a socket."""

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

# After a signal, the requests in progress get this long to finish.
FINISHING_SECONDS = 3


def serve(
    index: Index,
    host: str = "127.0.0.1",
    port: int = 8000,
    settings: Settings | None = None,
    announce: Callable[[str], None] = lambda address: None,
) -> None:
    """Serve an index's search page and HTTP API until a signal stops the process.

    Args:
        index: The index to serve. To serve only a part, pass a view from `Index.restricted`.
        host: The address to listen on. Any but loopback needs a token or `Settings.public`, and
            then answers to every host name unless `Settings.hosts` lists some.
        port: The port to listen on. With 0, a free one is chosen.
        settings: Who may ask, and for how much. The default is `Settings()`.
        announce: Called with the page's address, once connections to it are accepted.

    Raises:
        InputError: The address cannot be listened on, or the settings would expose the index
            without a token or a list of public fields.
    """
    settings = settings or Settings()
    with _explaining_socket_errors(host, port):
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    if not ipaddress.ip_address(address[0]).is_loopback:
        # Settings refuses any host name unless it has a token or is public.
        settings = replace(settings, hosts=settings.hosts or ("*",))
    app = create_app(index, settings)
    with _explaining_socket_errors(host, port):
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
def _explaining_socket_errors(host: str, port: int) -> Iterator[None]:
    """Turn a failure to resolve or bind an address into an InputError that names the remedy."""
    try:
        yield
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"Cannot listen on {host!r}, port {port}: {explain(error)}. "
            "Choose another --host or --port."
        ) from error
