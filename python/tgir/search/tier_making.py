"""Making a tier from stored rows, or from other tiers."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy import sparse

from tgir.arrays import Array, Ints, unit_length
from tgir.describe.columns import CELLS
from tgir.progress import Progress, ProgressCallback
from tgir.recipe import DiffusionSettings, Recipe
from tgir.runtimes.device import Device
from tgir.search import table, tier
from tgir.search.graph import affinity, nearest_lists
from tgir.search.learning import Learner
from tgir.search.slots import Slots
from tgir.search.stacked import StackedVectors
from tgir.search.tier import Tier
from tgir.search.windows import window_signatures
from tgir.store import Snapshot, TierDraft

# A cosine may be rounded differently from its other end.
MARGIN = 1e-6


class TierMaker:
    def __init__(
        self,
        snapshot: Snapshot,
        recipe: Recipe,
        progress: ProgressCallback,
        device: Callable[[], Device],
    ) -> None:
        self._snapshot, self._recipe = snapshot, recipe
        self._progress, self._device = progress, device

    def of_rows(
        self, draft: TierDraft, positions: Ints, learner: Learner, earlier: Sequence[Tier]
    ) -> Tier:
        """`positions` are all that the `earlier` tiers lack."""
        snapshot, recipe = self._snapshot, self._recipe

        def write(name: str, read: Callable[[Ints], Array]) -> None:
            def blocks(done: int = 0) -> Iterator[Array]:
                for block in snapshot.blocks(positions):
                    yield read(block)
                    done += len(block)
                    self._progress(Progress(f"Deriving {name}", done, len(positions)))

            draft.write(name, blocks(), len(positions))

        draft.write_whole(keys=snapshot.keys[positions], origins=snapshot.origins[positions])
        write(tier.DESCRIPTORS, lambda rows: learner.whiten(learner.stored(rows)).astype("f2"))
        if text := recipe.text:
            write(tier.EMBEDDINGS, lambda r: unit_length(snapshot.read(text.part, r)).astype("f2"))
        if recipe.cells:
            write(tier.WINDOWS, lambda rows: window_signatures(snapshot.read(CELLS, rows)))
        self._encode(draft)
        made = Tier(draft.name, draft.arrays)
        if recipe.diffusion:
            self._link(draft, positions, [*earlier, made], recipe.diffusion)
        return made

    def merged(self, draft: TierDraft, tiers: Sequence[Tier]) -> Tier:
        """Dead rows are kept, so that no slot changes its number."""
        for name in tiers[0].arrays.keys() - set(map(tier.codes_of, tiers[0].tables)):
            arrays = [each.arrays[name].whole() for each in tiers]
            draft.write(name, arrays, sum(map(len, arrays)))
        self._encode(draft)
        return Tier(draft.name, draft.arrays)

    def _encode(self, draft: TierDraft) -> None:
        if (count := len(draft.arrays[tier.KEYS])) < table.APPROXIMATE_FROM:
            return
        for name in draft.arrays.keys() & {tier.DESCRIPTORS, tier.EMBEDDINGS}:

            def tick(done: int, task: str = f"Encoding {name}") -> None:
                self._progress(Progress(task, done, count))

            codes = table.make_codes(draft.arrays[name].whole(), name == tier.DESCRIPTORS, tick)
            draft.write(tier.codes_of(name), [codes], len(codes))

    def _link(
        self, draft: TierDraft, positions: Ints, tiers: Sequence[Tier], settings: DiffusionSettings
    ) -> None:
        slots = Slots(self._snapshot, [each.identities for each in tiers])
        tables = [each.tables[tier.DESCRIPTORS] for each in tiers]
        vectors = StackedVectors(tables, slots).for_linking()
        lists = nearest_lists(vectors, positions, settings, self._progress, self._device)
        found, cosines = map(np.concatenate, zip(*lists, strict=True))
        draft.write_whole(reach=cosines[:, -1])

        sources = np.broadcast_to(slots.of_position[positions, None], found.shape)
        targets = slots.of_position[found]
        is_link = (found >= 0) & (sources != targets) & (cosines > 0)
        if settings.mutual:
            reach = np.concatenate([each.arrays[tier.REACH].whole() for each in tiers])
            is_link &= cosines >= reach[targets] - MARGIN
        ends = sources[is_link].astype(np.int32), targets[is_link].astype(np.int32)
        links = sparse.csr_array(
            (affinity(cosines[is_link], settings), ends), (slots.starts[-1],) * 2
        )
        both = links.maximum(links.T).tocoo()
        draft.write_whole(
            sources=both.row.astype(np.int32), targets=both.col.astype(np.int32), weights=both.data
        )
