"""Mean average precision, and UKBench's count."""

from collections.abc import Sequence
from statistics import fmean

from tgir.errors import InputError
from tgir.evaluate.datasets import Layout, Query, RetrievalSet
from tgir.index import Index
from tgir.io.images import Box
from tgir.progress import Progress, ProgressCallback, silent


def average_precision(ranking: Sequence[str], query: Query, *, trapezoid: bool = False) -> float:
    """The mean of precision at each relevant rank, without junk and the query itself.

    `trapezoid` averages it with the precision one rank earlier, as Oxford's own script does.
    """
    judged = (name for name in ranking if name != query.id and name not in query.junk)
    ranks = [rank for rank, name in enumerate(judged, 1) if name in query.relevant]
    total = 0.0
    for found, rank in enumerate(ranks, 1):
        before = (found - 1) / (rank - 1) if rank > 1 else 1.0
        total += (before + found / rank) / 2 if trapezoid else found / rank
    return total / len(query.relevant)


def score_retrieval(
    index: Index, data: RetrievalSet, *, rerank: bool = True, progress: ProgressCallback = silent
) -> dict[str, float]:
    """Index the set, as far as it is not indexed yet, and run its queries."""
    report = index.add(data.collection)
    if report.failed:
        raise InputError(f"{report.failed[0].reason} Scores would be wrong without it: repair it.")
    if len(index) != len(data.collection):
        raise InputError(f"{index.path} holds other pictures too. Give this set its own index.")

    plain, trapezoid, first_four = [], [], []
    for done, query in enumerate(data.queries, 1):
        box = query.box and _clipped(query.box, index.get(query.id).size)
        hits = index.search(id=query.id, box=box, k=len(index), rerank=rerank)
        ranking = [hit.id for hit in hits]
        plain.append(average_precision(ranking, query))
        trapezoid.append(average_precision(ranking, query, trapezoid=True))
        first_four.append(1 + len(query.relevant.intersection(ranking[:3])))
        progress(Progress("Searching", done, len(data.queries), "queries"))

    scores = {"mAP": 100 * fmean(plain), "mAP_trapezoid": 100 * fmean(trapezoid)}
    if data.layout is Layout.UKBENCH:
        scores["top4"] = fmean(first_four)
    return {"images": len(index), "queries": len(data.queries), **scores}


def _clipped(box: Box, size: tuple[int, int]) -> Box:
    """Published boxes overshoot the picture by a fraction of a pixel."""
    return max(box[0], 0), max(box[1], 0), min(box[2], size[0]), min(box[3], size[1])
