"""What the command line and HTTP add: cold starts, and latency through a real server."""

import http.client
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import numpy as np

import tgir
from tgir_bench import made_up
from tgir_bench.timing import Row, milliseconds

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


def measure_http(index: tgir.Index, options: Sequence[str], repeats: int) -> list[Row]:
    """Time searches by id, text and picture, sent over one connection to `tgir serve`."""
    ids = index.ids()
    kinds: dict[str, Callable[[int], tuple[dict[str, str], bytes | None]]] = {
        "id": lambda n: ({"id": ids[n * 7919 % len(ids)]}, None),
        "text": lambda n: ({"text": f"{made_up.caption(n)} query"}, None),
        "image": lambda n: ({}, made_up.jpeg(n)),
    }
    with serving(index, options) as ask:
        ask("search", *kinds["id"](0))  # This waits until the networks have loaded.
        times = {
            kind: [milliseconds(partial(ask, "search", *make(n))) for n in range(repeats)]
            for kind, make in kinds.items()
        }
    return [
        {"query": kind, "gallery": len(ids), "first_ms": own[0], "p50_ms": float(np.median(own))}
        for kind, own in times.items()
    ]


@contextmanager
def serving(index: tgir.Index, options: Sequence[str]) -> Iterator[Callable[..., bytes]]:
    """Run `tgir serve` on a free port for the length of a `with` block.

    Yields:
        A function `ask(route, query, body=None)` that returns the body of the server's answer at
        `/api/ROUTE`. It sends a POST if there is a body, and otherwise a GET.
    """
    command = [*TGIR, "serve", "--port=0", *options, "--", str(index.path)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            address = urlsplit(server.stdout.readline().rpartition(" ")[2].strip()).netloc
            with closing(http.client.HTTPConnection(address)) as client:
                yield partial(_ask, client)
        finally:
            server.terminate()


def _ask(
    client: http.client.HTTPConnection,
    route: str,
    query: Mapping[str, object],
    body: bytes | None = None,
) -> bytes:
    client.request("POST" if body else "GET", f"/api/{route}?{urlencode(query, doseq=True)}", body)
    answer = client.getresponse()
    content = answer.read()
    if answer.status != http.client.OK:
        raise tgir.Error(f"The server refused /api/{route}: {content.decode()}")
    return content
