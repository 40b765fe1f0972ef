"""From the networks' feature maps to heatmaps, on the device that holds them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from tgir.arrays import DeviceArray, Floats
from tgir.localise import sharpening
from tgir.ops.heatmaps import blurred
from tgir.runtimes import Network
from tgir.runtimes.device import Job

Layers = Mapping[Network, Mapping[str, DeviceArray]]


@dataclass(frozen=True)
class Guidance:
    """What a localiser runs, whether it is open-vocabulary or trained."""

    backbone: Network
    layer: str
    head: Network
    """It has the `localiser` graph."""
    blur: float
    encode: Callable[[Sequence[str]], Floats]
    sharpener: sharpening.Sharpener | None = None
    least_heat: float = -math.inf
    """If no place is as hot as this, the picture does not show the thing."""

    @property
    def networks(self) -> list[Network]:
        """Those that must see the picture."""
        return [self.backbone, *([self.sharpener.network] if self.sharpener else [])]

    def grids(self, job: Job, layers: Layers, phrases: DeviceArray) -> DeviceArray:
        """(N, P, D) encoded phrases, for the first N pictures, to (N * P, H, W) in [0, 1]."""
        return self.smoothed(job, layers, self.heat(job, layers, phrases))

    def heat(self, job: Job, layers: Layers, phrases: DeviceArray) -> DeviceArray:
        """The first half of `grids`: (N, P, H, W), on the head's own scale."""
        maps = layers[self.backbone][self.layer][: len(phrases)]
        (heat,) = self.head.runner("localiser").enqueue(job, tokens=maps, phrases=phrases).values()
        return heat

    def smoothed(self, job: Job, layers: Layers, heat: DeviceArray) -> DeviceArray:
        """The second half."""
        if self.sharpener:
            tokens = layers[self.sharpener.network][sharpening.LAYER][: len(heat)]
            heat = self.sharpener.sharpened(job, tokens, heat)
        return blurred(heat.reshape(-1, *heat.shape[2:]), self.blur)

    def use_float32(self) -> None:
        for network in dict.fromkeys((*self.networks, self.head)):
            network.use_float32()
        if self.sharpener:
            self.sharpener.step.use_float32()
