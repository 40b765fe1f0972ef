"""How sure a hit is. A verdict depends on the pair and the gallery, never on a filter or on `k`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np

from tgir.arrays import Ints, Mask
from tgir.search.text import Explanation
from tgir.store import StoredRecord

MatchName: TypeAlias = Literal["copy", "same", "named", "likely", "weak"]
MATCHES: tuple[MatchName, ...] = get_args(MatchName)
"""Strongest first."""


@dataclass(frozen=True)
class Verdict:
    """What a stage can say of some pictures."""

    match: MatchName
    why: str
    """A sentence for a reader."""
    holds: Callable[[Ints], Mask]
    """For which of these positions."""
    explain: Callable[[StoredRecord], Explanation] | None = None
    """It says more than `why`, once the hit's record has been read."""


WEAK = Verdict("weak", "Nothing better was left.", lambda at: np.ones(len(at), bool))


def among(positions: Ints) -> Callable[[Ints], Mask]:
    """For a verdict on just these."""
    return lambda asked: np.isin(asked, positions)


def strongest(verdicts: Sequence[Verdict], positions: Ints) -> list[Verdict]:
    """For each position. Of two as strong, it is the earlier."""
    ordered = sorted([*verdicts, WEAK], key=lambda each: MATCHES.index(each.match))
    return [ordered[at] for at in np.argmax([each.holds(positions) for each in ordered], axis=0)]


def is_at_least(match: MatchName, least: MatchName) -> bool:
    """Whether it is as strong."""
    return MATCHES.index(match) <= MATCHES.index(least)
