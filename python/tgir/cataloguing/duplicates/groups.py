"""Near-duplicate detection: from a gallery to groups of pictures of one exposure.

Three binary signatures each propose a picture's nearest few. Those pairs are judged, and the sure
ones are joined into groups by union-find. Several copies of one print would fill those few places,
and hide the other prints. So all but one of them then leave, and the rest are proposed again, until
none has to leave. All findings are saved, so that the next run does only what has changed.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import scipy

from tgir.arrays import Array, Ints, Pixels
from tgir.cataloguing.duplicates import neighbours
from tgir.cataloguing.duplicates.pairs import VERDICT_WIDTH, Link, as_link, compared
from tgir.describe.columns import LOCAL_DESCRIPTORS
from tgir.progress import Progress, ProgressCallback
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import DESCRIPTORS
from tgir.search.verification.outlines import SPECTRA
from tgir.search.verification.signatures import SIGNATURES, whole_signatures
from tgir.store import DamagedTierError, Snapshot, TierFiles, TierWriter
from tgir.store.snapshot import matching_rows
from tgir.threads import on_each_core

# Raise this when signatures or verdicts change, so that saved ones are made again.
VERSION = "3"
CROWD = neighbours.NEIGHBOURS - 1
"""The number of plain copies of one picture from which all but one leave."""
PAIRS_PER_TASK = 256
NO_ROWS = np.empty(0, np.int64)

Findings = Mapping[str, Array]
"""The arrays that a run saves, by name: keys, signatures, neighbours, pairs and verdicts."""


def linked_groups(
    gallery: Gallery, positions: Ints, saved: TierFiles, progress: ProgressCallback
) -> list[list[Link]]:
    """Group the duplicates among the pictures at `positions`, reusing and updating `saved`.

    Returns:
        Each group as the sure links that join it into a tree. After those, each doubtful link
        between pictures of different groups comes as a group of its own.
    """
    earlier = _read(saved)
    proposer = _Proposer(gallery, positions, earlier)
    old_numbers = _numbered(proposer.now[earlier["pairs"]]) if earlier else NO_ROWS
    numbers, verdicts, rows = NO_ROWS, np.empty((0, VERDICT_WIDTH)), np.arange(len(positions))
    links: list[Link] = []
    while True:
        new = np.setdiff1d(proposer.propose(rows), numbers)
        pairs, judged = positions[_unpacked(new)], np.full((len(new), VERDICT_WIDTH), np.nan)
        if earlier:
            _, ours, theirs = np.intersect1d(new, old_numbers, return_indices=True)
            judged[ours] = earlier["verdicts"][theirs]
        unknown = np.isnan(judged[:, 0])
        judged[unknown] = _verdicts(gallery.snapshot, pairs[unknown], progress)
        numbers, verdicts = np.append(numbers, new), np.concatenate([verdicts, judged])
        links += map(as_link, pairs[judged[:, 0] > 0], judged[judged[:, 0] > 0])
        if not (is_spare := np.isin(positions[rows], _spare_copies(links))).any():
            break
        rows = rows[~is_spare]
    found = proposer.found | {"pairs": _unpacked(numbers), "verdicts": verdicts}
    if found.keys() != earlier.keys() or not all(
        np.array_equal(found[name], earlier[name]) for name in found
    ):
        saved.write("extending", lambda writer: _save(writer, found))
    return _grouped(links)


def _disjoint_set(links: Sequence[Link]) -> "scipy.cluster.hierarchy.DisjointSet":
    return scipy.cluster.hierarchy.DisjointSet(at for x in links for at in (x.copy, x.source))


def _spare_copies(links: Sequence[Link]) -> list[int]:
    """List the positions of all but the first of each crowd of plain copies.

    Crops and altered copies are not spare, as they have other neighbours than their source.
    """
    alike = _disjoint_set(links)
    for link in links:
        if link.is_sure and not link.box and not link.alterations:
            alike.merge(link.copy, link.source)
    return [at for crowd in alike.subsets() if len(crowd) >= CROWD for at in sorted(crowd)[1:]]


def _grouped(every: Sequence[Link]) -> list[list[Link]]:
    # The plainest links join a group first, so that a whole copy is not traced through a crop.
    every = sorted(every, key=lambda link: (link.box is not None, len(link.alterations)))
    groups = _disjoint_set(every)
    links = [link for link in every if link.is_sure and groups.merge(link.copy, link.source)]
    doubts = {
        frozenset([groups[link.copy], groups[link.source]]): [link]
        for link in every
        if not groups.connected(link.copy, link.source)
    }
    by_group: dict[int, list[Link]] = {}
    for link in links:
        by_group.setdefault(groups[link.copy], []).append(link)
    return [*by_group.values(), *doubts.values()]


class _Proposer:
    """A source of the pairs that are worth judging, by each picture's nearest signatures.

    A picture's row is its index in `positions`.

    Attributes:
        found: The new findings so far: the pictures' signatures, and each round's neighbours.
        now: The row of each of the `earlier` findings' pictures, or -1 if it has gone or changed.
    """

    def __init__(self, gallery: Gallery, positions: Ints, earlier: Findings) -> None:
        self._gallery, self._positions, self._earlier, self._round = gallery, positions, earlier, 0
        snapshot = gallery.snapshot
        keys, origins = snapshot.keys[positions], snapshot.origins[positions]
        old_keys, old_origins = earlier.get("keys", NO_ROWS), earlier.get("origins", NO_ROWS)
        self.now = now = matching_rows(keys, origins, old_keys, old_origins)
        new = np.setdiff1d(np.arange(len(keys)), now)

        def signed(at: Ints, sign: Callable[[Ints], Pixels]) -> Pixels:
            """Compute these pictures' signatures a block at a time, padded to 64-bit words."""
            bits = np.concatenate([sign(block) for block in snapshot.blocks(at)])
            return np.pad(bits, [(0, 0), (0, -bits.shape[1] % 8)])

        wholes = [earlier["wholes"][now >= 0]] if earlier else []
        if len(new):
            read = partial(snapshot.read, LOCAL_DESCRIPTORS)
            wholes.append(signed(positions[new], lambda at: whole_signatures(read(at))))
        descriptors = gallery.vectors(DESCRIPTORS.name)
        self.found: dict[str, Array] = {
            "keys": keys,
            "origins": origins,
            "looks": signed(positions, lambda at: np.packbits(descriptors.rows(at) > 0, axis=1)),
            "spectra": gallery.slots.gather(SPECTRA.name, positions),
            "wholes": np.concatenate(wholes)[np.argsort(np.append(now[now >= 0], new))],
        }

    def propose(self, rows: Ints) -> Ints:
        """Return the numbered pairs of the next round, in which only these `rows` take part."""
        found, slots = self.found, self._gallery.slots
        found[f"rows {self._round}"] = rows
        pairs = [
            self._near("looks", rows),  # Finds reprints and rescans.
            self._near("spectra", rows),  # Finds turns and negatives.
            # A crop's signature as a whole is near that of a region of its source.
            self._near(
                "wholes", rows, lambda: slots.gather(SIGNATURES.name, self._positions[rows])
            ),
        ]
        self._round += 1
        every = np.concatenate(pairs)
        # The prints of one scan, such as the halves of a stereo card, are no duplicates.
        return np.unique(_numbered(every[np.not_equal(*found["keys"][every].T)]))

    def _near(self, name: str, rows: Ints, targets: Callable[[], Pixels] | None = None) -> Ints:
        """Find the neighbours among `rows` by one kind of signature, and return them as pairs.

        It starts from the last run's lists of the same round, or else from the last round's.
        """
        earlier, found, number = self._earlier, self.found, self._round
        signatures, key = found[name], f"near {name} {number}"
        listed, lists = NO_ROWS, np.empty((0, neighbours.NEIGHBOURS), np.int64)
        # A refit changes the signatures.
        if key in earlier and earlier[name].shape[1] == signatures.shape[1]:
            same = np.where((signatures[self.now] == earlier[name]).all(1), self.now, -1)
            listed, lists = same[earlier[f"rows {number}"]], earlier[key]
        elif number:
            listed, lists = found[f"rows {number - 1}"], found[f"near {name} {number - 1}"]
        now = np.where(np.isin(listed, rows), np.searchsorted(rows, listed), -1)
        queries = signatures[rows]
        lists = neighbours.updated(queries, targets or (lambda: queries[:, None]), lists, now)
        found[key] = lists
        own, place = np.nonzero(lists != neighbours.NONE)
        return rows[np.sort([own, lists[own, place] & neighbours.ROW], axis=0).T]


