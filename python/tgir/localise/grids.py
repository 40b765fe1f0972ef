"""Turns feature maps and encoded phrases into heatmaps, on the device that holds them.

The localiser's head scores every cell of a backbone's feature map against every phrase. The scores
are then sharpened, if the recipe asks for that, blurred, and scaled to span [0, 1].
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from tgir.arrays import DeviceArray, Floats
from tgir.localise import sharpening
from tgir.ops.heatmaps import blurred
from tgir.runtimes import Network
from tgir.runtimes.device import Job

Layers = Mapping[Network, Mapping[str, DeviceArray]]
"""The outputs of each network for a batch, by layer name."""


@dataclass(frozen=True)
class Guidance:
    """The networks and settings of a localiser, whether it is open-vocabulary or trained.

    Attributes:
        backbone: The network that makes the feature map.
        layer: The name of that feature map.
        head: The network whose `localiser` graph scores the map's cells against phrases.
        blur: The standard deviation of the Gaussian blur, in cells.
        encode: The function that turns texts into the head's phrases, shaped (texts, width).
        sharpener: What aligns the heat with the outlines of objects, if anything does.
        least_heat: The raw score that some cell must reach for the thing to count as found.
    """

    backbone: Network
    layer: str
    head: Network
    blur: float
    encode: Callable[[Sequence[str]], Floats]
    sharpener: sharpening.Sharpener | None = None
    least_heat: float = -math.inf

    @property
    def networks(self) -> list[Network]:
        """The networks that must be run on the picture before a heatmap can be made."""
        return [self.backbone, *([self.sharpener.network] if self.sharpener else [])]

    def grids(self, job: Job, layers: Layers, phrases: DeviceArray) -> DeviceArray:
        """Queue a finished heatmap for each phrase of each of the batch's first pictures.

        Args:
            job: The device's job, in which the work is queued.
            layers: The networks' outputs for the batch.
            phrases: Encoded phrases, shaped (pictures, phrases, width).

        Returns:
            Heatmaps that span [0, 1], shaped (pictures * phrases, rows, columns).
        """
        return self.smoothed(job, layers, self.heat(job, layers, phrases))

    def heat(self, job: Job, layers: Layers, phrases: DeviceArray) -> DeviceArray:
        """Queue the head's raw scores, shaped (pictures, phrases, rows, columns).

        The arguments are those of `grids`, of which this is the first half.
        """
        maps = layers[self.backbone][self.layer][: len(phrases)]
        (heat,) = self.head.runner("localiser").enqueue(job, tokens=maps, phrases=phrases).values()
        return heat

    def smoothed(self, job: Job, layers: Layers, heat: DeviceArray) -> DeviceArray:
        """Sharpen and blur raw `heat`, into maps in [0, 1] shaped (pictures * phrases, H, W)."""
        if self.sharpener:
            tokens = layers[self.sharpener.network][sharpening.LAYER][: len(heat)]
            heat = self.sharpener.sharpened(job, tokens, heat)
        return blurred(heat.reshape(-1, *heat.shape[2:]), self.blur)

    def use_float32(self) -> None:
        """Run all of the localiser's networks in float32 from now on, after an overflow."""
        for network in dict.fromkeys((*self.networks, self.head)):
            network.use_float32()
        if self.sharpener:
            self.sharpener.step.use_float32()
