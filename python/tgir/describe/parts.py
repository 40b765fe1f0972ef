"""From a network's layers to one part's columns."""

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


@dataclass(frozen=True)
class PartMaker(ABC):
    """Works in two steps, between which the device's results come to the host.

    Captioned pictures come first in a batch, and only they have heatmaps.
    """

    part: Part
    networks: Sequence[Network]
    """One for each level."""

    @abstractmethod
    def queue(
        self, layers: Sequence[DeviceArray], heatmaps: DeviceArray | None
    ) -> dict[str, DeviceArray]: ...

    @abstractmethod
    def columns(self, fetched: Mapping[str, Array], sizes: Sizes) -> Columns: ...

    def _with_guided(self, plain: Array, guided: Array | None) -> Columns:
        # With no caption, guided is exactly unguided.
        both = plain if guided is None else np.concatenate([guided, plain[len(guided) :]])
        columns = {self.part.name: plain, guided_column(self.part): both}
        return {name: column.astype(np.float16) for name, column in columns.items()}


def part_maker(part: Part, networks: Sequence[Network]) -> PartMaker:
    if part.pooling == "dataset-prior":
        return _KeptMap(part, networks)
    is_whole = (part.levels, part.grid, part.patches) == (1, 1, "rectangular")
    return (_WholePicture if is_whole else _Patches)(part, networks)


class _WholePicture(PartMaker):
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
    def queue(
        self, layers: Sequence[DeviceArray], heatmaps: DeviceArray | None
    ) -> dict[str, DeviceArray]:
        maps = {f"level {level}": layer for level, layer in enumerate(layers, 1)}
        return maps if heatmaps is None else {**maps, "heatmaps": heatmaps}


class _KeptMap(_OnHost):
    """The dataset prior depends on every picture, so the map is stored, and pooled on refitting."""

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
    """On the host: a picture has over a hundred cells, and square ones follow its shape."""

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
    _, height, width, _ = maps.shape
    return heatmaps if heatmaps.shape[1:] == (height, width) else resized(heatmaps, height, width)


def _pool(features: DeviceArray, part: Part, heatmaps: DeviceArray | None) -> DeviceArray:
    """`features` is (N, C) if the part has no pooling, and (N, H, W, C) if it has."""
    if part.pooling is None:
        return ops.pool(features.reshape(*features.shape, 1, 1), check=False)
    maps = features.transpose(0, 3, 1, 2)  # a view: the kernel reads tokens where they lie
    method = cast("ops.PoolingName", part.pooling)
    return ops.pool(maps, method, heatmaps, part.beta, p=part.p, sigma=part.sigma, check=False)
