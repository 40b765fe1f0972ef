"""Scores relevance feedback by residual-collection evaluation.

A simulated user marks each query's first hits as right or wrong, and searches again. Both rankings
are scored without the marked pictures, so that moving those earns nothing.
"""

from dataclasses import replace
from statistics import fmean
from typing import Any

from tgir.errors import InputError
from tgir.evaluate.datasets import RetrievalSet
from tgir.evaluate.retrieval import average_precision, index_all, query_box
from tgir.index import Index
from tgir.progress import Progress, ProgressCallback, silent
from tgir.search.request import Using

MARKED = 5


def score_feedback(
    index: Index,
    data: RetrievalSet,
    *,
    rerank: bool = True,
    using: Using | None = None,
    progress: ProgressCallback = silent,
) -> dict[str, float]:
    """Measure how much marking each query's first five hits improves the rest of its ranking.

    Args:
        index: An index for this set alone. Any of the set's pictures that it lacks are added.
        data: The benchmark.
        rerank: Whether the searches re-rank.
        using: "picture" or "catalogue", to search by only that. By default, both count.
        progress: A function that is told of each query.

    Returns:
        `mAP_unmarked` and `mAP_marked`, the percentages before and after feedback, and the counts
        of `images` and `queries`. A query with no relevant picture left is not counted.

    Raises:
        InputError: A picture cannot be indexed, the index holds others, or no query is left.
    """
    index_all(index, data.collection)
    before, after = [], []
    for done, query in enumerate(data.queries, 1):
        asked: dict[str, Any] = {"id": query.id, "box": query_box(index, query), "k": len(index)}
        asked |= {"rerank": rerank, "using": using}
        ranking = [hit.id for hit in index.search(**asked)]
        marked = [name for name in ranking if name not in query.junk][:MARKED]
        if relevant := query.relevant.difference(marked):
            rest = replace(query, relevant=relevant, junk=query.junk.union(marked))
            like = [name for name in marked if name in query.relevant]
            unlike = [name for name in marked if name not in query.relevant]
            refined = index.search(**asked, like=like, unlike=unlike)
            before.append(average_precision(ranking, rest))
            after.append(average_precision([hit.id for hit in refined], rest))
        progress(Progress("Searching", done, len(data.queries), "queries"))
    if not before:
        raise InputError("Every query's first five hold all its right hits. Use a harder set.")
    scores = {"mAP_unmarked": 100 * fmean(before), "mAP_marked": 100 * fmean(after)}
    return {"images": len(data.collection), "queries": len(before), **scores}
