"""Near-duplicate detection: from a gallery to groups of pictures of one exposure.

Three binary signatures each propose a picture's nearest few. Those pairs are judged, and the sure
ones are joined into groups by union-find. All findings are saved, so that the next run has to do
only the pictures that have changed.
"""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np
import scipy

from tgir.arrays import Array, Ints, Pixels
from tgir.describe.columns import LOCAL_DESCRIPTORS, THUMBNAIL
from tgir.progress import Progress, ProgressCallback
from tgir.search.duplicates import neighbours
from tgir.search.duplicates.pairs import VERDICT_WIDTH, Link, as_link, compared
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import DESCRIPTORS
from tgir.search.verification.signatures import SIGNATURES, whole_signatures
from tgir.settings import current_settings, usable_cores
from tgir.store import DamagedTierError, Snapshot, TierFiles, TierWriter

# Raise this when signatures or verdicts change, so that saved ones are made again.
VERSION = "2"
FREQUENCIES = 16
PAIRS_PER_TASK = 256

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
    found, now = candidate_pairs(gallery, positions, earlier)
    pairs = positions[found["pairs"]]
    verdicts = found["verdicts"] = np.full((len(pairs), VERDICT_WIDTH), np.nan)
    if earlier:
        _, ours, theirs = np.intersect1d(
            _numbered(found["pairs"]), _numbered(now[earlier["pairs"]]), return_indices=True
        )
        verdicts[ours] = earlier["verdicts"][theirs]
    unknown = np.isnan(verdicts[:, 0])
    verdicts[unknown] = _verdicts(gallery.snapshot, pairs[unknown], progress)
    if not (earlier and all(np.array_equal(found[name], earlier[name]) for name in found)):
        saved.write("extending", lambda writer: _save(writer, found))

    is_linked = verdicts[:, 0] > 0
    groups = scipy.cluster.hierarchy.DisjointSet(np.unique(pairs[is_linked]).tolist())
    every = list(map(as_link, pairs[is_linked], verdicts[is_linked]))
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


def candidate_pairs(
    gallery: Gallery, positions: Ints, earlier: Findings
) -> tuple[dict[str, Array], Ints]:
    """Propose the pairs that are worth judging, by each picture's nearest signatures.

    Returns:
        New findings, whose "pairs" are indices into `positions`; and the index there of each of
        the `earlier` findings' pictures, or -1 if it has gone or changed.
    """
    snapshot, none = gallery.snapshot, np.empty(0, np.int64)
    keys, origins = snapshot.keys[positions], snapshot.origins[positions]
    old_keys, old_origins = earlier.get("keys", none), earlier.get("origins", none)
    now = np.searchsorted(keys, old_keys).clip(max=len(keys) - 1)
    now[(keys[now] != old_keys) | (origins[now] != old_origins)] = -1
    found: dict[str, Array] = {"keys": keys, "origins": origins}
    new = np.setdiff1d(np.arange(len(keys)), now)

    def signed(rows: Ints, sign: Callable[[Ints], Pixels]) -> Pixels:
        """Compute these rows' signatures a block at a time, padded to whole 64-bit words."""
        bits = np.concatenate([sign(block) for block in snapshot.blocks(positions[rows])])
        return np.pad(bits, [(0, 0), (0, -bits.shape[1] % 8)])

    def kept(name: str, column: str, sign: Callable[[Pixels], Pixels]) -> Pixels:
        """Return every picture's signature of a column, computing only the new pictures'."""
        pieces = [earlier[name][now >= 0]] if earlier else []
        pieces += [signed(new, lambda at: sign(snapshot.read(column, at)))] if len(new) else []
        return np.concatenate(pieces)[np.argsort(np.append(now[now >= 0], new))]

    def near(name: str, queries: Pixels, targets: Callable[[], Pixels]) -> Ints:
        """Update the neighbours by one kind of signature in `found`, and return them as pairs."""
        same, lists = none, np.empty((0, neighbours.NEIGHBOURS), np.int64)
        if earlier and earlier[name].shape[1] == queries.shape[1]:  # A refit changes them.
            same = np.where((queries[now] == earlier[name]).all(1), now, -1)
            lists = earlier[f"near {name}"]
        lists = neighbours.updated(queries, targets, lists, same)
        found.update({name: queries, f"near {name}": lists})
        own, place = np.nonzero(lists != neighbours.NONE)
        return np.sort([own, lists[own, place] & neighbours.ROW], axis=0).T

    descriptors = gallery.vectors(DESCRIPTORS.name)
    looks = signed(np.arange(len(keys)), lambda at: np.packbits(descriptors.rows(at) > 0, axis=1))
    spectra = kept("spectra", THUMBNAIL, _spectra)
    wholes = kept("wholes", LOCAL_DESCRIPTORS, whole_signatures)
    pairs = [
        near("looks", looks, lambda: looks[:, None]),  # Finds reprints and rescans.
        near("spectra", spectra, lambda: spectra[:, None]),  # Finds turns and negatives.
        # A crop's signature as a whole is near that of a region of its source.
        near("wholes", wholes, lambda: gallery.slots.gather(SIGNATURES.name, positions)),
    ]
    numbers = np.unique(_numbered(np.concatenate(pairs)))
    return found | {"pairs": np.stack([numbers >> 32, numbers & neighbours.ROW], axis=1)}, now


def _numbered(pairs: Ints) -> Ints:
    """Pack each pair into one number, which is negative if either picture has gone."""
    return pairs[:, 0] << 32 | pairs[:, 1]


def _spectra(thumbnails: Pixels) -> Pixels:
    """Hash thumbnails so that no quarter turn, mirroring or inversion changes the hash.

    Each bit says whether one DCT frequency is stronger than the next, as in a perceptual hash.
    """
    waves = abs(scipy.fft.dctn(thumbnails.astype(np.float32), axes=(1, 2)))
    waves = waves[:, :FREQUENCIES, :FREQUENCIES]
    waves = waves + waves.transpose(0, 2, 1)
    rising = np.arange(1, FREQUENCIES + 1, dtype=np.float32)
    waves *= np.hypot(rising, rising[:, None])
    waves[:, 0, 0] = 0
    return np.packbits((waves[:, 1:] > waves[:, :-1]).reshape(len(waves), -1), axis=1)


def _verdicts(snapshot: Snapshot, pairs: Ints, progress: ProgressCallback) -> Array:
    """Judge pairs of positions on all usable cores, and report the progress."""
    alone, verdicts = replace(current_settings(), threads=1), [np.empty((0, VERDICT_WIDTH))]

    def work(start: int) -> Array:
        with alone.applied():
            return compared(snapshot, pairs[start : start + PAIRS_PER_TASK])

    with ThreadPoolExecutor(usable_cores(), "tgir-compare") as pool:
        try:
            for done, each in enumerate(pool.map(work, range(0, len(pairs), PAIRS_PER_TASK))):
                verdicts.append(each)
                progress(
                    Progress("Comparing", done * PAIRS_PER_TASK + len(each), len(pairs), "pairs")
                )
        finally:
            pool.shutdown(cancel_futures=True)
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
