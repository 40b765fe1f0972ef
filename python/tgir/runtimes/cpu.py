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
    name = "cpu"
    device = Cpu()

    def __init__(self) -> None:
        self._prefers_int8 = setting("cpu_precision") == "int8"

    def load(self, graph: Graph) -> Runner:
        if self._prefers_int8 and graph.in_int8:
            return Int8Runner(graph, self.device, graph.in_int8)
        return OnnxCpuRunner(graph, self.device)


class CpuRunner(Runner):
    """It keeps as many cores busy as the settings of the calling thread say."""

    @abstractmethod
    def _outputs(self, inputs: dict[str, Array]) -> dict[str, Array]: ...

    def enqueue(self, job: Job, **inputs: Array) -> dict[str, Array]:
        return require_finite(self._outputs(inputs), self.graph)  # or a kernel would be blamed


class Int8Runner(CpuRunner):
    def __init__(self, graph: Graph, device: Device, kind: type[Transformer]) -> None:
        super().__init__(graph, device)
        checkpoint = tensors_in(np.memmap(graph.weights, np.uint8, "r").data)
        name = f"{graph.path.stem}-{graph.revision[:24]}.int8-{VERSION}"
        prepared = FileCache().tensors(name, lambda: kind.prepare(checkpoint))
        self._transformer = kind(prepared, checkpoint, graph.layers or ())

    def _outputs(self, inputs: dict[str, Array]) -> dict[str, Array]:
        return self._transformer(inputs)


class OnnxCpuRunner(CpuRunner):
    def __init__(self, graph: Graph, device: Device) -> None:
        super().__init__(graph, device)
        onnxruntime()
        self._sessions: dict[int, Any] = {}
        """By their number of threads, which is fixed when one is opened."""
        self._opening = threading.Lock()
        _RUNNERS.add(self)

    def _outputs(self, inputs: dict[str, Array]) -> dict[str, Array]:
        session = self._session(usable_cores() if self.graph.revision else 1)  # a step is small
        names = [output.name for output in session.get_outputs()]
        return dict(zip(names, session.run(None, inputs), strict=True))

    def _session(self, threads: int) -> Any:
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
    """Their threads stayed with the parent."""
    for runner in _RUNNERS:
        never_free_in_a_child(runner._sessions)
        runner._sessions = {}


os.register_at_fork(after_in_child=_drop_inherited_sessions)
