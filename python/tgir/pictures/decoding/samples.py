"""Turns raw samples of any bit depth into a smaller 8-bit sRGB image, in bounded memory.

Strips or tiles go in, in any order. `Shrinker` keeps only the mean of each square of pixels (a box
filter), while `WhiteLevel` works out which sample value stands for white. The means are then scaled
by that value, passed through the ICC profile, and rounded to 8 bits.
"""

import math
from functools import lru_cache

import imagecodecs
import numpy as np
from PIL import Image

from tgir.arrays import Array, Pixels
from tgir.errors import ImageError

WHITES = (1, 255, 1023, 4095, 16383, 65535)
"""The sample values that may stand for white: those of 1, 8, 10, 12, 14 and 16 bits."""
OVERSHOOT = 1.5
"""How many times white a sample may reach after resampling or lossy wavelet compression."""
HOT_SHARE = 0.001
"""The share of the samples that may lie above white, as a sensor's hot pixels do."""
BLACK_SHARE = 1 / 64
"""A file's stated white is ignored if no sample exceeds this share of it."""
BAND_PIXELS = 1 << 21
_SPACES = {1: "gray", 3: "rgb", 4: "cmyk"}


class WhiteLevel:
    """An estimate of the sample value that stands for white, made from all of a picture's samples.

    Scanners often put 12 or 14 bits into 16 without saying so. White is therefore the lowest of
    `WHITES` that hardly any sample exceeds, unless the file states a plausible value.
    """

    def __init__(self, count: int, stated_white: int | None = None, may_ring: bool = False) -> None:
        """Prepare to observe `count` samples.

        Args:
            count: How many samples the whole picture has.
            stated_white: The value that the file gives for white, if any.
            may_ring: Whether wavelet compression may have overshot white at sharp edges.
        """
        self._stated_white, self._may_ring = stated_white, may_ring
        self._low = self._high = 0.0
        self._is_widened, self._most_hot = True, count * HOT_SHARE
        # For each candidate for white, this counts the samples that exceed it.
        self._brighter = dict.fromkeys(sorted({*WHITES, stated_white or 1}), 0)

    def observe(self, samples: Array) -> None:
        """Take one block of samples into the estimate. NaN or infinite ones raise ImageError."""
        if samples.itemsize == 1 and samples.dtype.kind != "i":
            self._brighter = {self._stated_white or (1 if samples.dtype == bool else 255): 0}
            self._is_widened = False
            return
        low, high = float(samples.min()), float(samples.max())
        if not math.isfinite(high - low):
            raise ImageError("The image has NaN or infinite pixels. Replace them with numbers.")
        self._low, self._high = min(self._low, low), max(self._high, high)
        is_float = samples.dtype.kind == "f"  # Floats may have been resampled, and overshoot too.
        for white, count in self._brighter.items():
            most = white * (OVERSHOOT if is_float or (self._may_ring and white == 4095) else 1)
            if count <= self._most_hot and high > most + self._low:
                self._brighter[white] += int(np.count_nonzero(samples > most + self._low))
        # A dark 8-bit picture that was saved in 16 bits repeats its byte, or leaves one empty.
        if is_float or low < 0 or self._brighter[WHITES[-2]] > self._most_hot:
            self._is_widened = False
        elif self._is_widened:
            self._is_widened = not ((samples % 257).any() and (samples % 256).any())

    def fractions(self, samples: Array) -> Array:
        """Scale samples to float32, from 0 for black to 1 for white, once all are observed."""
        whites = [white for white, count in self._brighter.items() if count <= self._most_hot]
        if self._stated_white and self._high > self._stated_white * BLACK_SHARE:
            whites = [white for white in whites if white in (self._stated_white, WHITES[-1])]
        elif self._is_widened:
            whites = whites[-1:]
        scaled = np.subtract(samples, self._low, dtype=np.float32)
        scaled /= whites[0] if whites else self._high - self._low
        return scaled.clip(max=1, out=scaled)


