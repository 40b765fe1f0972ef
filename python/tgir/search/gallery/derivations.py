"""What a stage of the search may ask to have derived, and how a tier is built from that.

A derivation turns the stored columns of some pictures into arrays that a search reads directly,
such as whitened descriptors or the links of the k-NN graph. A tier holds the arrays of all the
pipeline's derivations, for one set of pictures.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np
import xxhash

from tgir.arrays import Array, Ints
from tgir.progress import Progress, ProgressCallback
from tgir.recipe import Recipe
from tgir.runtimes.device import Device
from tgir.search.fit.transform import DescriptorTransform, Parameters, pack_parameters
from tgir.search.gallery.knn import CODES, write_codes
from tgir.search.gallery.tiers import KEYS, ORIGINS, PARAMETERS, Slots, Tier
from tgir.settings import setting
from tgir.store import Snapshot, TierDraft
from tgir.threads import on_each_core

# Raise this when any code that derives changes its result, so that saved tiers are rebuilt.
DERIVATION = 6
ROWS_PER_BLOCK = 256

T = TypeVar("T")


@dataclass(frozen=True)
class NewTier:
    """What a derivation is given to fill in a new tier.

    Attributes:
        draft: The tier, with the arrays of the derivations that came before.
        snapshot: The stored columns.
        positions: The snapshot's rows that the tier is for, which the earlier tiers lack.
        transform: The fitted transform from columns to descriptors.
        earlier: The tiers that precede this one.
        progress: Is told how far the work has got.
        device: Gives the device for heavy work.
    """

    draft: TierDraft
    snapshot: Snapshot
    positions: Ints
    transform: DescriptorTransform
    earlier: Sequence[Tier]
    progress: ProgressCallback
    device: Callable[[], Device]

    def slots(self) -> Slots:
        """Map the snapshot's positions to the rows of the earlier tiers and of this one."""
        return Slots(self.snapshot, [*self.earlier, Tier(self.draft.name, self.draft.arrays)])

    @contextmanager
    def in_blocks(
        self, task: str, work: Callable[[slice], T], rows: int = ROWS_PER_BLOCK
    ) -> Iterator[Iterator[T]]:
        """Do some work for each block of `positions`, on all cores, and report its progress.

        The `with` block is given the results, in order.
        """
        count = len(self.positions)
        starts = range(0, count, rows)

        def reported(results: Iterator[T]) -> Iterator[T]:
            for start, result in zip(starts, results, strict=True):
                yield result
                self.progress(Progress(task, min(start + rows, count), count))

        parts = (slice(start, start + rows) for start in starts)
        with on_each_core(work, parts, "tgir-deriving", len(starts)) as results:
            yield reported(results)


class Derivation(ABC):
    """A way to derive some of a tier's arrays.

    Each is a frozen dataclass whose repr names all the settings that its result depends on, since
    the reprs decide whether saved tiers can be used.
    """

    @abstractmethod
    def write(self, new: NewTier) -> None:
        """Add this derivation's arrays to a new tier. Merging tiers joins them end to end."""

    def finish(self, draft: TierDraft, progress: ProgressCallback) -> None:  # noqa: B027
        """Add any bit planes. These cannot be joined, so this is also called after a merge."""


@dataclass(frozen=True)
class RowTable(Derivation):
    """A derived array with a row for each picture.

    `rows` takes a snapshot, the transform and a block of positions, and returns their rows.
    """

    name: str
    rows: Callable[[Snapshot, DescriptorTransform, Ints], Array] = field(repr=False, compare=False)

    def write(self, new: NewTier) -> None:
        """Stream the table into the new tier, a block of pictures at a time."""
        rows = partial(self.rows, new.snapshot, new.transform)
        with new.in_blocks(
            f"Deriving {self.name}", lambda part: rows(new.positions[part])
        ) as blocks:
            new.draft.write(self.name, blocks, len(new.positions))