def _numbered(pairs: Ints) -> Ints:
    """Pack each pair into one number, which is negative if either picture has gone."""
    return pairs[:, 0] << 32 | pairs[:, 1]


def _unpacked(numbers: Ints) -> Ints:
    return np.stack([numbers >> 32, numbers & neighbours.ROW], axis=1)


def _verdicts(snapshot: Snapshot, pairs: Ints, progress: ProgressCallback) -> Array:
    """Judge pairs of positions on all usable cores, and report the progress."""
    tasks = (pairs[at : at + PAIRS_PER_TASK] for at in range(0, len(pairs), PAIRS_PER_TASK))
    verdicts, done = [np.empty((0, VERDICT_WIDTH))], 0
    with on_each_core(partial(compared, snapshot), tasks, "tgir-compare") as results:
        for each in results:
            verdicts.append(each)
            done += len(each)
            progress(Progress("Comparing", done, len(pairs), "pairs"))
    return np.concatenate(verdicts)


def _read(saved: TierFiles) -> Findings:
    with suppress(DamagedTierError):
        for tier, seals in saved.listed().items():
            return {name: array.whole() for name, array in saved.mapped(tier, seals).items()}
    return {}


def _save(writer: TierWriter, found: Findings) -> None:
    if writer.keeps and len(found["pairs"]):
        (draft := writer.draft()).write_whole(**found)
        writer.publish({draft.name: draft.arrays})
