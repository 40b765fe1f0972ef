"""Mean average precision, and UKBench's count."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from statistics import fmean

from tgir.errors import InputError
from tgir.evaluate.datasets import Layout, Query, RetrievalSet
from tgir.index import Index
from tgir.pictures.boxes import Box
from tgir.progress import Progress, ProgressCallback, silent
from tgir.search.query import Using
from tgir.sources.record import Record

FIRST_HITS = 10


@dataclass(frozen=True)
class Outcome:
    scores: dict[str, float]
    precisions: list[float]
    """Each query's average precision."""
    first_hits: list[list[str]]
    """Each query's, without junk."""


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
    index: Index,
    data: RetrievalSet,
    *,
    rerank: bool = True,
    as_files: bool = False,
    using: Using | None = None,
    bare: bool = False,
    progress: ProgressCallback = silent,
) -> Outcome:
    """Index the set, as far as it is not indexed yet, and run its queries.

    A query with no box is given by id, unless it is to be given `as_files`.
    """
    index_all(index, data.collection)
    if bare:
        asked = [(query.id, query_box(index, query)) for query in data.queries]
        (found,) = index.compare([index.recipe], asked, rerank, as_files, using=using, bare=True)
        return judge(found.rankings, data, found.bytes_per_image)

    def rankings() -> Iterator[list[str]]:
        for done, query in enumerate(data.queries, 1):
            # A box goes as a picture, so that its source is ranked too.
            if (box := query_box(index, query)) or as_files:
                image = index.picture(query.id).image
                hits = index.search(image=image, box=box, k=len(index), rerank=rerank, using=using)
            else:
                hits = index.search(id=query.id, k=len(index), rerank=rerank, using=using)
            yield [hit.id for hit in hits]
            progress(Progress("Searching", done, len(data.queries), "queries"))

    return judge(rankings(), data, index.info().bytes_per_image)


def index_all(index: Index, records: Sequence[Record]) -> None:
    report = index.add(records)
    if report.failed:
        raise InputError(f"{report.failed[0].reason} Scores would be wrong without it: repair it.")
    if len(index) != len(records):
        raise InputError(f"{index.path} holds other pictures too. Give this set its own index.")


def query_box(index: Index, query: Query) -> Box | None:
    """Published boxes overshoot the picture by a fraction of a pixel."""
    if query.box is None:
        return None
    (x0, y0, x1, y1), (width, height) = query.box, index.get(query.id).size
    return max(x0, 0), max(y0, 0), min(x1, width), min(y1, height)


def judge(rankings: Iterable[Sequence[str]], data: RetrievalSet, bytes_per_image: int) -> Outcome:
    """There is a ranking for each query. That of a box has the box's source in it."""
    plain, trapezoid, with_source, first_four, first_hits = [], [], [], [], []
    for query, whole in zip(data.queries, rankings, strict=True):
        if query.box:
            crop = replace(query, id="", relevant=query.relevant | {query.id})
            with_source.append(average_precision(whole, crop))
        ranking = [name for name in whole if name != query.id]
        plain.append(average_precision(ranking, query))
        trapezoid.append(average_precision(ranking, query, trapezoid=True))
        first_four.append(1 + len(query.relevant.intersection(ranking[:3])))
        first_hits.append([*islice((id for id in ranking if id not in query.junk), FIRST_HITS)])

    scores = {"mAP": 100 * fmean(plain), "mAP_trapezoid": 100 * fmean(trapezoid)}
    firsts = [bool(q.relevant & set(h[:1])) for q, h in zip(data.queries, first_hits, strict=True)]
    scores["first"] = 100 * fmean(firsts)
    for name, values in (("mAP", plain), ("first", firsts)):
        for half in sorted({query.half for query in data.queries}):
            own = [v for v, query in zip(values, data.queries, strict=True) if query.half == half]
            scores[f"{name}_{'AB'[half]}"] = 100 * fmean(own)
    if with_source:
        scores["mAP_with_source"] = 100 * fmean(with_source)
    if data.layout is Layout.UKBENCH:
        scores["top4"] = fmean(first_four)
    sizes = {"images": len(data.collection), "queries": len(data.queries)}
    return Outcome({**sizes, **scores, "bytes_per_image": bytes_per_image}, plain, first_hits)
