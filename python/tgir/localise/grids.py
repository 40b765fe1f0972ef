"""From a network's tokens to heatmaps, on the device that holds them."""

from tgir.arrays import DeviceArray
from tgir.ops.heatmaps import blurred
from tgir.runtimes import Network
from tgir.runtimes.device import Job


def heatmap_grids(
    job: Job, network: Network, tokens: DeviceArray, phrases: DeviceArray, blur: float
) -> DeviceArray:
    """(N, H, W, C) tokens and (N, P, D) text embeddings to (N * P, H, W) in [0, 1]."""
    cosines = network.runner("localiser").enqueue(job, tokens=tokens, phrases=phrases)["cosines"]
    return blurred(cosines.reshape(-1, *cosines.shape[2:]), blur)
