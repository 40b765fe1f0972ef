"""The web page's requests to a large index, against a search by id through the same server."""

import json
from collections.abc import Sequence
from functools import partial

import tgir
from tgir_bench.interfaces import serving
from tgir_bench.timing import Row, interleaved

CARDS, HITS, TERMS = 60, 30, 6
BASELINE = "search by id"


def measure_page(index: tgir.Index, options: Sequence[str], rounds: int) -> list[Row]:
    """Time each request that the web page makes, in milliseconds and in searches by id.

    The filtered requests restrict the first two facets: a date to the earlier half of its
    histogram, and any other field to its commonest value.
    """
    with serving(index, options) as ask:
        where = []
        for facet in json.loads(ask("facets", {}))[:2]:
            if bins := facet["histogram"]:
                where.append(f"{facet['name']}=..{bins[len(bins) // 2]['last']}")
            else:
                where.append(f"{facet['name']}={facet['values'][0]['value']}")
        passing = json.loads(ask("records", {"where": where}))["total"]
        by_id = {"id": index.records(count=1)[0].id, "k": HITS}
        requests: dict[str, tuple[str, dict[str, object]]] = {
            BASELINE: ("search", by_id),
            "fields and limits": ("collection", {}),
            "first page": ("records", {"count": CARDS}),
            "last page": ("records", {"count": CARDS, "start": max(0, len(index) - CARDS)}),
            "middle page, filtered": (
                "records",
                {"count": CARDS, "start": passing // 2, "where": where},
            ),
            "facets": ("facets", {"count": TERMS}),
            "facets, filtered": ("facets", {"count": TERMS, "where": where}),
            "next page of hits": ("search", by_id | {"start": HITS}),
        }
        times = interleaved({name: partial(ask, *each) for name, each in requests.items()}, rounds)
    return [
        {"request": name, "gallery": len(index), "ms": ms, "searches": ms / times[BASELINE]}
        for name, ms in times.items()
    ]
