"""Pooling a network's layers into the columns of one part of the descriptor.

A batch's feature maps and heatmaps go in. Each picture's plain descriptor comes out, with a
caption-guided one if the part has a `beta`. A part is pooled over the whole picture, or over a
spatial pyramid of patches, or is stored as a map to be pooled later with the dataset prior.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np

from tgir import ops
from tgir.arrays import Array, DeviceArray, Floats, unit_length
from tgir.describe.columns import Columns, guided_column, heat_column, mass_column
from tgir.describe.patches import grid_cells, level_patches
from tgir.ops.heatmaps import resized
from tgir.pictures.canvas import Canvas
from tgir.runtimes import Network

if TYPE_CHECKING:
    from tgir.recipe import Part

Sizes = Sequence[tuple[int, int]]
"""Each picture's width and height."""


@dataclass(frozen=True)
class PartMaker(ABC):
    """A maker of one part's columns, in two steps: `queue` on the device, then `columns`.

    Between the steps, the device's results come to the host. Captioned pictures come first in a
    batch, and only they have heatmaps.
    """

    part: Part
    networks: Sequence[Network]
    """The network for each level of the part's pyramid of patches."""

    @abstractmethod
    def queue(
        self, layers: Sequence[DeviceArray], heatmaps: DeviceArray | None
    ) -> dict[str, DeviceArray]:
        """Queue the part's work on the device, and return the arrays to fetch for `columns`.

        Args:
            layers: The part's layer from each level's network, shaped (N, H, W, C), or (N, C) if
                the part has no pooling.
            heatmaps: The captioned pictures' heatmaps, shaped (captions, height, width), or None.
        """
        ...

    @abstractmethod
    def columns(self, fetched: Mapping[str, Array], sizes: Sizes) -> Columns:
        """Turn the host's copies of the arrays that `queue` returned into the part's columns."""
        ...

    def _with_guided(self, plain: Array, guided: Array | None) -> Columns:
        """Return the plain and guided columns in float16. `guided` has only the captioned rows."""
        # A picture with no caption has a guided descriptor equal to its plain one.
        both = plain if guided is None else np.concatenate([guided, plain[len(guided) :]])
        columns = {self.part.name: plain, guided_column(self.part): both}
        return {name: column.astype(np.float16) for name, column in columns.items()}


def part_maker(part: Part, networks: Sequence[Network]) -> PartMaker:
    """Return the kind of maker that a recipe's part needs, given a network for each level."""
    if part.pooling == "dataset-prior":
        return _KeptMap(part, networks)
    is_whole = (part.levels, part.grid, part.patches) == (1, 1, "rectangular")
    return (_WholePicture if is_whole else _Patches)(part, networks)


class _WholePicture(PartMaker):
    """A maker that pools each whole feature map into one vector, on the device."""

    def queue(
        self, layers: Sequence[DeviceArray], heatmaps: DeviceArray | None
    ) -> dict[str, DeviceArray]:
        (features,) = layers
        pooled = {"plain": _pool(features, self.part, None)}
        if heatmaps is not None:
            heatmaps = _fitted(heatmaps, features)
            pooled["guided"] = _pool(features[: len(heatmaps)], self.part, heatmaps)
        return pooled

    def columns(self, fetched: Mapping[str, Array], sizes: Sizes) -> Columns:
        return self._with_guided(fetched["plain"], fetched.get("guided"))


class _OnHost(PartMaker):
    """A maker that fetches the feature maps and heatmaps as they are, to work on the host."""

    def queue(
        self, layers: Sequence[DeviceArray], heatmaps: DeviceArray | None
    ) -> dict[str, DeviceArray]:
        maps = {f"level {level}": layer for level, layer in enumerate(layers, 1)}
        return maps if heatmaps is None else {**maps, "heatmaps": heatmaps}


class _KeptMap(_OnHost):
    """A maker that stores each feature map, to be pooled when the index is refitted.

    The dataset prior depends on every picture, so it is not known while one is being described.
    """

    def columns(self, fetched: Mapping[str, Array], sizes: Sizes) -> Columns:
        maps, part = fetched["level 1"], self.part
        scaled = unit_length(maps.reshape(len(maps), -1)).reshape(maps.shape)
        columns = {part.name: scaled.astype(np.float16), mass_column(part): maps.sum(-1)}
        if part.beta:
            heat = columns[heat_column(part)] = np.zeros(maps.shape[:3], np.float16)
            if (heatmaps := fetched.get("heatmaps")) is not None:
                heat[: len(heatmaps)] = _fitted(heatmaps, maps)
        return columns


class _Patches(_OnHost):
    """A maker that pools each patch of a spatial pyramid, over a grid of cells in the patch.

    It works on the host, as a picture has over a hundred cells, and square ones follow its shape.
    """

    def columns(self, fetched: Mapping[str, Array], sizes: Sizes) -> Columns:
        def pooled(sizes: Sizes, heatmaps: Array | None) -> Floats:
            levels = [
                self._level(level, network.canvas, fetched[f"level {level}"], heatmaps, sizes)
                for level, network in enumerate(self.networks, 1)
            ]
            return np.concatenate(levels, axis=1) if len(levels) > 1 else levels[0][:, 0]

        heat = fetched.get("heatmaps")
        guided = None if heat is None else pooled(sizes[: len(heat)], heat)
        return self._with_guided(pooled(sizes, None), guided)

    def _level(
        self, level: int, canvas: Canvas, maps: Array, heatmaps: Array | None, sizes: Sizes
    ) -> Floats:
        """Pool one level's (N, H, W, C) maps into a unit vector for each patch.

        The result is shaped (pictures, level², grid² × C), for the first `len(sizes)` pictures.
        """
        part, alike = self.part, defaultdict(list)
        for row, size in enumerate(sizes):
            alike[size if canvas.padded else (1, 1)].append(row)
        patches = np.empty((len(sizes), level**2, part.grid**2 * maps.shape[-1]), np.float32)
        for size, rows in alike.items():
            width, height = canvas.covered(size, maps.shape[1])
            covered = maps[rows, :height, :width]
            heat = None if heatmaps is None else _fitted(heatmaps[rows], covered)
            for at, (across, down) in enumerate(level_patches(part, level, size)):
                cells = [
                    np.s_[:, top:bottom, left:right]
                    for top, bottom in grid_cells(down, part.grid, height)
                    for left, right in grid_cells(across, part.grid, width)
                ]
                patches[rows, at] = np.hstack(
                    [_pool(covered[c], part, None if heat is None else heat[c]) for c in cells]
                )
        return unit_length(patches)


def _fitted(heatmaps: DeviceArray, maps: DeviceArray) -> DeviceArray:
    """Resize heatmaps to the height and width of (N, H, W, C) maps, if they differ."""
    _, height, width, _ = maps.shape
    return heatmaps if heatmaps.shape[1:] == (height, width) else resized(heatmaps, height, width)


def _pool(features: DeviceArray, part: Part, heatmaps: DeviceArray | None) -> DeviceArray:
    """Pool features into (N, C) unit vectors by the part's method, weighted by any heatmaps.

    `features` is shaped (N, H, W, C). If the part has no pooling, it is (N, C) and only normalised.
    """
    if part.pooling is None:
        return ops.pool(features.reshape(*features.shape, 1, 1), check=False)
    maps = features.transpose(0, 3, 1, 2)  # This is a view, which the kernel reads in place.
    method = cast("ops.PoolingName", part.pooling)
    return ops.pool(maps, method, heatmaps, part.beta, p=part.p, sigma=part.sigma, check=False)
