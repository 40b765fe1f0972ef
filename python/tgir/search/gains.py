"""What the stages of a search have added to the pictures' scores.

Most stages touch only a few pictures, so their gains are kept as a short list. An array with a
number for every picture is kept as it was given, and never copied: among a million pictures, each
pass over one costs about as much as verifying twenty pairs.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from tgir.arrays import Array, Floats, Ints


@dataclass(frozen=True)
class Gains:
    """A gain for each position: `factor` times its place in `everyone`, plus any listed value."""

    everyone: Floats | None = None
    factor: float = 1
    """The weight of `everyone`. `contenders` divides by it, so it must not be negative."""
    positions: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """The positions that have a listed value, sorted."""
    values: Floats = field(default_factory=lambda: np.empty(0, np.float32))

    def __bool__(self) -> bool:
        return self.everyone is not None or bool(len(self.positions))

    def of(self, positions: Ints) -> Floats:
        """Return the gains of these pictures."""
        if self.everyone is None:
            gains = np.zeros(len(positions), np.float32)
        else:
            gains = np.float32(self.factor) * self.everyone[positions]
        if len(self.positions):
            at = self.positions[:-1].searchsorted(positions)
            gains += self.values[at] * (self.positions[at] == positions)
        return gains

    def contenders(self, least: float) -> Ints:
        """Return positions, some of them twice, among which are all that gain more than `least`."""
        listed = self.positions[self.of(self.positions) > least]
        if self.everyone is None or not self.factor:
            return listed
        return np.append(listed, np.flatnonzero(self.everyone > np.float32(least / self.factor)))

    def plus_some(self, values: Array, positions: Ints) -> Self:
        """Return a copy in which these pictures have gained these values, each 0 or more."""
        joined, places = np.unique(np.append(self.positions, positions), return_inverse=True)
        totals = np.bincount(places, np.append(self.values, values), len(joined))
        return replace(self, positions=joined, values=totals.astype(np.float32))

    def plus_everyone(self, values: Floats, factor: float) -> Self:
        """Return a copy in which every picture has gained `factor` times its value."""
        if self.everyone is None:
            return replace(self, everyone=values, factor=factor)
        both = np.float32(self.factor) * self.everyone + np.float32(factor) * values
        return replace(self, everyone=both, factor=1)

    def scaled(self, factor: float) -> Self:
        """Return a copy with every gain multiplied by `factor`."""
        return replace(self, factor=self.factor * factor, values=self.values * np.float32(factor))
