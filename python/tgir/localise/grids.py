"""From a network's feature maps to heatmaps, on the device that holds them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tgir.arrays import DeviceArray, Floats
from tgir.ops.heatmaps import blurred
from tgir.runtimes import Network
from tgir.runtimes.device import Job


@dataclass(frozen=True)
class Guidance:
    """What a localiser runs, whether it is open-vocabulary or trained."""

    backbone: Network
    layer: str
    head: Network
    """It has the `localiser` graph."""
    blur: float
    encode: Callable[[Sequence[str]], Floats]

    def grids(self, job: Job, maps: DeviceArray, phrases: DeviceArray) -> DeviceArray:
        """(N, H, W, C) maps and (N, P, D) encoded phrases to (N * P, H, W) in [0, 1]."""
        (heat,) = self.head.runner("localiser").enqueue(job, tokens=maps, phrases=phrases).values()
        return blurred(heat.reshape(-1, *heat.shape[2:]), self.blur)

    def widen(self) -> None:
        for network in dict.fromkeys((self.backbone, self.head)):
            network.widen()
