"""Finding the photograph in a scan.

A surround is one flat colour that ends in straight edges on at least three sides. Rulers, charts,
tape and lettering lie on it, outside those edges. A blank sky or a dark background has no such
edges, and is left alone. No step favours light over dark, or one side over another.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from tgir.arrays import Array, Mask
from tgir.io.boxes import WHOLE, Box

SIDE = 320
"""The longer side at which a scan is examined. Lengths below are in these pixels."""
SHORTEST_SIDE = 32
SLOPES = np.tan(np.radians(np.linspace(-4, 4, 17)))
RIM = 8
"""The outer band in which a surround's colour is looked for."""
SAME_COLOUR, OTHER_COLOUR = 10, 16
DEEPEST = 0.36
"""How far in from its side an edge may lie, as a share of the scan."""
WHOLE_EDGE, CLEAR_EDGE, FAINT_EDGE, BARE_BAND = 0.9, 0.5, 0.2, 0.9
"""Shares of an edge's length: on which it shows, and along which the surround is bare."""
BARE_SURROUND = 0.6
"""Less, and what would be cut off is a part of the picture."""
NESTED_SURROUNDS = 3
SMALLEST_AREA = 0.2


@dataclass(frozen=True)
class _Edge:
    depth: int
    """From its side of the scan, at the middle."""
    slope: float
    shown: float


def find_frame(image: Image.Image) -> Box:
    """The upright box inside any surround, in normalised coordinates."""
    scale = SIDE / max(image.size)
    width, height = (round(length * scale) for length in image.size)
    if min(width, height) < SHORTEST_SIDE or min(image.size) < SHORTEST_SIDE:
        return WHOLE
    small = image.resize((width, height), Image.Resampling.HAMMING, None, 3.0)
    planes = np.stack([np.asarray(band) for band in small.split()]).astype(np.int16)
    left, top, right, bottom = 0, 0, width, height
    for _ in range(NESTED_SURROUNDS):
        inside = planes[:, top:bottom, left:right]
        found = [m for colour in _rim_colours(inside) if (m := _margins(inside, colour))]
        if not found:
            break
        above, below, before, after = max(found, key=sum)
        across, down = right - left - before - after, bottom - top - above - below
        if across * down < SMALLEST_AREA * width * height or min(across, down) < SHORTEST_SIDE:
            break
        left, top, right, bottom = left + before, top + above, right - after, bottom - below
    return left / width, top / height, right / width, bottom / height


def _rim_colours(planes: Array) -> list[Array]:
    """The commonest two, if each fills a fair part of the rim."""
    bands = planes[:, :RIM], planes[:, -RIM:], planes[:, :, :RIM], planes[:, :, -RIM:]
    rim = np.concatenate([band.reshape(3, -1) for band in bands], axis=1)
    colours: list[Array] = []
    fair = rim.shape[1] / 8
    while len(colours) < 2 and rim.shape[1] > fair:
        tones = rim.sum(0) // 3
        counts = np.bincount(tones, minlength=256)
        commonest = np.convolve(counts, np.bartlett(SAME_COLOUR + 1), "same").argmax()
        alike = abs(tones - commonest) <= SAME_COLOUR // 2
        if alike.sum() < fair:
            break
        colours.append(np.median(rim[:, alike], axis=1).astype(np.int16))
        rim = rim[:, abs(tones - commonest) > OTHER_COLOUR]
    return colours


def _margins(planes: Array, colour: Array) -> list[int] | None:
    """How much to cut above, below, before and after, if `colour` is a surround's."""
    distance = abs(planes - colour[:, None, None]).max(0)
    sides = distance, distance[::-1], distance.T, distance.T[::-1]
    edges = [_edge(side, int(len(side) * DEEPEST)) for side in sides]
    if len(depths := [edge.depth for edge in edges if edge]) < 2:
        return None
    # A horizon under a sky of the mount's colour lies much deeper than the other edges.
    usual = 2 * sorted(depths)[(len(depths) - 1) // 2] + RIM
    edges = [
        _edge(side, usual) if edge and edge.depth > usual and edge.shown < WHOLE_EDGE else edge
        for edge, side in zip(edges, sides, strict=True)
    ]
    found = [(edge, side) for edge, side in zip(edges, sides, strict=True) if edge]
    clear = [bool(edge and edge.shown >= CLEAR_EDGE) for edge in edges]
    is_banded = all(clear[:2]) or all(clear[2:])
    # Any round thing on a plain ground has four faint edges, so those alone may cut only a little.
    is_closed = len(found) == 4 and (any(clear) or max(edge.depth for edge, _ in found) <= 2 * RIM)
    if not (is_closed or is_banded or (len(found) == 3 and sum(clear) >= 2)):
        return None
    if _bare_share([side[: edge.depth] for edge, side in found]) < BARE_SURROUND:
        return None
    # Where the picture has the surround's colour, the fourth edge does not show.
    hidden = min(edge.depth for edge, _ in found) if len(found) == 3 else 0
    return [
        round(edge.depth + abs(edge.slope) * side.shape[1] / 3) + 1
        if edge
        else hidden * bool(hidden and _bare_share([side[:hidden]]) >= BARE_SURROUND / 2)
        for edge, side in zip(edges, sides, strict=True)
    ]


def _bare_share(strips: list[Array]) -> float:
    return float(np.mean(np.concatenate(strips, axis=None) <= OTHER_COLOUR))


def _edge(distance: Array, deepest: int) -> _Edge | None:
    """Where the surround ends, going down from the first row. Only the middle half is read."""
    columns = distance.shape[1]
    middle = distance[:deepest, columns // 4 : columns - columns // 4]
    bare = middle <= SAME_COLOUR
    ends = bare[:-3] & ~bare[1:-2] & (np.maximum(middle[2:-1], middle[3:]) > OTHER_COLOUR)
    if ends.sum() < FAINT_EDGE * ends.shape[1]:
        return None
    shown = np.where(_along_lines(bare[:-3]) >= BARE_BAND, _along_lines(ends), 0)
    best = shown.max(0)
    if best.max() < FAINT_EDGE:
        return None
    # The innermost good edge, as a ruler or a chart has edges too.
    inner = np.flatnonzero(best >= min(best.max(), CLEAR_EDGE))[-1]
    start = max(inner - 2, 0)
    depth = int(start + best[start : inner + 1].argmax())
    slope = float(SLOPES[shown[:, depth] == best[depth]].mean())
    return _Edge(depth + 1, slope, float(best[depth]))


def _along_lines(mask: Mask) -> Array:
    """(slopes, rows): the share of each line that `mask` covers, with a pixel of play."""
    rows, columns = mask.shape
    across = np.arange(columns)
    drops = np.rint(SLOPES[:, None] * (across - (columns - 1) / 2)).astype(np.intp)
    reach = int(drops.max()) + 1
    padded = np.zeros((columns, rows + 2 * reach), bool)
    padded[:, reach : reach + rows] = mask.T
    padded[:, reach + 1 : reach + rows + 1] |= mask.T
    windows = np.lib.stride_tricks.sliding_window_view(padded, rows, axis=1)
    shares: Array = windows[across, drops + reach].sum(1, dtype=np.uint16) / columns
    return shares
