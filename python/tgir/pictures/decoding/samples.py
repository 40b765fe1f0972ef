"""Raw samples of any depth: shrinking them as they arrive, and making them 8-bit sRGB."""

import math
from functools import lru_cache

import imagecodecs
import numpy as np
from PIL import Image

from tgir.arrays import Array, Pixels
from tgir.errors import ImageError

WHITES = (1, 255, 1023, 4095, 16383, 65535)
OVERSHOOT, HOT_SHARE, BLACK_SHARE = 1.5, 0.001, 1 / 64
BAND_PIXELS = 1 << 21
_SPACES = {1: "gray", 3: "rgb", 4: "cmyk"}


class Depth:
    """Which sample is white. Unless they say so, scanners often put 12 or 14 bits in 16."""

    def __init__(self, count: int, stated: int | None = None, rings: bool = False) -> None:
        """`rings` says that a wavelet may overshoot white at sharp edges."""
        self._stated, self._rings, self._low, self._high = stated, rings, 0.0, 0.0
        self._is_widened, self._most_hot = True, count * HOT_SHARE
        self._brighter = dict.fromkeys(sorted({*WHITES, stated or 1}), 0)

    def see(self, samples: Array) -> None:
        if samples.itemsize == 1 and samples.dtype.kind != "i":
            self._brighter = {self._stated or (1 if samples.dtype == bool else 255): 0}
            self._is_widened = False
            return
        low, high = float(samples.min()), float(samples.max())
        if not math.isfinite(high - low):
            raise ImageError("The image has NaN or infinite pixels. Replace them with numbers.")
        self._low, self._high = min(self._low, low), max(self._high, high)
        is_float = samples.dtype.kind == "f"  # resampled ones overshoot too
        for white, count in self._brighter.items():
            most = white * (OVERSHOOT if is_float or (self._rings and white == 4095) else 1)
            if count <= self._most_hot and high > most + self._low:
                self._brighter[white] += int(np.count_nonzero(samples > most + self._low))
        # A dark 8-bit picture that was saved in 16 bits repeats its byte, or leaves one empty.
        self._is_widened &= (
            not is_float and low >= 0 and self._brighter[WHITES[-2]] <= self._most_hot
        )
        self._is_widened = self._is_widened and not (
            (samples % 257).any() and (samples % 256).any()
        )

    def fractions(self, samples: Array) -> Array:
        """From 0 for black to 1 for white."""
        whites = [white for white, count in self._brighter.items() if count <= self._most_hot]
        if self._stated and self._high > self._stated * BLACK_SHARE:
            whites = [white for white in whites if white in (self._stated, WHITES[-1])]
        elif self._is_widened:
            whites = whites[-1:]
        scaled = np.subtract(samples, self._low, dtype=np.float32)
        scaled /= whites[0] if whites else self._high - self._low
        return scaled.clip(max=1, out=scaled)


class Shrinker:
    """Takes a picture's blocks, and keeps the mean of each square of `factor` pixels."""

    def __init__(
        self, size: tuple[int, int], mode: str, factor: int, stated: int | None, rings: bool = False
    ) -> None:
        """`mode` is Pillow's. The colours share a depth, and any alpha has its own."""
        (self._width, self._height), self._factor, self._mode = size, factor, mode
        self._channels = Image.getmodebands(mode)
        self._colours = self._channels - mode.endswith(("A", "a"))
        self._depths = [Depth(size[0] * size[1] * n, stated, rings) for n in (self._colours, 1)]
        self._starts = np.arange(0, self._width, factor)
        self._spans = np.diff(self._starts, append=self._width)[:, None].astype(np.float32)
        self._shape = -(-size[1] // factor), len(self._starts), self._channels
        self._means: Array | None = None
        self._open_rows: dict[tuple[int, int], tuple[Array, int]] = {}

    def add(self, block: Array, top: int = 0, left: int = 0, channel: int = 0) -> None:
        """`block` is (rows, columns, channels). What overhangs the picture is dropped."""
        wanted = max(0, self._channels - channel)
        block = block[: self._height - top, : self._width - left, :wanted]
        for depth, part in zip(
            self._depths, np.split(block, [self._colours - channel], 2), strict=True
        ):
            if part.size:
                depth.see(part)
        (rows, columns, channels), factor = block.shape, self._factor
        if self._means is None:  # at full size, a master in float32 would take gigabytes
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
        """In 8 bits. The profile comes first, or a linear scan would lose its shadows."""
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
        colours = self._depths[0].fractions(means[..., : self._colours])
        colours, mode = 1 - colours if is_inverted else colours, self._mode
        if mode != "LAB" and is_worth_applying(profile, self._colours):
            colours, mode = in_srgb(colours, profile), "RGB" + mode[self._colours :]
        alpha = self._depths[1].fractions(means[..., self._colours :])
        planes = (plane for part in (colours, alpha) for plane in np.moveaxis(part, 2, 0))
        image = Image.merge(mode, [Image.fromarray(_as_bytes(plane)) for plane in planes])
        return image.convert(mode.upper()) if mode.endswith("a") else image


def shrunk(
    samples: Array,
    factor: int,
    profile: object = None,
    stated: int | None = None,
    mode: str = "",
    rings: bool = False,
) -> Image.Image:
    """Of (H, W) or (H, W, C). With no `mode`, it is grey or RGB, and with an even C, has alpha."""
    height, width, channels = (samples := np.atleast_3d(samples)).shape
    mode = mode or ("L", "LA", "RGB", "RGBA")[min(channels, 4) - 1]
    shrinker = Shrinker((width, height), mode, factor, stated, rings)
    for top in range(0, height, rows := band_rows(width, factor)):
        shrinker.add(samples[top : top + rows], top)
    return shrinker.image(profile)


def band_rows(width: int, factor: int) -> int:
    """How many rows to work on at once."""
    return factor * max(1, BAND_PIXELS // (width * factor))


def in_srgb(samples: Array, profile: object) -> Array:
    """(H, W, C) bytes, or fractions from 0 to 1, through an ICC profile that is worth applying."""
    assert isinstance(profile, bytes)
    space = _SPACES[samples.shape[2]]
    if space == "cmyk" and samples.dtype != np.uint8:
        samples = samples * 100  # Little CMS takes per cent of ink
    srgb = imagecodecs.cms_profile("srgb")
    samples = samples[..., 0] if space == "gray" else samples
    return imagecodecs.cms_transform(samples, profile, srgb, colorspace=space, outcolorspace="rgb")


def is_worth_applying(profile: object, channels: int) -> bool:
    """Whether it is a sound ICC profile for so many colours, and not just sRGB."""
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
