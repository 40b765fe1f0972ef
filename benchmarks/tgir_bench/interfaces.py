"""What the command line and HTTP add: cold starts, and latency through a real server."""

import http.client
import select
import statistics
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from itertools import count, islice
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import tgir
from tgir_bench import made_up
from tgir_bench.queries import MORE_BY_ID
from tgir_bench.timing import Row, milliseconds, under_load

TGIR = (sys.executable, "-m", "tgir")


def measure_starts(
    index: tgir.Index, options: Sequence[str], scratch: Path, rounds: int
) -> list[Row]:
    """Time `tgir search` in a new process: by id, by text and by picture.

    An untimed first run fills the caches on disk. `options` are added to each command line.
    """
    (picture := scratch / "query.jpg").write_bytes(made_up.jpeg(0))
    queries = {"--id": index.ids()[0], "--text": made_up.caption(0), "--image": str(picture)}
    rows: list[Row] = []
    for option, value in queries.items():
        command = [*TGIR, "search", f"{option}={value}", *options, "--", str(index.path)]
        run = partial(subprocess.run, command, check=True, capture_output=True)
        _, *times = (milliseconds(run) for _ in range(1 + rounds))
        rows.append({"command": f"tgir search {option}", "ms": statistics.median(times)})
    return rows


def measure_http(
    index: tgir.Index, options: Sequence[str], repeats: int, clients: int
) -> list[Row]:
    """Time searches by id, text and picture that one client, and then several, send to a server."""
    ids, numbers, rows = index.ids(), count(), list[Row]()
    kinds: dict[str, Callable[[int], tuple[dict[str, str], bytes | None]]] = {
        "id": lambda n: ({"id": ids[n * 7919 % len(ids)]}, None),
        "text": lambda n: ({"text": f"{made_up.caption(n)} query"}, None),
        "image": lambda n: ({}, made_up.jpeg(n)),
    }
    with serving(index, options) as ask:
        for kind, make in kinds.items():
            ask("search", *make(next(numbers)))  # The first waits until the networks have loaded.
            for at_once in sorted({1, clients}):
                many = max(repeats * (MORE_BY_ID if kind == "id" else 1), 2 * at_once)
                calls = [partial(ask, "search", *make(n)) for n in islice(numbers, many)]
                rows.append({"query": kind, "gallery": len(ids), **under_load(calls, at_once)})
    return rows


@contextmanager
def serving(index: tgir.Index, options: Sequence[str]) -> Iterator[Callable[..., bytes]]:
    """Run `tgir serve` on a free port for the length of a `with` block.

    Yields:
        A function `ask(route, query, body=None)` that returns the body of the server's answer at
        `/api/ROUTE`. It sends a POST if there is a body, and otherwise a GET. Each thread that
        calls it keeps a connection of its own.
    """
    command = [*TGIR, "serve", "--port=0", *options, "--", str(index.path)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            address = urlsplit(server.stdout.readline().rpartition(" ")[2].strip()).netloc
            with ExitStack() as connections:

                @cache
                def client_of(thread: int) -> http.client.HTTPConnection:
                    return connections.enter_context(closing(http.client.HTTPConnection(address)))

                yield lambda *request: _ask(client_of(threading.get_ident()), *request)
        finally:
            server.terminate()


def _ask(
    client: http.client.HTTPConnection,
    route: str,
    query: Mapping[str, object],
    body: bytes | None = None,
) -> bytes:
    if client.sock and select.select([client.sock], [], [], 0)[0]:
        client.close()  # The server has hung up on an idle connection, and this opens a new one.
    client.request("POST" if body else "GET", f"/api/{route}?{urlencode(query, doseq=True)}", body)
    answer = client.getresponse()
    content = answer.read()
    if answer.status != http.client.OK:
        raise tgir.Error(f"The server refused /api/{route}: {content.decode()}")
    return content
