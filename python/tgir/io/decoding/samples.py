"""Raw samples of any depth: shrinking them as they arrive, and scaling them to 8 bits."""

import math

import numpy as np
from PIL import Image

from tgir.arrays import Array, Pixels
from tgir.errors import ImageError

WHITES = (1, 255, 1023, 4095, 16383, 65535)
OVERSHOOT = 1.5
BAND_PIXELS = 1 << 21


class Depth:
    """The depth in use: scanners often put 12 or 14 bits in a 16-bit sample."""

    def __init__(self, white: int | None = None, rings: bool = False) -> None:
        """`rings` says that a wavelet may overshoot white at sharp edges."""
        self._white, self._rings, self._low, self._high = white, rings, 0.0, 0.0
        self._is_float, self._is_widened = False, True

    def see(self, samples: Array) -> None:
        if self._white or not samples.size:
            return
        low, high = float(samples.min()), float(samples.max())
        if not math.isfinite(high - low):
            raise ImageError("The image has NaN or infinite pixels. Replace them with numbers.")
        self._low, self._high = min(self._low, low), max(self._high, high)
        self._is_float = samples.dtype.kind == "f"
        # A dark 8-bit picture that was saved in 16 bits repeats its byte, or leaves one empty.
        self._is_widened = (
            self._is_widened
            and samples.dtype.kind in "iu"
            and samples.itemsize > 1
            and low >= 0
            and self._high <= WHITES[-2]
            and not ((samples % 257).any() and (samples % 256).any())
        )

    def scaled(self, samples: Array) -> Pixels:
        if samples.dtype == np.uint8 and self._white == 255:
            return samples
        span = self._high - self._low
        # Resampled floats overshoot too. No true 16-bit picture is dark enough to be clipped so.
        may_overshoot = self._is_float or (self._rings and 4095 < span <= OVERSHOOT * 4095)
        reach = span / (OVERSHOOT if may_overshoot else 1)
        whites = WHITES[-1:] if self._is_widened else WHITES
        white = self._white or next((white for white in whites if reach <= white), span)
        scaled = samples.astype(np.float32)
        scaled -= self._low
        scaled *= 255 / white
        return np.rint(scaled, out=scaled).clip(max=255, out=scaled).astype(np.uint8)


def to_8_bits(samples: Array) -> Pixels:
    (depth := Depth()).see(samples)
    return depth.scaled(samples)


class Shrinker:
    """Takes a picture's blocks, and keeps the mean of each square of `factor` pixels.

    The first `colours` channels share a scale. An alpha channel may follow.
    """

    def __init__(
        self,
        size: tuple[int, int],
        colours: int,
        has_alpha: bool,
        factor: int,
        white: int | None = None,
        rings: bool = False,
    ) -> None:
        (self._width, self._height), self._factor = size, factor
        self._colours, self._channels = colours, colours + has_alpha
        self._depths = Depth(white, rings), Depth(white, rings)
        self._starts = np.arange(0, self._width, factor)
        self._spans = np.diff(self._starts, append=self._width)[:, None].astype(np.float32)
        self._means: Array | None = None
        self._open_rows: dict[tuple[int, int], tuple[Array, int]] = {}

    def add(self, block: Array, top: int = 0, left: int = 0, channel: int = 0) -> None:
        """`block` is (rows, columns, channels). What overhangs the picture is dropped."""
        if channel >= self._channels:
            return
        block = block[: self._height - top, : self._width - left, : self._channels - channel]
        colours = max(0, self._colours - channel)
        self._depths[0].see(block[..., :colours])
        self._depths[1].see(block[..., colours:])
        (rows, columns, channels), factor = block.shape, self._factor
        if self._means is None:
            shape = -(-self._height // factor), len(self._starts), self._channels
            self._means = np.zeros(shape, block.dtype if factor == 1 else np.float32)
        means = self._means[..., channel : channel + channels]
        if factor == 1:
            means[top : top + rows, left : left + columns] = block
            return
        for row in range(top // factor, (top + rows - 1) // factor + 1):
            piece = block[max(0, row * factor - top) : (row + 1) * factor - top]
            begun = self._open_rows.pop((row, channel), None)
            sums, seen = begun or (np.zeros((self._width, channels), np.float32), 0)
            sums[left : left + columns] += piece.sum(0, dtype=np.float32)
            seen, tall = seen + len(piece) * columns, min(factor, self._height - row * factor)
            if seen < tall * self._width:
                self._open_rows[row, channel] = sums, seen
            else:
                means[row] = np.add.reduceat(sums, self._starts) / (tall * self._spans)

    def bands(self) -> list[Image.Image]:
        """An 8-bit picture for each channel."""
        assert self._means is not None
        return [
            Image.fromarray(self._depths[at >= self._colours].scaled(self._means[..., at]))
            for at in range(self._channels)
        ]

    def image(self) -> Image.Image:
        """For grey or RGB."""
        return Image.merge(("L", "LA", "RGB", "RGBA")[self._channels - 1], self.bands())


def band_rows(width: int, factor: int) -> int:
    """How many rows to work on at once."""
    return factor * max(1, BAND_PIXELS // (width * factor))


def shrunk(samples: Array, factor: int, white: int | None = None) -> Image.Image:
    """`samples` is (H, W, C), grey or RGB, and with an even C, alpha."""
    height, width, channels = samples.shape
    shrinker = Shrinker((width, height), 3 if channels > 2 else 1, channels % 2 == 0, factor, white)
    rows = band_rows(width, factor)
    for top in range(0, height, rows):
        shrinker.add(samples[top : top + rows], top)
    return shrinker.image()
