"""Where one picture lies in another: by Hough voting on local matches, and by aligning pixels."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import ndimage

from tgir import ops
from tgir.arrays import Array, Floats, Pixels
from tgir.io.boxes import Box

# The root of the query's area over the picture's.
VOTED_SCALES = 2 ** (np.arange(-17, 3) / 5)
BINS_PER_TOKEN = 2

STEPS = 6
BLURS = (2.0, 1.0, 0.0)
"""Of the rounds of alignment, in the coarser thumbnail's pixels."""
SETTLED = 0.1
HOPELESS = 0.8
"""A correlation from which no finer round recovers."""
LEAST_OVERLAP = 0.6
GRAIN = 1.0
"""In grey levels. Detail fainter than this is taken for noise."""


def match(query: Pixels, pictures: Pixels) -> tuple[Floats, Array]:
    """For (S, S, B) and (N, S, S, B) descriptors, the best matches' cosines and numbers."""
    width = query.shape[-1]
    flat = pictures.reshape(len(pictures), query.size // width, width)
    distances, nearest = ops.match_cells(query.reshape(-1, width), flat)
    cosines = 1 - distances.astype(np.float32) / (4 * width)
    return cosines.reshape(pictures.shape[:3]), nearest.reshape(pictures.shape[:3])


@dataclass(frozen=True)
class Vote:
    """The scale and place that most matches agree on."""

    box: Box
    """In the picture's normalised coordinates. It may overhang."""
    support: float
    """The share of the matches that lie within a token of where the box puts them."""
    mirrored: bool


def hough_vote(nearest: Array, stretch: float) -> Vote:
    """At each scale, mirrored or not, every match votes for where the query's centre lies.

    `nearest` is (S, S): for each of the query's descriptors, the number of its match.
    `stretch` is the query's aspect ratio over the picture's.
    """
    side = len(nearest)
    bins = BINS_PER_TOKEN * side + 1  # odd, so that the centre is no boundary
    widths = np.concatenate([VOTED_SCALES, -VOTED_SCALES]) * stretch**0.5
    heights = np.concatenate([VOTED_SCALES, VOTED_SCALES]) / stretch**0.5
    own_y, own_x = (np.indices((side, side)).reshape(2, -1) + 0.5) / side - 0.5
    y, x = (np.array(np.divmod(nearest.ravel(), side)) + 0.5) / side
    columns = np.floor((x - widths[:, None] * own_x) * bins).astype(np.intp)
    rows = np.floor((y - heights[:, None] * own_y) * bins).astype(np.intp)
    inside = (np.minimum(rows, columns) >= 0) & (np.maximum(rows, columns) < bins)
    ballots = (np.arange(len(widths))[:, None] * bins + rows) * bins + columns
    votes = np.bincount(ballots[inside], minlength=len(widths) * bins**2).astype(np.float32)
    smooth = ndimage.gaussian_filter(votes.reshape(-1, bins, bins), (0, 1, 1), mode="constant")
    scale, row, column = map(int, np.unravel_index(smooth.argmax(), smooth.shape))

    misses = np.maximum(abs(rows[scale] - row), abs(columns[scale] - column))
    across, down = float(abs(widths[scale])) / 2, float(heights[scale]) / 2
    centre_x, centre_y = (column + 0.5) / bins, (row + 0.5) / bins
    box = centre_x - across, centre_y - down, centre_x + across, centre_y + down
    return Vote(box, float(np.mean(misses <= BINS_PER_TOKEN)), scale >= len(VOTED_SCALES))


@dataclass(frozen=True)
class Alignment:
    """Two thumbnails show one exposure if, once they are aligned, their fine detail agrees."""

    box: Box
    """In the whole's normalised coordinates."""
    agreement: float
    """The size of the correlation of their fine detail."""


def orientations(thumbnail: Array) -> list[Array]:
    """All eight turns and mirror images."""
    return [np.rot90(side, turns) for side in (thumbnail, thumbnail[:, ::-1]) for turns in range(4)]


def detail(thumbnail: Array, scale: float = 1) -> Floats:
    """At even contrast, so that neither a print's tone nor one strong edge decides."""
    smooth = ndimage.gaussian_filter(thumbnail.astype(np.float32), 0.5 * scale)
    fine = smooth - ndimage.gaussian_filter(smooth, 1.5 * scale)
    even: Floats = fine / np.sqrt(ndimage.gaussian_filter(fine * fine, 3 * scale) + GRAIN**2)
    return even


def correlation(first: Array, second: Array) -> float:
    """Pearson's."""
    first, second = first - first.mean(), second - second.mean()
    return float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-6))


def aligned(part: Pixels, whole: Pixels, box: Box) -> Alignment | None:
    """Where `part` lies in `whole`, starting from `box`. None if it clearly does not.

    Gauss-Newton steps fit an affine map, with a gain and an offset that may invert the tones.
    """
    side = len(part)
    y, x = (np.indices(part.shape).reshape(2, -1) + 0.5) / side - 0.5
    points = np.stack([x, y, np.ones_like(x)])
    x0, y0, x1, y1 = box
    warp = np.array([[x1 - x0, 0, (x0 + x1) / 2], [0, y1 - y0, (y0 + y1) / 2]])
    zoom = max(1.0, ((x1 - x0) * (y1 - y0)) ** -0.5)

    def seen(image: Array, order: Literal[1, 3] = 1) -> Array:
        at = (warp @ points)[::-1] * side - 0.5
        values: Array = ndimage.map_coordinates(image, at, order=order, mode="nearest")
        return values

    def overlap() -> Array:
        return np.flatnonzero((abs(warp @ points - 0.5) < 0.5 - 1 / side).all(0))

    for blur in BLURS:
        ours = _band(part, (blur + 0.5) * zoom).ravel()
        theirs = _band(whole, blur + 0.5)
        down, across = (side * np.gradient(theirs, axis=axis) for axis in (0, 1))
        for _ in range(STEPS):
            if len(rows := overlap()) < LEAST_OVERLAP * side**2:
                return None
            terms = np.vstack([seen(across) * points, seen(down) * points, seen(theirs), points[2]])
            terms = terms[:, rows]
            fitted = np.linalg.lstsq(terms @ terms.T, terms @ ours[rows], rcond=None)[0]
            if abs(gain := fitted[6]) < 1e-3:
                return None
            warp += (step := fitted[:6].reshape(2, 3) / gain)
            if abs(step).max() * side < SETTLED * (1 + blur):
                break
        if abs(correlation(ours[rows], terms[6])) < HOPELESS:
            return None

    (width, skew_x, centre_x), (skew_y, height, centre_y) = warp.tolist()
    is_plausible = min(width, height) > 0.15 and max(abs(skew_x), abs(skew_y)) < 0.2 * width
    if not is_plausible or len(rows := overlap()) < LEAST_OVERLAP * side**2:
        return None
    zoom = max(1.0, (width * height) ** -0.5)
    counterpart = seen(whole.astype(np.float32), order=3).reshape(part.shape)
    agreement = correlation(*(detail(image, zoom).ravel()[rows] for image in (part, counterpart)))
    found = centre_x - width / 2, centre_y - height / 2, centre_x + width / 2, centre_y + height / 2
    return Alignment(found, abs(agreement))


def _band(thumbnail: Pixels, sigma: float) -> Floats:
    smooth = ndimage.gaussian_filter(thumbnail.astype(np.float32), sigma)
    band: Floats = smooth - ndimage.gaussian_filter(smooth, 3 * sigma)
    return band
