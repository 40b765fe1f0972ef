"""The CPU: tgir's own int8 kernels for the built-in transformers, and ONNX Runtime for the rest."""

import os
import threading
from abc import abstractmethod
from typing import Any
from weakref import WeakSet

import numpy as np

from tgir.arrays import Array
from tgir.errors import ModelError, explain
from tgir.forks import never_free_in_a_child
from tgir.models.graph import Graph
from tgir.models.transformers import VERSION, Transformer
from tgir.runtimes.base import Runner, Runtime, require_finite
from tgir.runtimes.cache import FileCache
from tgir.runtimes.device import Cpu, Device, Job
from tgir.runtimes.onnx_session import onnxruntime, open_session
from tgir.settings import setting, usable_cores
from tgir.tensors import tensors_in


class CpuRuntime(Runtime):
    """The runtime for the CPU, which uses int8 kernels unless `cpu_precision` says otherwise."""

    name = "cpu"
    device = Cpu()

    def __init__(self) -> None:
        self._prefers_int8 = setting("cpu_precision") == "int8"

    def load(self, graph: Graph) -> Runner:
        """Return an int8 runner if the graph has one and int8 is wanted, or else ONNX Runtime's."""
        if self._prefers_int8 and graph.in_int8:
            return Int8Runner(graph, self.device, graph.in_int8)
        return OnnxCpuRunner(graph, self.device)


class CpuRunner(Runner):
    """A runner on the CPU, which uses as many cores as the calling thread's settings allow."""

    @abstractmethod
    def _outputs(self, inputs: dict[str, Array]) -> dict[str, Array]: ...

    def enqueue(self, job: Job, **inputs: Array) -> dict[str, Array]:
        """Run the graph at once, and return its outputs or raise `NonFiniteError`."""
        # Without this check, the next kernel would be blamed for the network's values.
        return require_finite(self._outputs(inputs), self.graph)


class Int8Runner(CpuRunner):
    """A runner for a built-in transformer on tgir's int8 kernels.

    The weights are quantised on first use, and then cached on disk.
    """

    def __init__(self, graph: Graph, device: Device, kind: type[Transformer]) -> None:
        super().__init__(graph, device)
        checkpoint = tensors_in(np.memmap(graph.weights, np.uint8, "r").data)
        name = f"{graph.path.stem}-{graph.revision[:24]}.int8-{VERSION}"
        prepared = FileCache().tensors(name, lambda: kind.prepare(checkpoint))
        self._transformer = kind(prepared, checkpoint, graph.layers or ())

    def _outputs(self, inputs: dict[str, Array]) -> dict[str, Array]:
        return self._transformer(inputs)


class OnnxCpuRunner(CpuRunner):
    """A runner for any graph on ONNX Runtime's CPU provider, in float32."""

    def __init__(self, graph: Graph, device: Device) -> None:
        super().__init__(graph, device)
        onnxruntime()
        self._sessions: dict[int, Any] = {}
        """The sessions by their number of threads, which is fixed when a session is opened."""
        self._opening = threading.Lock()
        _RUNNERS.add(self)

    def _outputs(self, inputs: dict[str, Array]) -> dict[str, Array]:
        # A graph with no revision is a `Step`, which is too small to gain from more threads.
        session = self._session(usable_cores() if self.graph.revision else 1)
        names = [output.name for output in session.get_outputs()]
        return dict(zip(names, session.run(None, inputs), strict=True))

    def _session(self, threads: int) -> Any:
        """Return the session with this many threads, opening it on first use."""
        with self._opening:
            if threads not in self._sessions:
                try:
                    session = open_session(self.graph, "CPUExecutionProvider", {}, threads)
                except Exception as error:
                    raise ModelError(
                        f"Cannot load {self.graph.path}: {explain(error)}. "
                        "Export or install the model again."
                    ) from error
                self._sessions[threads] = session
            return self._sessions[threads]


_RUNNERS: WeakSet[OnnxCpuRunner] = WeakSet()


def _drop_inherited_sessions() -> None:
    """Make a forked child open its own sessions, as the old ones' threads stay in the parent."""
    for runner in _RUNNERS:
        never_free_in_a_child(runner._sessions)
        runner._sessions = {}


os.register_at_fork(after_in_child=_drop_inherited_sessions)
