"""Nearest-neighbour search in one memory-mapped table of float16 unit vectors.

Queries go in, and rows come out with their exact cosines. A small table is scanned whole. A large
one has bit planes, which pick a short list that is then scored exactly.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property

import numpy as np

from tgir import ops
from tgir.arrays import Array, Floats, Ints, Mask
from tgir.ops.matching import PICTURES_PER_PLANE
from tgir.search.bit_planes import BitPlanes, SmallTable, fit_encoder, in_blocks, inverted_lists
from tgir.settings import setting
from tgir.store import TierArray, TierDraft
from tgir.threads import on_each_core

CODES = ".codes"
"""What follows a table's name in the names of all the arrays that encode it."""
GRAPH_LISTS, GRAPH_CANDIDATES_PER_HIT = 12, 3
SCORES_AT_ONCE = 1 << 22


def write_codes(draft: TierDraft, name: str, with_lists: bool, tick: Callable[[int], None]) -> None:
    """Add the bit planes of a tier's table to that tier.

    Args:
        draft: The tier.
        name: The table's name.
        with_lists: Whether to lay the planes out in inverted lists.
        tick: Is told how many vectors have been encoded so far.
    """
    vectors, prefix = draft.arrays[name].whole(), name + CODES
    rows = np.arange(len(vectors), dtype=np.int32)
    tick(0)
    if with_lists:
        centroids, rows, starts = inverted_lists(vectors)
        draft.write_whole(**{f"{prefix}_centroids": centroids, f"{prefix}_starts": starts})
    steps, encode = fit_encoder(vectors)
    draft.write_whole(**{f"{prefix}_steps": steps, f"{prefix}_rows": rows})

    def reported(blocks: Iterable[Array]) -> Iterator[Array]:
        for done, block in enumerate(blocks, 1):
            yield block
            tick(min(done * PICTURES_PER_PLANE, len(rows)))

    parts = in_blocks(rows)
    with on_each_core(encode, parts, "tgir-encoding") as blocks:
        draft.write(prefix, reported(blocks), len(parts))


def top_k(numbers: Ints, scores: Floats, k: int) -> tuple[Ints, Floats]:
    """Return the numbers and scores of the `k` highest scores in each row, best first.

    `scores` is shaped (queries, candidates), and the candidates' `numbers` broadcast against it.
    Equal scores that are kept come in the order of their numbers.
    """
    numbers = np.broadcast_to(numbers, scores.shape)
    if k < scores.shape[1]:
        kept = np.argpartition(scores, -k, axis=1)[:, -k:]
        numbers, scores = np.take_along_axis(numbers, kept, 1), np.take_along_axis(scores, kept, 1)
    order = np.lexsort((numbers, -scores), axis=1)
    return np.take_along_axis(numbers, order, 1), np.take_along_axis(scores, order, 1)


class Table:
    """The vectors of this `name` among a tier's `arrays`, with their bit planes if it has them."""

    def __init__(self, arrays: Mapping[str, TierArray], name: str) -> None:
        self.vectors, self.is_exact = arrays[name], name + CODES not in arrays
        self._arrays, self._name = arrays, name

    def nearest(
        self, queries: Floats, k: int, allowed: Mask | None, is_for_graph: bool
    ) -> tuple[Ints, Floats]:
        """Find the `k` rows that are nearest to each query.

        Args:
            queries: Unit vectors, shaped (queries, dimensions).
            k: How many to find.
            allowed: A mask of the rows that may be found. None allows all.
            is_for_graph: Whether to read only the nearest lists' codes, rather than every code.

        Returns:
            Rows and exact cosines, best first, each shaped (queries, up to k). A place that could
            not be filled has a cosine of minus infinity.
        """
        passing = len(self.vectors) if allowed is None else int(np.count_nonzero(allowed))
        wanted = (
            k * GRAPH_CANDIDATES_PER_HIT
            if is_for_graph
            else setting("candidates") * (100 + k) // 100
        )
        if self.is_exact or passing < max(setting("approximate_from") // 5, 4 * wanted):
            return self._scan(queries, k, None if allowed is None else np.flatnonzero(allowed))

        spans = None
        if is_for_graph:
            lists, starts = self._centroids.nearest(queries, GRAPH_LISTS), self._coding("_starts")
            spans = np.stack([starts[lists], starts[lists + 1]], axis=-1)
        codes = BitPlanes(self._coding(""), self._coding("_steps"), self._coding("_rows"))
        rows = codes.candidates(queries, wanted, allowed, spans)
        cosines = self.products(queries, rows.clip(min=0))
        cosines[rows < 0] = -np.inf
        return top_k(rows.clip(min=0), cosines, k)

    def products(self, queries: Floats, rows: Ints | None) -> Floats:
        """Return each query's inner products with some rows, shaped (queries, rows).

        `rows` is one list for all queries, a list for each query, or None for the whole table.
        """
        table = self.vectors.whole() if rows is None else self.vectors.checked_at(rows)
        return ops.products(queries, table, rows)

    def _scan(self, queries: Floats, k: int, rows: Ints | None) -> tuple[Ints, Floats]:
        numbers = np.arange(len(self.vectors)) if rows is None else rows
        at_once = max(1, SCORES_AT_ONCE // max(1, len(numbers)))
        found = [
            top_k(numbers, self.products(queries[start : start + at_once], rows), k)
            for start in range(0, len(queries), at_once)
        ]
        return np.concatenate([n for n, _ in found]), np.concatenate([c for _, c in found])

    def _coding(self, suffix: str) -> Array:
        return self._arrays[self._name + CODES + suffix].whole()

    @cached_property
    def _centroids(self) -> SmallTable:
        return SmallTable(self._coding("_centroids"))
