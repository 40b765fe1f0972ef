"""Scores verdicts against a benchmark's ground truth.

Each query's hits go in. For each verdict, out come the precision and the recall of the hits that
are at least that sure, for all the queries and for each half of them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tgir.evaluate.datasets import BenchmarkQuery
from tgir.search.verdicts import MATCHES, MatchName, is_at_least


@dataclass(frozen=True)
class VerdictScore:
    """How right the hits are that have one verdict or a stronger one. Junk is not counted.

    Attributes:
        at_least: The verdict.
        half: "A" or "B" for one half of the queries, or "all".
        right: How many of those hits are relevant.
        wrong: How many are not.
        precision: The percentage of them that are right, or None if there is none.
        recall: The percentage of all relevant pictures that are among them, or None if none is
            relevant.
        answered: How many queries have a right hit among them.
    """

    at_least: MatchName
    half: str
    right: int
    wrong: int
    precision: float | None
    recall: float | None
    answered: int


def score_verdicts(
    queries: Sequence[BenchmarkQuery], matches: Sequence[Mapping[str, MatchName]]
) -> list[VerdictScore]:
    """Score each verdict above `weak`, given each query's verdicts by the ids of its hits."""
    halves = sorted({query.half for query in queries})
    scores = []
    for least in MATCHES[:-1]:
        for name, wanted in [("all", halves), *(("AB"[half], [half]) for half in halves)]:
            right = wrong = relevant = answered = 0
            for query, own in zip(queries, matches, strict=True):
                if query.half in wanted:
                    sure = {hit for hit, match in own.items() if is_at_least(match, least)}
                    right += len(sure & query.relevant)
                    wrong += len(sure - query.relevant - query.junk - {query.id})
                    relevant += len(query.relevant)
                    answered += not sure.isdisjoint(query.relevant)
            scores.append(
                VerdictScore(
                    at_least=least,
                    half=name,
                    right=right,
                    wrong=wrong,
                    precision=100 * right / (right + wrong) if right + wrong else None,
                    recall=100 * right / relevant if relevant else None,
                    answered=answered,
                )
            )
    return scores