class Shrinker:
    """A box filter that shrinks a picture block by block, as a decoder delivers it."""

    def __init__(
        self,
        size: tuple[int, int],
        mode: str,
        factor: int,
        stated_white: int | None,
        may_ring: bool = False,
    ) -> None:
        """Prepare to keep the mean of each square of `factor` by `factor` pixels.

        Args:
            size: The picture's width and height, in pixels.
            mode: Pillow's name for the channels, such as "L", "RGBA" or "CMYK".
            factor: How many times smaller each side becomes.
            stated_white: The sample value that the file gives for white, if any.
            may_ring: Whether wavelet compression may have overshot white at sharp edges.
        """
        (self._width, self._height), self._factor, self._mode = size, factor, mode
        self._channels = Image.getmodebands(mode)
        self._colours = self._channels - mode.endswith(("A", "a"))
        # The colours share one white level, and any alpha channel has its own.
        counts = size[0] * size[1] * self._colours, size[0] * size[1]
        self._white_levels = [WhiteLevel(count, stated_white, may_ring) for count in counts]
        self._starts = np.arange(0, self._width, factor)
        self._spans = np.diff(self._starts, append=self._width)[:, None].astype(np.float32)
        self._shape = -(-size[1] // factor), len(self._starts), self._channels
        self._means: Array | None = None
        # An output row that still lacks blocks keeps its sums and its count of pixels here.
        self._open_rows: dict[tuple[int, int], tuple[Array, int]] = {}

    def add(self, block: Array, top: int = 0, left: int = 0, channel: int = 0) -> None:
        """Add a block of samples, shaped (rows, columns, channels), dropping what overhangs.

        `top`, `left` and `channel` give the place of the block's first sample in the picture.
        """
        wanted = max(0, self._channels - channel)
        block = block[: self._height - top, : self._width - left, :wanted]
        colours_and_alpha = np.split(block, [self._colours - channel], 2)
        for white_level, part in zip(self._white_levels, colours_and_alpha, strict=True):
            if part.size:
                white_level.observe(part)
        (rows, columns, channels), factor = block.shape, self._factor
        if self._means is None:  # At full size, a master in float32 would take gigabytes.
            is_narrow = factor == 1 and block.itemsize < 4
            self._means = np.zeros(self._shape, block.dtype if is_narrow else "f4")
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

    def image(self, profile: object = None, is_inverted: bool = False) -> Image.Image:
        """Return the shrunk picture in 8 bits, once all its blocks have been added.

        The ICC `profile` is applied before rounding, or a linear scan would lose its shadows.
        `is_inverted` says that a sample of 0 is white.
        """
        means = np.zeros(self._shape, "f4") if self._means is None else self._means
        (height, width, _), rows = self._shape, band_rows(self._shape[1], 1)
        image = None
        for top in range(0, height, rows):
            band = self._band(means[top : top + rows], profile, is_inverted)
            image = image or Image.new(band.mode, (width, height))
            image.paste(band, (0, top))
        assert image
        return image

    def _band(self, means: Array, profile: object, is_inverted: bool) -> Image.Image:
        """Convert some rows of the means to an 8-bit image, as `image` describes."""
        colours = self._white_levels[0].fractions(means[..., : self._colours])
        colours, mode = 1 - colours if is_inverted else colours, self._mode
        if mode != "LAB" and is_worth_applying(profile, self._colours):
            colours, mode = in_srgb(colours, profile), "RGB" + mode[self._colours :]
        alpha = self._white_levels[1].fractions(means[..., self._colours :])
        planes = (plane for part in (colours, alpha) for plane in np.moveaxis(part, 2, 0))
        image = Image.merge(mode, [Image.fromarray(_as_bytes(plane)) for plane in planes])
        return image.convert(mode.upper()) if mode.endswith("a") else image


def shrunk(
    samples: Array,
    factor: int,
    profile: object = None,
    stated_white: int | None = None,
    mode: str = "",
    may_ring: bool = False,
) -> Image.Image:
    """Convert a whole array of samples to an 8-bit image that is `factor` times smaller.

    Args:
        samples: The picture at any bit depth, shaped (height, width) or (height, width, channels).
        factor: How many times smaller each side becomes.
        profile: The bytes of an ICC profile. Anything else is ignored.
        stated_white: The sample value that the file gives for white, if any.
        mode: Pillow's name for the channels. By default, one to four are L, LA, RGB and RGBA.
        may_ring: Whether wavelet compression may have overshot white at sharp edges.
    """
    samples = np.atleast_3d(samples)
    height, width, channels = samples.shape
    mode = mode or ("L", "LA", "RGB", "RGBA")[min(channels, 4) - 1]
    shrinker = Shrinker((width, height), mode, factor, stated_white, may_ring)
    rows = band_rows(width, factor)
    for top in range(0, height, rows):
        shrinker.add(samples[top : top + rows], top)
    return shrinker.image(profile)


def band_rows(width: int, factor: int) -> int:
    """Return how many rows to work on at once: a multiple of `factor`, of about `BAND_PIXELS`."""
    return factor * max(1, BAND_PIXELS // (width * factor))


def in_srgb(samples: Array, profile: object) -> Array:
    """Convert samples from an ICC profile's colours to sRGB, shaped (height, width, 3).

    The samples are bytes or fractions from 0 to 1, shaped (height, width, channels), with 1, 3 or 4
    channels. The profile must have passed `is_worth_applying`.
    """
    assert isinstance(profile, bytes)
    space = _SPACES[samples.shape[2]]
    if space == "cmyk" and samples.dtype != np.uint8:
        samples = samples * 100  # Little CMS takes per cent of ink.
    srgb = imagecodecs.cms_profile("srgb")
    samples = samples[..., 0] if space == "gray" else samples
    return imagecodecs.cms_transform(samples, profile, srgb, colorspace=space, outcolorspace="rgb")


def is_worth_applying(profile: object, channels: int) -> bool:
    """Tell whether `profile` is a sound ICC profile for so many channels, and differs from sRGB."""
    return isinstance(profile, bytes) and _changes_colours(profile, channels)


@lru_cache(maxsize=8)
def _changes_colours(profile: bytes, channels: int) -> bool:
    probe = np.random.default_rng(0).integers(0, 256, (16, 16, channels), np.uint8)
    try:
        shown = in_srgb(probe, profile).astype(int)
    except imagecodecs.CmsError:
        return False
    return channels == 4 or bool(abs(shown - probe).max() > 2)


def _as_bytes(fractions: Array) -> Pixels:
    return np.asarray(np.rint(fractions * 255).clip(0, 255), np.uint8)
