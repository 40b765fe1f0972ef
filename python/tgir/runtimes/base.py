"""What the rest of tgir asks of a back end."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Protocol, Self, TypeVar

import numpy as np

from tgir.arrays import Array, DeviceArray
from tgir.errors import NonFiniteError
from tgir.models.graph import Graph
from tgir.runtimes.device import Device, Job

T = TypeVar("T")


class Runner(ABC):
    """One loaded graph. Several threads may use it. The first axis of each array is the batch."""

    def __init__(self, graph: Graph, device: Device) -> None:
        self.graph, self.device = graph, device

    @abstractmethod
    def enqueue(self, job: Job, **inputs: DeviceArray) -> dict[str, DeviceArray]:
        """Every output of the graph, left on the device. The caller checks what comes back."""

    def use_float32(self) -> None:  # noqa: B027
        """After an overflow: compute in float32 from now on, if this does not already."""

    def run(self, **inputs: Array) -> dict[str, Array]:
        """From host arrays to finite host arrays."""
        return retrying_in_float32(lambda: self.run_once(inputs), [self])

    def run_once(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        with self.device.job(f"running {self.graph}") as job:
            uploaded = {name: job.upload(array) for name, array in inputs.items()}
            fetch = job.finish(self.enqueue(job, **uploaded))
        return require_finite(fetch(), self.graph)


class Runtime(ABC):
    """A back end on one device."""

    name: str
    device: Device

    @abstractmethod
    def load(self, graph: Graph) -> Runner: ...

    def beside(self) -> Self:
        """On `Device.beside`. Its runners exchange no device arrays with this one's."""
        other = copy.copy(self)
        other.device = self.device.beside
        return other


class MayOverflow(Protocol):
    """Whatever computes in float16 until it is told not to."""

    def use_float32(self) -> None:
        """From now on."""


def retrying_in_float32(
    work: Callable[[], T], parts: Iterable[MayOverflow], again: Callable[[], T] | None = None
) -> T:
    """If `work` overflows, `parts` go over to float32, and it is done once more, or `again` is."""
    try:
        return work()
    except NonFiniteError:
        for part in parts:
            part.use_float32()
        return (again or work)()


def require_finite(arrays: dict[str, Array], origin: object) -> dict[str, Array]:
    for name, array in arrays.items():
        if not np.isfinite(array).all():
            raise NonFiniteError(f"{origin} gave non-finite values in {name!r}. Check the weights.")
    return arrays
