"""Searching by, and among, scans that have several prints.

Such a scan is described once as a whole and once for each print, and each of those is ranked as a
picture of its own. This module joins the rankings of a query's prints, and reduces a ranking of
pictures to one of records.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tgir.arrays import Floats, Ints, Mask
from tgir.search.candidates import Candidates, Similarity
from tgir.search.selection import best_of
from tgir.search.verdicts import MATCHES, Verdict, strongest
from tgir.store import Snapshot


@dataclass(frozen=True)
class _BestOfSeveral(Similarity):
    """The highest score that any of several finished rankings gives a picture."""

    rankings: Sequence[Candidates]

    def of(self, positions: Ints) -> Floats:
        return np.asarray(np.max([each.scores(positions) for each in self.rankings], axis=0))

    def nearest(self, k: int, allowed: Mask | None = None, or_more: bool = False) -> Ints:
        narrowed = (each if allowed is None else each.among(allowed) for each in self.rankings)
        positions = np.unique(np.concatenate([each.best(k)[0] for each in narrowed]))
        positions = positions if allowed is None else positions[allowed[positions]]
        return best_of(positions, self.of(positions), k)[0]


def joined(rankings: Sequence[Candidates]) -> Candidates:
    """Make one ranking from those of a scan and its prints. A match for any of them is a match."""
    if len(rankings) == 1:
        return rankings[0]
    return Candidates(
        _BestOfSeveral(rankings),
        rankings[0].allowed,
        short_lists=[listed for each in rankings for listed in each.short_lists],
        verdicts=[verdict for each in rankings for verdict in each.verdicts],
        locators=[locate for each in rankings for locate in each.locators],
        demoted=rankings[0].demoted,
    )


def first_of_each_record(snapshot: Snapshot, positions: Ints) -> Ints:
    """Return the places in a ranking at which each record first comes, in order."""
    return np.sort(np.unique(snapshot.keys[positions], return_index=True)[1])


def surest_pictures(
    snapshot: Snapshot, found: Candidates, positions: Ints
) -> tuple[Ints, list[Verdict]]:
    """Choose the picture that speaks for each of these positions' records, with its verdict.

    It is the one with the strongest verdict, then with the best score, and then the whole scan.
    """
    if not snapshot.has_prints:
        return positions, strongest(found.verdicts, positions)
    every = snapshot.every_position(snapshot.keys[positions])
    every = every[found.allowed[every] | np.isin(every, positions)]
    verdicts = strongest(found.verdicts, every)
    strengths = np.array([MATCHES.index(verdict.match) for verdict in verdicts])
    order = np.lexsort((every, -found.scores(every), strengths, snapshot.keys[every]))
    chosen = order[np.searchsorted(snapshot.keys[every[order]], snapshot.keys[positions])]
    return every[chosen], [verdicts[at] for at in chosen]
