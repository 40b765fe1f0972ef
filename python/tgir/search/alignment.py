"""Whether two thumbnails show one exposure: once they are aligned, their fine detail agrees."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import ndimage

from tgir.arrays import Array, Floats, Pixels
from tgir.io.images import Box

STEPS = 6
BLURS = (2.0, 1.0, 0.0)
"""Of the rounds of alignment, in the coarser thumbnail's pixels."""
SETTLED = 0.1
HOPELESS = 0.8
"""A correlation from which no finer round recovers."""
LEAST_OVERLAP = 0.6
GRAIN = 1.0
"""In grey levels. Detail fainter than this is taken for noise."""


@dataclass(frozen=True)
class Alignment:
    box: Box
    """As shares of the whole."""
    agreement: float
    """The size of the correlation of their fine detail."""

    @property
    def area(self) -> float:
        return (self.box[2] - self.box[0]) * (self.box[3] - self.box[1])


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
