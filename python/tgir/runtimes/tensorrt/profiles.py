"""The input shapes that an engine is built for."""

from dataclasses import dataclass

from tgir.models.graph import BATCH_AXIS, Signature
from tgir.runtimes.cuda_device import CudaDevice
from tgir.runtimes.device import LONGEST_OTHER_AXIS


@dataclass(frozen=True)
class Profile:
    """A TensorRT optimisation profile: a range of batch sizes that has kernels of its own."""

    optimal_batch: int
    """The batch size that the kernels are tuned for."""
    largest_batch: int
    """The largest batch size that the profile accepts."""

    def lengths(self, signature: Signature) -> list[dict[str, int]]:
        """Return the least, the optimal and the greatest lengths, each keyed by dynamic axis.

        A graph that takes pixels is limited to as many pictures as fit in one of a GPU's batches.
        """
        pixels = signature.inputs.get("pixels")
        most = CudaDevice.room_for(int(pixels.axes[1])) if pixels else self.largest_batch
        return [
            dict.fromkeys(signature.dynamic_axes(), others) | {BATCH_AXIS: min(batch, most)}
            for batch, others in (
                (1, 1),
                (self.optimal_batch, 1),
                (self.largest_batch, LONGEST_OTHER_AXIS),
            )
        ]


# The first profile is for queries and needs little memory. The second is for indexing.
PROFILES = (Profile(1, 8), Profile(CudaDevice.batch_size, CudaDevice.batch_size))
