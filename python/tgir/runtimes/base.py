"""The interfaces that every back end implements, and recovery from float16 overflow."""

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
    """One loaded graph, which several threads may use at once.

    The first axis of every input and output is the batch.
    """

    def __init__(self, graph: Graph, device: Device) -> None:
        self.graph, self.device = graph, device

    @abstractmethod
    def enqueue(self, job: Job, **inputs: DeviceArray) -> dict[str, DeviceArray]:
        """Queue the graph as part of `job`, and return all its outputs by name, on the device.

        The outputs may hold NaN or infinity, so the caller must check what it fetches.
        """

    def use_float32(self) -> None:  # noqa: B027
        """Compute in float32 from now on, if this runner uses float16 and has overflowed."""

    def run(self, **inputs: Array) -> dict[str, Array]:
        """Run the graph on host arrays, and return its outputs on the host, by name.

        If float16 overflows, the graph runs again in float32.

        Raises:
            NonFiniteError: An output holds NaN or infinity even then.
        """
        return retrying_in_float32(lambda: self.run_once(inputs), [self])

    def run_once(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """Run the graph as `run` does, but raise `NonFiniteError` without a second try."""
        with self.device.job(f"running {self.graph}") as job:
            uploaded = {name: job.upload(array) for name, array in inputs.items()}
            fetch = job.finish(self.enqueue(job, **uploaded))
        return require_finite(fetch(), self.graph)


class Runtime(ABC):
    """A back end, such as TensorRT or ONNX Runtime, that loads graphs on one device.

    Attributes:
        name: The back end and the device, as they are shown to users.
        device: Where the graphs run.
    """

    name: str
    device: Device

    @abstractmethod
    def load(self, graph: Graph) -> Runner:
        """Prepare a graph for this device, and return the runner for it."""
        ...

    def beside(self) -> Self:
        """Return a copy of this runtime on `Device.beside`, whose work has its own queues.

        Runners of the two runtimes must not exchange device arrays.
        """
        other = copy.copy(self)
        other.device = self.device.beside
        return other


class MayOverflow(Protocol):
    """Anything that may compute in float16, and can be told to change to float32."""

    def use_float32(self) -> None:
        """Compute in float32 from now on."""


def retrying_in_float32(
    work: Callable[[], T], parts: Iterable[MayOverflow], again: Callable[[], T] | None = None
) -> T:
    """Return the result of `work()`, with one more try in float32 if it raises `NonFiniteError`.

    Args:
        work: The computation.
        parts: What to switch to float32 before the second try. They stay in float32.
        again: What to call for the second try, if `work` cannot be called twice.
    """
    try:
        return work()
    except NonFiniteError:
        for part in parts:
            part.use_float32()
        return (again or work)()


def require_finite(arrays: dict[str, Array], origin: object) -> dict[str, Array]:
    """Return `arrays`, or raise a `NonFiniteError` that names `origin` if any holds NaN or inf."""
    for name, array in arrays.items():
        if not np.isfinite(array).all():
            raise NonFiniteError(f"{origin} gave non-finite values in {name!r}. Check the weights.")
    return arrays
