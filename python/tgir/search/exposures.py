"""Whether two aligned thumbnails show one exposure."""

from tgir.ops import Placement
from tgir.pictures.boxes import WHOLE

LEAST_AGREEMENT = 0.9
"""Lower, and many views that were taken from one spot would pass."""
# Stains and another print's tone spoil the faint detail. Then the marks must agree, and so must the
# framing, as it seldom does for two views from one spot.
STAINED_AGREEMENT, STAINED_SHARE, SAME_FRAMING = 0.92, 0.35, 0.03
POSSIBLE_AGREEMENT, POSSIBLE_SHARE = 0.85, 0.3


def is_one_exposure(found: Placement, inlier_share: float) -> bool:
    """`inlier_share` is of the cells that the two have in common."""
    shift = max(abs(edge - whole) for edge, whole in zip(found.box, WHOLE, strict=True))
    is_stained = shift <= SAME_FRAMING and inlier_share >= STAINED_SHARE
    return found.strength >= LEAST_AGREEMENT or (is_stained and found.salient >= STAINED_AGREEMENT)


def may_be_one_exposure(found: Placement, inlier_share: float) -> bool:
    """Or else two from the very same spot."""
    agreement = max(found.strength, found.salient)
    return agreement >= POSSIBLE_AGREEMENT and inlier_share >= POSSIBLE_SHARE
