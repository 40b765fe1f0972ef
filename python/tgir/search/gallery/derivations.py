"""What a stage may ask to have derived, and how a tier is made from that."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import xxhash

from tgir.arrays import Array, Ints
from tgir.progress import Progress, ProgressCallback
from tgir.recipe import Recipe
from tgir.runtimes.device import Device
from tgir.search.fit.transform import DescriptorTransform, Parameters, pack_parameters
from tgir.search.gallery.knn import product_codes
from tgir.search.gallery.tiers import CODES, KEYS, ORIGINS, PARAMETERS, Tier
from tgir.settings import setting
from tgir.store import Snapshot, TierDraft

# Raise this when any code that derives changes its result, so that saved tiers are rebuilt.
DERIVATION = 3


@dataclass(frozen=True)
class NewTier:
    """The draft of a tier for the `positions` that the `earlier` tiers lack."""

    draft: TierDraft
    snapshot: Snapshot
    positions: Ints
    transform: DescriptorTransform
    earlier: Sequence[Tier]
    progress: ProgressCallback
    device: Callable[[], Device]


class Derivation(ABC):
    """A frozen dataclass. Its repr names all the settings that its result depends on."""

    @abstractmethod
    def write(self, new: NewTier) -> None:
        """Adds its arrays to the draft. When tiers merge, those are joined end to end."""

    def finish(self, draft: TierDraft, progress: ProgressCallback) -> None:  # noqa: B027
        """Adds the product codes, if it has any. They are made again after a merge."""


@dataclass(frozen=True)
class RowTable(Derivation):
    """An array with a row for each picture, which `rows` makes a block at a time."""

    name: str
    rows: Callable[[Snapshot, DescriptorTransform, Ints], Array] = field(repr=False, compare=False)

    def write(self, new: NewTier) -> None:
        def blocks(done: int = 0) -> Iterator[Array]:
            for block in new.snapshot.blocks(new.positions):
                yield self.rows(new.snapshot, new.transform, block)
                done += len(block)
                new.progress(Progress(f"Deriving {self.name}", done, len(new.positions)))

        new.draft.write(self.name, blocks(), len(new.positions))


@dataclass(frozen=True)
class VectorTable(RowTable):
    """Of float16 unit vectors, for `Gallery.vectors`. Only a graph needs it to have lists."""

    has_lists: bool = False

    def finish(self, draft: TierDraft, progress: ProgressCallback) -> None:
        if (count := len(table := draft.arrays[self.name])) >= setting("approximate_from"):
            task = f"Encoding {self.name}"
            codes = product_codes(
                table.whole(), self.has_lists, lambda done: progress(Progress(task, done, count))
            )
            draft.write_whole(**{self.name + CODES: codes})


def _whitened(snapshot: Snapshot, transform: DescriptorTransform, positions: Ints) -> Array:
    return transform.apply(transform.stored(snapshot, positions)).astype(np.float16)


DESCRIPTORS = VectorTable("descriptors", _whitened, has_lists=True)
PATCHES = RowTable("patches", _whitened)


def derivation_key(recipe: Recipe, derivations: Sequence[Derivation]) -> str:
    """Two rankings of one index that have the same key can share their tiers."""
    weights = [(part.name, part.weight) for part in recipe.ranked_parts]
    fitted = recipe.grounding, recipe.whitening, recipe.code, recipe.text and recipe.text.part
    place = recipe.verification and recipe.place_part and recipe.verification.shrinkage
    facts = DERIVATION, weights, fitted, place, derivations
    return xxhash.xxh3_64_hexdigest(repr(facts).encode())


@dataclass(frozen=True)
class TierBuilder:
    """Makes tiers for one commit. `given` parameters were fitted on other pictures."""

    recipe: Recipe
    derivations: Sequence[Derivation]
    snapshot: Snapshot
    given: Parameters
    progress: ProgressCallback
    device: Callable[[], Device]

    def first(self, draft: TierDraft) -> Tier:
        """Of all rows, with parameters that are fitted on them."""
        self.snapshot.verify(everything := np.arange(len(self.snapshot)))
        parameters = DescriptorTransform.fit(self.recipe, self.snapshot, self.given).parameters
        draft.write_whole(**{PARAMETERS: np.frombuffer(pack_parameters(parameters), np.uint8)})
        return self._derived(draft, everything, parameters, [])

    def further(self, draft: TierDraft, missing: Ints, earlier: Sequence[Tier]) -> Tier:
        """Of the rows that the earlier tiers lack, with their parameters."""
        self.snapshot.verify(missing)
        return self._derived(draft, missing, earlier[0].parameters, earlier)

    def merged(self, draft: TierDraft, tiers: Sequence[Tier]) -> Tier:
        """Dead rows are kept, so that no slot changes its number."""
        for name in (name for name in tiers[0].arrays if not name.endswith(CODES)):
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
        new = NewTier(draft, snapshot, positions, transform, earlier, self.progress, self.device)
        for derivation in self.derivations:
            derivation.write(new)
            derivation.finish(draft, self.progress)
        return Tier(draft.name, draft.arrays)
