"""The verification stage of a search: it chooses the pairs, and acts on their evidence.

Retrieved candidates go in. The nearest of them, the short list, go through `verify_pairs`, and
come out with gains to their scores, verdicts and boxes. This is spatial re-ranking.

The short list ignores the query's filter and `k`. A picture that it missed may still end up among
the hits. Such a late hit is verified against the short list's background, so that a picture gets
the same score and verdict whichever filter or page has brought it up.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tgir import ops
from tgir.arrays import Floats, Ints, Mask
from tgir.describe.columns import ASPECT, LOCAL_DESCRIPTORS, THUMBNAIL
from tgir.ops.pictures import box_of
from tgir.recipe import LocalSettings, Recipe, VerificationSettings
from tgir.search import parameters
from tgir.search.candidates import Candidates, ShortList, Similarity
from tgir.search.encoding import PictureFeatures, QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import DESCRIPTORS, PLACES
from tgir.search.gallery.graph import KnnGraph
from tgir.search.stages import Stage
from tgir.search.verdicts import Verdict, among
from tgir.search.verification.backgrounds import BACKGROUNDS, Backgrounds
from tgir.search.verification.columns import DERIVED, query_columns, stored_columns
from tgir.search.verification.copies import with_agreeing_pixels
from tgir.search.verification.judgement import Background, Judgement, Resemblance, judge
from tgir.search.verification.matching import margin_over_background
from tgir.search.verification.outlines import nearest_by_outline
from tgir.search.verification.pairs import ColumnReader, PairEvidence, verify_pairs
from tgir.search.verification.signatures import SIGNATURES, nearest_by_region
from tgir.text.messages import Message

SAME = Message(
    "Its details match, in the same arrangement, far better than chance would have them."
)


@dataclass(frozen=True)
class _Verified:
    """All that is known of a query's pairs with the pictures at some positions."""

    positions: Ints
    evidence: PairEvidence
    place_cosines: Floats
    background: Background
    judgement: Judgement


def _verify(
    gallery: Gallery,
    query: QueryFeatures,
    ours: ColumnReader,
    positions: Ints,
    listed: ShortList | None = None,
) -> _Verified:
    """Match and judge some pictures, against the short list's background or else their own.

    `ours` reads the query's columns.
    """
    assert query.picture
    evidence = verify_pairs(
        ours,
        stored_columns(gallery, positions),
        background=listed.evidence.similarities if listed else "candidates",
        quarter_turns=query.picture.quarter_turns,
    )
    by_augmentation = ops.products(ours(PLACES.name), evidence.candidates(PLACES.name))
    cosines = by_augmentation[evidence.augmentations, np.arange(len(positions))]
    pairs = Resemblance(evidence.similarities, evidence.coherence, cosines)
    is_other = ~query.is_own(positions)
    background = listed.background if listed else Background.measure(pairs, is_other)
    judgement = judge(
        pairs,
        evidence.fits.inliers,
        ours=background,
        theirs=gallery.slots.gather(BACKGROUNDS, positions),
        gallery_size=query.visible_count(gallery),
    )
    return _Verified(positions, evidence, cosines, background, judgement)


