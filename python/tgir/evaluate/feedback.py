"""Relevance feedback, scored on the residual collection: without the pictures that were marked."""

from dataclasses import replace
from statistics import fmean
from typing import Any

from tgir.errors import InputError
from tgir.evaluate.datasets import RetrievalSet
from tgir.evaluate.retrieval import average_precision, index_all, query_box
from tgir.index import Index
from tgir.progress import Progress, ProgressCallback, silent
from tgir.search.query import Using

MARKED = 5


def score_feedback(
    index: Index,
    data: RetrievalSet,
    *,
    rerank: bool = True,
    using: Using | None = None,
    progress: ProgressCallback = silent,
) -> dict[str, float]:
    """The rest's mAP, before and after each query's first five are marked right or wrong."""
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
