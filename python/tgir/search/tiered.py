"""One ranking for a request that has a period, phrases or alternatives.

Each alternative has been searched for on its own, and its best pictures are now drawn from each of
its tiers. Matches come first, tier by tier, and then all other pictures in the same order. So an
undated Main Street follows those of the 1950s, but precedes another street of the 1950s.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tgir.arrays import Ints, Mask
from tgir.pictures.boxes import Box
from tgir.search import parameters
from tgir.search.candidates import Candidates, Locator, Scanned
from tgir.search.gallery import Gallery
from tgir.search.request import Query
from tgir.search.text import Explanation
from tgir.search.tiers import Standing, Tier
from tgir.search.verdicts import WEAK, MatchName, Verdict, is_at_least
from tgir.search.verification.verifier import Verifier
from tgir.text.messages import Message, sentences


@dataclass(frozen=True)
class TieredSearch:
    """One alternative of a request, which is ready to be ranked in any of its tiers."""

    tiers: Sequence[Tier]
    among: Callable[[Mask], Candidates]
    """A function that gives the candidates among the pictures of a mask."""
    has_subject: bool
    """False if there are neither words nor a picture, so that only the tier can make a match."""


def rank_by_tiers(
    gallery: Gallery,
    query: Query,
    searches: Sequence[TieredSearch],
    verifier: Verifier | None,
    depth: int,
) -> Candidates:
    """Merge the best pictures of every tier. A picture's best alternative gives its score.

    The whole part of a score is the picture's level, which follows from its tier and from whether
    it is a match. The fraction keeps the order of its own score.

    Args:
        gallery: The pictures that are searched.
        query: The request, whose `sort` and `at_least` decide which tiers are needed.
        searches: Its alternatives.
        verifier: The verifier of a query's picture, if the recipe has one.
        depth: The number of hits that the page needs.
    """
    scores, named = np.full(len(gallery), -np.inf, np.float32), np.zeros(len(gallery), bool)
    is_sure_enough, demoted = np.zeros(len(gallery), bool), [np.empty(0, np.int64)]
    verdicts: list[Verdict] = []
    locators: list[Locator] = []
    winners = np.full(len(gallery), -1, np.int64)
    parts = [(tier, search) for search in searches for tier in search.tiers if tier.records.any()]
    parts.sort(key=lambda part: -part[0].standing)
    for number, (tier, search) in enumerate(parts):
        # No later tier can reach the page once enough matches stand above all of its pictures.
        above = is_sure_enough & (scores >= _level(tier.standing, is_match=True) + 1)
        if query.sort is None and np.count_nonzero(above) >= depth:
            break
        found = search.among(gallery.snapshot.by_position(tier.records))
        if verifier and found.short_lists:
            best, _ = found.best(parameters.VERIFIED_IN_TIER)
            found = verifier.verify_late_hits(gallery, found, best)
        demoted.append(found.demoted)
        if not len(pool := _nominated(found, query, depth)):
            continue
        own = _verdicts(tier, found.verdicts if search.has_subject else None)
        is_match = _reach(found.verdicts if search.has_subject else own, pool, "likely")
        levels = np.where(is_match, _level(tier.standing, True), _level(tier.standing, False))
        levelled = levels + 0.5 + np.arctan(found.scores(pool)) / np.pi
        wins = levelled > scores[pool]
        scores[pool[wins]], winners[pool[wins]] = levelled[wins], number
        is_sure_enough[pool] |= _reach(own, pool, query.at_least)
        if query.sort is not None:
            named[pool] |= _reach(own, pool, "likely")
        # One alternative's reason for `weak` must not stand for a picture that another has placed.
        verdicts += [
            _limited(each, partial(_has_won, winners, number))
            if each.match == "weak"
            else _limited(each, partial(np.isin, test_elements=pool))
            for each in own
        ]
        locators += [partial(_box_if_won, winners, number, each) for each in found.locators]
    last = np.unique(np.concatenate(demoted))
    return Candidates(
        Scanned(scores),
        is_sure_enough,
        verdicts=verdicts,
        locators=locators,
        demoted=last[winners[last] < 0],
        named=named & is_sure_enough,
    )


def _level(standing: Standing, is_match: bool) -> int:
    """Return a picture's level, from 0 up. One that lacks a phrase is never a match."""
    is_raised = standing is Standing.QUOTED or (is_match and standing is not Standing.LACKS_PHRASE)
    return standing + is_raised * Standing.WITHIN


def _nominated(found: Candidates, query: Query, depth: int) -> Ints:
    """Return a tier's best pictures. For a sort, they include all that are named."""
    best, _ = found.best(max(parameters.TIER_POOL, depth))
    if query.sort is not None and found.named is not None:
        best = np.union1d(best, np.flatnonzero(found.named))
    return best[found.allowed[best]]


def _verdicts(tier: Tier, given: Sequence[Verdict] | None) -> list[Verdict]:
    """Revise a search's verdicts for one tier. `given` is None if the request has no subject."""
    rest = replace(WEAK, why=tier.note or WEAK.why)
    if given is None:
        why = tier.note or Message("It is no match for the excluded words.")
        return [Verdict("named" if tier.standing > Standing.UNDATED else "weak", why, WEAK.holds)]
    weak = [each for each in given if each.match == "weak"]
    sure = [each for each in given if each.match != "weak"]
    if tier.standing is Standing.LACKS_PHRASE:
        return [rest]
    if tier.standing is Standing.OUTSIDE:
        return [*(replace(rest, holds=each.holds) for each in sure), *weak, rest]
    if tier.standing is Standing.UNDATED:  # `named` would claim that the record bears all out.
        sure = [replace(each, match="likely") if each.match == "named" else each for each in sure]
    return [*(_with_note(each, tier.note) for each in sure), *weak, WEAK]


def _with_note(verdict: Verdict, note: str) -> Verdict:
    if not note:
        return verdict
    explain = verdict.explain

    def noted(found: Explanation) -> Explanation:
        return replace(found, why=sentences(found.why, note))

    return replace(
        verdict,
        why=sentences(verdict.why, note),
        explain=(lambda record: noted(explain(record))) if explain else None,
    )


def _reach(verdicts: Sequence[Verdict], positions: Ints, least: MatchName) -> Mask:
    """Tell which pictures have a verdict that is as strong as `least`, or stronger."""
    reached = np.full(len(positions), least == "weak")
    for verdict in verdicts:
        if is_at_least(verdict.match, least) and not reached.all():
            reached[~reached] = verdict.holds(positions[~reached])
    return reached


def _limited(verdict: Verdict, applies: Callable[[Ints], Mask]) -> Verdict:
    """Return a verdict that holds only for the positions to which it `applies`."""

    def holds(positions: Ints) -> Mask:
        if (found := applies(positions)).any():
            found[found] = verdict.holds(positions[found])
        return found

    return replace(verdict, holds=holds)


def _has_won(winners: Ints, number: int, positions: Ints) -> Mask:
    return np.asarray(winners[positions] == number)


def _box_if_won(
    winners: Ints, number: int, locate: Locator, position: int, size: tuple[int, int]
) -> Box | None:
    return locate(position, size) if winners[position] == number else None
