"""ONNX Runtime on the CPU."""

import os
from collections.abc import Mapping

from tgir.arrays import Array
from tgir.cores import usable_cores
from tgir.errors import ModelError, explain
from tgir.models.graph import Graph
from tgir.runtimes.base import Runner, Runtime


class OnnxCpuRuntime(Runtime):
    name = "onnxruntime-cpu"
    batch_size = 4

    def load(self, graph: Graph) -> Runner:
        return _OnnxCpuRunner(graph)


class _OnnxCpuRunner(Runner):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        # Official builds report usage to Microsoft unless this is set before they initialise.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # failures reach us as exceptions
        options.intra_op_num_threads = usable_cores()
        # Networks, kernels and decoders take turns, so an idle pool must not hold a core.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", str(graph.weights.parent)
        )
        try:
            self._session = onnxruntime.InferenceSession(
                graph.linked().SerializeToString(),
                options,
                providers=["CPUExecutionProvider"],
                enable_fallback=0,
            )
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise ModelError(
                f"Cannot load {graph.path}: {explain(error)}. Export or install the model again."
            ) from error
        self._outputs = [output.name for output in self._session.get_outputs()]

    def _execute(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        return dict(zip(self._outputs, self._session.run(None, dict(inputs)), strict=True))
