"""The verification stage of a search: it chooses the pairs, and acts on their evidence.

Retrieved candidates go in. The nearest of them, the short list, go through `verify_pairs`, and
come out with gains to their scores, verdicts and boxes. This is spatial re-ranking.

The short list ignores the query's filter and `k`. A picture that it missed may still end up among
the hits. Such a late hit is verified against the short list's background, so that a picture gets
the same score and verdict whichever filter or page has brought it up.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from tgir.arrays import Floats, Ints, Mask
from tgir.describe.columns import ASPECT, LOCAL_DESCRIPTORS, THUMBNAIL
from tgir.recipe import LocalSettings, Recipe, VerificationSettings
from tgir.search import parameters
from tgir.search.candidates import Candidates, ShortList, Similarity
from tgir.search.encoding import PictureFeatures, QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.stages import Stage
from tgir.search.verdicts import Verdict, among
from tgir.search.verification.copies import with_agreeing_pixels
from tgir.search.verification.matching import margin_over_background
from tgir.search.verification.pairs import PairEvidence, verify_pairs
from tgir.search.verification.signatures import SIGNATURES, nearest_by_region
from tgir.search.verification.thumbnails import box_of

SAME = "Many of its details match, in the same arrangement."


@dataclass(frozen=True)
class Verifier(Stage):
    """The stage that verifies a query by picture. Without `scoring`, inliers change no score."""

    local: LocalSettings
    scoring: VerificationSettings | None
    columns, derivations = (LOCAL_DESCRIPTORS, THUMBNAIL, ASPECT), (SIGNATURES,)

    @classmethod
    def of(cls, recipe: Recipe) -> Self | None:
        """Return the stage, or None if the recipe stores no local descriptors."""
        return cls(recipe.cells, recipe.verification) if recipe.cells else None

    def verify_short_list(
        self, gallery: Gallery, query: QueryFeatures, found: Candidates
    ) -> Candidates:
        """Verify the pictures nearest to a query, and add what that shows to the candidates.

        Only the best few gain. Among many views of one thing, diffusion orders them better.
        """
        picture = query.picture
        assert picture
        # The query's own record is listed too, as it leads the diffusion.
        eligible = np.ones(len(gallery), bool) if query.visible is None else query.visible.copy()
        eligible[gallery.blanks] &= picture.is_blank
        positions = self._nearest(gallery, picture, found.similarity, eligible)
        if not len(positions):
            return found
        read = partial(gallery.snapshot.read, positions=positions)
        evidence = verify_pairs(
            picture.column, read, background="candidates", quarter_turns=picture.quarter_turns
        )
        listed = ShortList(query, picture, found.similarity, positions, evidence, done=positions)

        if self.scoring and (is_other := listed.is_other).any():
            scores = self._scores(gallery, listed, positions, evidence)[is_other]
            to_beat = float(np.sort(scores)[-min(self.scoring.leaders + 1, len(scores))])
            listed = replace(listed, score_to_beat=to_beat)
            # The query's own record must lead the diffusion, but not drown the other seeds.
            scores = np.append(scores, [scores.max()] * len(query.own))
            gaining = np.append(positions[is_other], query.own)
            found = found.with_gains((scores - to_beat).clip(min=0), gaining)
        best_rows = np.argsort(-found.scores(positions), kind="stable")[: self.local.sightings]
        found = self._judged(found, listed, positions, evidence, best_rows.tolist())
        return replace(found, short_lists=(listed,))

    def verify_late_hits(self, gallery: Gallery, found: Candidates, hits: Ints) -> Candidates:
        """Verify those of the `hits` that have not been yet, against each wanted example."""
        short_lists = []
        for listed in found.short_lists:
            picture, wanted = listed.picture, hits[found.allowed[hits]]
            if listed.query.passing is not None:
                # Look-alikes outside the filter may have crowded out all the pictures inside it.
                passing = self._nearest(gallery, picture, listed.similarity, found.allowed)
                wanted = np.append(wanted, passing)
            positions = np.setdiff1d(wanted, listed.done)
            short_lists.append(replace(listed, done=np.append(listed.done, positions)))
            if not len(positions):
                continue
            evidence = verify_pairs(
                picture.column,
                partial(gallery.snapshot.read, positions=positions),
                background=listed.evidence.similarities,
                quarter_turns=picture.quarter_turns,
            )
            if listed.score_to_beat is not None and evidence.fits.is_same.any():
                gains = self._scores(gallery, listed, positions, evidence) - listed.score_to_beat
                # Only sure pairs gain, or a longer page would reorder a shorter one's hits by luck.
                gains = gains.clip(min=0) * evidence.fits.is_same
                found = found.with_gains(listed.weight * gains, positions)
            found = self._judged(found, listed, positions, evidence, best_rows=[])
        return replace(found, short_lists=tuple(short_lists))

    def _nearest(
        self, gallery: Gallery, picture: PictureFeatures, similarity: Similarity, eligible: Mask
    ) -> Ints:
        """Return the sorted positions of the nearest eligible pictures, whole or by a region."""
        positions = np.sort(similarity.nearest(self.local.short_list, eligible))
        if picture.is_stored:  # A whole record is seldom a small part of another.
            return positions
        descriptors = picture.column(LOCAL_DESCRIPTORS)
        by_region = nearest_by_region(gallery, descriptors, self.local.short_list, eligible)
        return np.union1d(positions, by_region)

    def _scores(
        self, gallery: Gallery, listed: ShortList, positions: Ints, evidence: PairEvidence
    ) -> Floats:
        """Rate each pair's evidence, less the cosine that this rating is to replace."""
        assert self.scoring
        places, background = gallery.transform.places, listed.evidence.similarities
        ours = places(evidence.query)[evidence.augmentations]
        place_cosines = (places(evidence.candidates) * ours).sum(1)
        margins = margin_over_background(
            evidence.similarities,
            background[listed.is_other],
            rank=self.local.rivals,
            median_weight=parameters.MEDIAN_WEIGHT,
        )
        # Square roots give diminishing returns: the 50th inlier adds less evidence than the 5th.
        scores = self.scoring.inliers * np.sqrt(evidence.fits.inlier_weights)
        scores += self.scoring.local * np.sqrt(margins.mean(1)) + self.scoring.place * place_cosines
        return np.asarray(scores - listed.similarity.of(positions))

    def _judged(
        self,
        found: Candidates,
        listed: ShortList,
        positions: Ints,
        evidence: PairEvidence,
        best_rows: list[int],
    ) -> Candidates:
        """Add the verdicts and boxes of verified pairs, and the gains of those whose pixels agree.

        `best_rows` are the rows of the evidence whose pixels are worth a closer look.
        """
        fits, picture, is_region = evidence.fits, listed.picture, listed.query.asked.is_region
        is_same = fits.is_same & (not picture.is_blank)
        boxed_rows = np.flatnonzero(fits.is_placed if is_region else is_same)
        boxes = {int(positions[row]): box_of(fits.maps[row]) for row in boxed_rows}
        may_gain = bool(self.local.sightings) and not picture.is_stored
        found = with_agreeing_pixels(
            found, listed, positions, evidence, best_rows=best_rows, may_gain=may_gain
        )
        found = replace(found, locators=(*found.locators, listed.locator(boxes)))
        return found.with_verdict(Verdict("same", SAME, among(positions[is_same])))
