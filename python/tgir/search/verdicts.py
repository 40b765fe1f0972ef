"""Verdicts, which say how sure a hit is. None depends on a filter or on `k`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np

from tgir.arrays import Ints, Mask
from tgir.search.text import Explanation
from tgir.store import StoredRecord
from tgir.text.messages import Message

MatchName: TypeAlias = Literal["copy", "same", "named", "likely", "weak"]
MATCHES: tuple[MatchName, ...] = get_args(MatchName)
"""The names of the verdicts, from the strongest to the weakest."""


@dataclass(frozen=True)
class Verdict:
    """A claim that a stage makes about some pictures. It is tested only for those that are hits."""

    match: MatchName
    why: str
    """The reason, as a sentence for a reader."""
    holds: Callable[[Ints], Mask]
    """A function that tells for which of some positions the verdict holds."""
    explain: Callable[[StoredRecord], Explanation] | None = None
    """A function that says more than `why`, once the hit's record has been read."""


WEAK = Verdict("weak", Message("Nothing better was left."), lambda at: np.ones(len(at), bool))


def among(positions: Ints) -> Callable[[Ints], Mask]:
    """Return a `Verdict.holds` function that is true for just these positions."""
    held = frozenset(positions.tolist())
    return lambda asked: np.fromiter(map(held.__contains__, asked.tolist()), bool, len(asked))


def strongest(verdicts: Sequence[Verdict], positions: Ints) -> list[Verdict]:
    """Return the strongest verdict that holds for each position. The earlier wins a tie."""
    ordered = sorted([*verdicts, WEAK], key=lambda each: MATCHES.index(each.match))
    return [ordered[at] for at in np.argmax([each.holds(positions) for each in ordered], axis=0)]


def is_at_least(match: MatchName, least: MatchName) -> bool:
    """Tell whether the verdict `match` is as strong as `least`, or stronger."""
    return MATCHES.index(match) <= MATCHES.index(least)