class Verifier(Stage):
    """The stage that verifies a query by picture. Without `scoring`, only pixels change a score."""

    columns = LOCAL_DESCRIPTORS, THUMBNAIL, ASPECT

    def __init__(
        self, local: LocalSettings, scoring: VerificationSettings | None, graph: KnnGraph
    ) -> None:
        self.local, self.scoring = local, scoring
        self.derivations = SIGNATURES, *DERIVED, DESCRIPTORS, graph, Backgrounds()

    @classmethod
    def of(cls, recipe: Recipe) -> Self | None:
        """Return the stage, or None if the recipe stores no local descriptors."""
        return cls(recipe.cells, recipe.verification, KnnGraph.of(recipe)) if recipe.cells else None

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
        columns = query_columns(gallery, query)
        positions = self._nearest(gallery, picture, columns, found.similarity, eligible)
        if not len(positions):
            return found
        verified = _verify(gallery, query, columns, positions)
        listed = ShortList(
            query=query,
            picture=picture,
            similarity=found.similarity,
            positions=positions,
            evidence=verified.evidence,
            background=verified.background,
            judgement=verified.judgement,
            done=positions,
        )

        if self.scoring and (is_other := listed.is_other).any():
            scores = self._scores(listed, verified)[is_other]
            to_beat = float(np.sort(scores)[-min(self.scoring.leaders + 1, len(scores))])
            listed = replace(listed, score_to_beat=to_beat)
            # The query's own record must lead the diffusion, but not drown the other seeds.
            scores = np.append(scores, [scores.max()] * len(query.own[:1]))
            gaining = np.append(positions[is_other], query.own[:1])
            found = found.with_gains((scores - to_beat).clip(min=0), gaining)
        best_rows = np.argsort(-found.scores(positions), kind="stable")[: self.local.sightings]
        found = self._with_verdicts(found, listed, verified, best_rows.tolist())
        return replace(found, short_lists=(listed,))

    def verify_late_hits(self, gallery: Gallery, found: Candidates, hits: Ints) -> Candidates:
        """Verify those of the `hits` that have not been yet, against each wanted example."""
        short_lists = []
        for listed in found.short_lists:
            picture, wanted = listed.picture, hits[found.allowed[hits]]
            if listed.query.passing is not None:
                # Look-alikes outside the filter may have crowded out all the pictures inside it.
                passing = self._nearest(
                    gallery, picture, listed.evidence.query, listed.similarity, found.allowed
                )
                wanted = np.append(wanted, passing)
            positions = np.setdiff1d(wanted, listed.done)
            short_lists.append(replace(listed, done=np.append(listed.done, positions)))
            if not len(positions):
                continue
            verified = _verify(gallery, listed.query, listed.evidence.query, positions, listed)
            if listed.score_to_beat is not None and (is_same := verified.judgement.is_same).any():
                # Only sure pairs gain, or a longer page would reorder a shorter one's hits by luck.
                gains = (self._scores(listed, verified) - listed.score_to_beat).clip(min=0)
                found = found.with_gains(listed.weight * gains * is_same, positions)
            found = self._with_verdicts(found, listed, verified, best_rows=[])
        return replace(found, short_lists=tuple(short_lists))

    def map_if_same(self, gallery: Gallery, listed: ShortList, position: int) -> Floats | None:
        """Return the (2, 3) map from a query to a picture, if that is `same` and placed."""
        verified = _verify(
            gallery, listed.query, listed.evidence.query, np.array([position]), listed
        )
        fits, is_same = verified.evidence.fits, verified.judgement.is_same[0]
        return (
            fits.maps[0] if is_same and fits.is_placed[0] and not listed.picture.is_blank else None
        )

    def _nearest(
        self,
        gallery: Gallery,
        picture: PictureFeatures,
        columns: ColumnReader,
        similarity: Similarity,
        eligible: Mask,
    ) -> Ints:
        """Return the sorted positions of the nearest eligible pictures, whole or by a region."""
        # The networks may rank a negative or an upturned copy far down, but its outline agrees.
        by_outline = nearest_by_outline(gallery, columns, eligible)
        positions = np.union1d(similarity.nearest(self.local.short_list, eligible), by_outline)
        if picture.is_stored:  # A whole record is seldom a small part of another.
            return positions
        descriptors = picture.column(LOCAL_DESCRIPTORS)
        by_region = nearest_by_region(gallery, descriptors, self.local.short_list, eligible)
        return np.union1d(positions, by_region)

    def _scores(self, listed: ShortList, verified: _Verified) -> Floats:
        """Rate each pair for the ranking, less the cosine that this rating is to replace."""
        assert self.scoring
        evidence, background = verified.evidence, listed.evidence.similarities
        margins = margin_over_background(
            evidence.similarities,
            background[listed.is_other],
            rank=self.local.rivals,
            median_weight=parameters.MEDIAN_WEIGHT,
        )
        # Square roots give diminishing returns: the 50th inlier adds less evidence than the 5th.
        rating = self.scoring.inliers * np.sqrt(evidence.fits.inlier_weights)
        rating += self.scoring.local * np.sqrt(margins.mean(1))
        rating += self.scoring.place * verified.place_cosines
        # A sum of the two would outweigh the captions and words that later stages add.
        mean = (rating + parameters.JUDGEMENT_WEIGHT * verified.judgement.scores) / 2
        return np.asarray(mean - listed.similarity.of(verified.positions))

    def _with_verdicts(
        self, found: Candidates, listed: ShortList, verified: _Verified, best_rows: list[int]
    ) -> Candidates:
        """Add the verdicts and boxes of verified pairs, and the gains of those whose pixels agree.

        `best_rows` are the rows of the evidence whose pixels are worth a closer look.
        """
        positions, evidence = verified.positions, verified.evidence
        fits, picture, is_region = evidence.fits, listed.picture, listed.query.asked.is_region
        is_same = verified.judgement.is_same & (not picture.is_blank)
        boxed_rows = np.flatnonzero(fits.is_placed if is_region else is_same)
        boxes = {int(positions[row]): box_of(fits.maps[row]) for row in boxed_rows}
        may_gain = bool(self.local.sightings) and not picture.is_stored
        found = with_agreeing_pixels(
            found, listed, positions, evidence, best_rows=best_rows, may_gain=may_gain
        )
        found = replace(found, locators=(*found.locators, listed.locator(boxes)))
        return found.with_verdict(Verdict("same", SAME, among(positions[is_same])))