@dataclass(frozen=True)
class VectorTable(RowTable):
    """A table of float16 unit vectors, which `Gallery.vectors` can search.

    With `has_lists`, its bit planes are laid out in inverted lists, as building a graph needs.
    """

    has_lists: bool = False

    def finish(self, draft: TierDraft, progress: ProgressCallback) -> None:
        """Add bit planes, if the tier is large enough for approximate search."""
        if (count := len(draft.arrays[self.name])) >= setting("approximate_from"):
            task = f"Encoding {self.name}"
            write_codes(
                draft, self.name, self.has_lists, lambda done: progress(Progress(task, done, count))
            )


def _whitened(snapshot: Snapshot, transform: DescriptorTransform, positions: Ints) -> Array:
    return transform.apply(transform.stored(snapshot, positions)).astype(np.float16)


def _places(snapshot: Snapshot, transform: DescriptorTransform, positions: Ints) -> Array:
    return transform.places(lambda name: snapshot.read(name, positions)).astype(np.float16)


DESCRIPTORS = VectorTable("descriptors", _whitened, has_lists=True)
PATCHES = RowTable("patches", _whitened)
PLACES = RowTable("places", _places)


def derivation_key(recipe: Recipe, derivations: Sequence[Derivation]) -> str:
    """Hash all that a ranking's tiers depend on. Rankings with one key share their tiers."""
    weights = [(part.name, part.weight) for part in recipe.ranked_parts]
    fitted = recipe.grounding, recipe.whitening, recipe.code, recipe.text and recipe.text.part
    place = recipe.verification and recipe.place_part and recipe.verification.shrinkage
    facts = DERIVATION, weights, fitted, place, derivations
    return xxhash.xxh3_64_hexdigest(repr(facts).encode())


@dataclass(frozen=True)
class TierBuilder:
    """A maker of tiers for one commit's snapshot. `given` parameters were fitted elsewhere."""

    recipe: Recipe
    derivations: Sequence[Derivation]
    snapshot: Snapshot
    given: Parameters
    progress: ProgressCallback
    device: Callable[[], Device]

    def first(self, draft: TierDraft) -> Tier:
        """Fit the parameters on all pictures, and derive a first tier that holds them all."""
        self.snapshot.verify(everything := np.arange(len(self.snapshot)))
        parameters = DescriptorTransform.fit(self.recipe, self.snapshot, self.given).parameters
        draft.write_whole(**{PARAMETERS: np.frombuffer(pack_parameters(parameters), np.uint8)})
        return self._derived(draft, everything, parameters, [])

    def further(self, draft: TierDraft, missing: Ints, earlier: Sequence[Tier]) -> Tier:
        """Derive a tier for the `missing` positions, with the first tier's parameters."""
        self.snapshot.verify(missing)
        return self._derived(draft, missing, earlier[0].parameters, earlier)

    def merged(self, draft: TierDraft, tiers: Sequence[Tier]) -> Tier:
        """Join consecutive tiers into one. Dead rows stay, so that no slot changes its number."""
        for name in (name for name in tiers[0].arrays if CODES not in name):
            arrays = [each.arrays[name].whole() for each in tiers]
            draft.write(name, arrays, sum(map(len, arrays)))
        for derivation in self.derivations:
            derivation.finish(draft, self.progress)
        return Tier(draft.name, draft.arrays)

    def _derived(
        self, draft: TierDraft, positions: Ints, parameters: Parameters, earlier: Sequence[Tier]
    ) -> Tier:
        snapshot, transform = self.snapshot, DescriptorTransform(self.recipe, parameters)
        draft.write_whole(**{KEYS: snapshot.keys[positions], ORIGINS: snapshot.origins[positions]})
        new = NewTier(
            draft=draft,
            snapshot=snapshot,
            positions=positions,
            transform=transform,
            earlier=earlier,
            progress=self.progress,
            device=self.device,
        )
        for derivation in self.derivations:
            derivation.write(new)
            derivation.finish(draft, self.progress)
        return Tier(draft.name, draft.arrays)
