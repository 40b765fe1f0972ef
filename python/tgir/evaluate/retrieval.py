"""Scores rankings against a benchmark's ground truth.

A ranking of ids for each query goes in. Mean average precision (mAP) and precision at 1 come out,
and for UKBench the mean number of right pictures among the first four.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from statistics import fmean

from tgir.errors import InputError
from tgir.evaluate.datasets import BenchmarkQuery, Layout, RetrievalSet
from tgir.evaluate.verdicts import VerdictScore, score_verdicts
from tgir.index import Index
from tgir.pictures.boxes import Box
from tgir.progress import Progress, ProgressCallback, silent
from tgir.search.request import Using
from tgir.search.verdicts import MatchName
from tgir.sources.record import Record

FIRST_HITS = 10


@dataclass(frozen=True)
class RetrievalResult:
    """How well one recipe did on a retrieval benchmark.

    Attributes:
        scores: The measures by name. `mAP`, `mAP_trapezoid` and `first` (precision at 1) are
            percentages, and a name that ends in `_A` or `_B` is for one half of the queries.
            `images`, `queries` and `bytes_per_image` are counts. A set with boxes also has
            `mAP_with_source`, and UKBench has `top4`.
        precisions: Each query's average precision, from 0 to 1.
        first_hits: The ids of each query's first ten hits, without junk and the query itself.
        verdicts: Each verdict's precision and recall. A sweep and `bare` give none.
    """

    scores: dict[str, float]
    precisions: list[float]
    first_hits: list[list[str]]
    verdicts: list[VerdictScore] = field(default_factory=list)


def average_precision(
    ranking: Sequence[str], query: BenchmarkQuery, *, trapezoid: bool = False
) -> float:
    """Return the mean, over a query's relevant pictures, of the precision at each one's rank.

    Args:
        ranking: Ids, the best first. Junk and the query itself are skipped, and a relevant picture
            that is missing counts as a precision of 0.
        query: The ground truth, which must have at least one relevant picture.
        trapezoid: Whether to average each precision with the one a rank earlier, as Oxford's own
            script does.

    Returns:
        The average precision, from 0 to 1.

    Example:
        >>> query = BenchmarkQuery("q", relevant=frozenset({"a", "b"}), junk=frozenset({"j"}))
        >>> average_precision(["q", "j", "a", "x", "y", "b"], query)
        0.75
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
) -> RetrievalResult:
    """Index a benchmark's pictures, run its queries, and score their rankings.

    Args:
        index: An index for this set alone. Any of the set's pictures that it lacks are added.
        data: The benchmark.
        rerank: Whether the searches re-rank.
        as_files: Whether to give each query as a picture. By default, one with no box goes by id.
        using: "picture" or "catalogue", to search by only that. By default, both count.
        bare: Whether to leave out each query's own caption, as if it had none.
        progress: A function that is told of each query.

    Returns:
        The scores, with each query's average precision and first hits.

    Raises:
        InputError: A picture cannot be indexed, or the index holds other pictures too.
    """
    index_all(index, data.collection)
    if bare:
        asked = [(query.id, query_box(index, query)) for query in data.queries]
        (found,) = index.compare([index.recipe], asked, rerank, as_files, using=using, bare=True)
        return judge(found.rankings, data, found.bytes_per_image)

    queries, k = [*data.queries, *data.unanswerable], data.depth or len(index)
    matches: list[dict[str, MatchName]] = []

    def ranking(query: BenchmarkQuery) -> list[str]:
        # A box goes as a picture, so that its source is ranked too.
        if (box := query_box(index, query)) or as_files:
            image = index.picture(query.id).image
            hits = index.search(image=image, box=box, k=k, rerank=rerank, using=using)
        else:
            hits = index.search(id=query.id, k=k, rerank=rerank, using=using)
        matches.append({hit.id: hit.match for hit in hits if hit.match != "weak"})
        progress(Progress("Searching", len(matches), len(queries), "queries"))
        return [hit.id for hit in hits]

    result = judge(map(ranking, data.queries), data, index.info().bytes_per_image)
    for query in data.unanswerable:
        ranking(query)
    return replace(result, verdicts=score_verdicts(queries, matches))


def index_all(index: Index, records: Sequence[Record]) -> None:
    """Add the records to the index, and raise InputError unless it then holds exactly those."""
    report = index.add(records)
    if report.failed:
        raise InputError(f"{report.failed[0].reason} Scores would be wrong without it: repair it.")
    if len(index) != len(records):
        raise InputError(f"{index.path} holds other pictures too. Give this set its own index.")


def query_box(index: Index, query: BenchmarkQuery) -> Box | None:
    """Return the query's box clipped to its picture, or None if it has no box.

    Published boxes overshoot the picture by a fraction of a pixel.
    """
    if query.box is None:
        return None
    (x0, y0, x1, y1), (width, height) = query.box, index.get(query.id).size
    return max(x0, 0), max(y0, 0), min(x1, width), min(y1, height)


def judge(
    rankings: Iterable[Sequence[str]], data: RetrievalSet, bytes_per_image: int
) -> RetrievalResult:
    """Score one ranking of ids for each of a benchmark's queries.

    Args:
        rankings: The rankings, in the order of the queries. That of a query with a box includes the
            picture from which the box was cut.
        data: The benchmark.
        bytes_per_image: The index's size for each picture, which is only copied into the scores.
    """
    plain, trapezoid, with_source, first_four, first_hits = [], [], [], [], []
    for query, whole in zip(data.queries, rankings, strict=True):
        if query.box:
            # With no id to skip, the box's own picture counts as one more relevant hit.
            crop = replace(query, id="", relevant=query.relevant | {query.id})
            with_source.append(average_precision(whole, crop))
        ranking = [name for name in whole if name != query.id][: data.depth]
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
    scores = {**sizes, **scores, "bytes_per_image": bytes_per_image}
    return RetrievalResult(scores, precisions=plain, first_hits=first_hits)
