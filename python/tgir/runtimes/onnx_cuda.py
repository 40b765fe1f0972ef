"""Running graphs in float32 on onnxruntime-gpu, with tgir's own stream and buffers."""

import contextlib
import io
import threading
from collections.abc import Iterator, Mapping

from tgir.errors import DeviceError, Error, explain
from tgir.models.graph import Graph
from tgir.ops.cuda.libraries import cupy, failure
from tgir.runtimes.base import Runner, Runtime
from tgir.runtimes.cuda_device import CudaDevice
from tgir.runtimes.cuda_runner import Arrays, CudaRunner
from tgir.runtimes.onnx_session import SWAP_PACKAGES, onnxruntime, open_session, package_clash

PROVIDER = "CUDAExecutionProvider"


class OnnxCudaRuntime(Runtime):
    """The runtime for ONNX Runtime's CUDA provider, which serves where TensorRT cannot.

    Raises:
        DeviceError: The installed ONNX Runtime has no CUDA provider.
    """

    device: CudaDevice

    def __init__(self, device: CudaDevice) -> None:
        self.name, self.device = f"onnxruntime-gpu on {device.gpu}", device
        if PROVIDER not in onnxruntime().get_available_providers():
            raise DeviceError(
                package_clash() or f"onnxruntime-gpu is not installed. Run: {SWAP_PACKAGES}"
            )
        # This finds the NVIDIA libraries that pip installed. It prints where it should raise.
        with contextlib.redirect_stdout(io.StringIO()):
            onnxruntime().preload_dlls()

    def load(self, graph: Graph) -> Runner:
        """Open a session for the graph on the GPU, or raise `DeviceError`."""
        return _OnnxCudaRunner(graph, self.device)


class _OnnxCudaRunner(CudaRunner):
    def __init__(self, graph: Graph, device: CudaDevice) -> None:
        super().__init__(graph, device)
        settings = {
            "device_id": str(device.gpu.index),
            "user_compute_stream": str(device.compute.ptr),
            "cudnn_conv_algo_search": "HEURISTIC",  # The default times every new batch size.
            "arena_extend_strategy": "kSameAsRequested",
        }
        device.free_unused_memory()
        with device.current(f"loading {graph}"), _session_failures(f"loading {graph}"):
            self._session = open_session(graph, PROVIDER, settings, threads=1)
        # A provider that cannot start is dropped with no more than a line in the log.
        if self._session.get_providers()[0] != PROVIDER:
            raise DeviceError(
                "onnxruntime-gpu cannot start its CUDA provider, which needs CUDA 13 and cuDNN 9. "
                "Run: pip install 'onnxruntime-gpu[cuda,cudnn]'"
            )
        self._options = onnxruntime().RunOptions()
        self._options.add_run_config_entry("disable_synchronize_execution_providers", "1")
        self._running = threading.Lock()

    def _launch(self, inputs: Arrays, outputs: Arrays, lengths: Mapping[str, int]) -> None:
        inputs = {name: cupy().ascontiguousarray(array) for name, array in inputs.items()}
        with self._running, _session_failures(f"running {self.graph}"):
            binding = self._session.io_binding()
            for bind, arrays in ((binding.bind_input, inputs), (binding.bind_output, outputs)):
                for name, array in arrays.items():
                    place = "cuda", self.device.gpu.index
                    bind(name, *place, array.dtype.type, array.shape, array.data.ptr)
            self._session.run_with_iobinding(binding, self._options)


@contextlib.contextmanager
def _session_failures(doing: str) -> Iterator[None]:
    """Turn ONNX Runtime's errors in the block into a `DeviceError` that quotes `doing`."""
    try:
        yield
    except Error:
        raise
    except Exception as error:  # ONNX Runtime's errors share no narrower base class.
        raise failure(doing, " ".join(str(error).split()) or explain(error)) from error
