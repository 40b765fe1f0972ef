"""The input shapes that an engine is built for."""

from dataclasses import dataclass

from tgir.models.graph import BATCH_AXIS, Signature
from tgir.runtimes.cuda_device import CudaDevice
from tgir.runtimes.device import LONGEST_OTHER_AXIS


@dataclass(frozen=True)
class Profile:
    usual_batch: int
    """What the kernels are tuned for."""
    largest_batch: int

    def lengths(self, signature: Signature) -> list[dict[str, int]]:
        """The least, the usual and the greatest length of each dynamic axis."""
        pixels = signature.inputs.get("pixels")
        most = CudaDevice.room_for(int(pixels.axes[1])) if pixels else self.largest_batch
        return [
            dict.fromkeys(signature.dynamic_axes(), others) | {BATCH_AXIS: min(batch, most)}
            for batch, others in (
                (1, 1),
                (self.usual_batch, 1),
                (self.largest_batch, LONGEST_OTHER_AXIS),
            )
        ]


# One for queries, which also needs little memory, and one for indexing.
PROFILES = (Profile(1, 8), Profile(CudaDevice.batch_size, CudaDevice.batch_size))
