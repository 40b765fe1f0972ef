"""Running one TensorRT engine on the device's compute stream."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from tgir.arrays import DeviceArray
from tgir.errors import ModelError
from tgir.models.graph import Graph
from tgir.ops.cuda.libraries import cupy
from tgir.runtimes.cuda_device import CudaDevice
from tgir.runtimes.cuda_runner import Arrays, CudaRunner
from tgir.runtimes.tensorrt.builder import create
from tgir.runtimes.tensorrt.log import log_of
from tgir.runtimes.tensorrt.profiles import PROFILES

ALIGNMENT = 256


class Engine(CudaRunner):
    """A runner for one graph, loaded from a serialised engine (a plan).

    Raises:
        DeviceError: TensorRT refuses the plan.
    """

    def __init__(self, trt: Any, plan: bytes | memoryview, graph: Graph, device: CudaDevice):
        super().__init__(graph, device)
        self._log = log_of(trt)
        self._running = threading.Lock()  # A context serves one thread at a time.
        doing = f"loading the TensorRT engine of {graph}"
        device.free_unused_memory()
        with device.current(doing):
            self._log.forget()
            self._runtime = create(trt, trt.Runtime)
            self._engine = self._log.checked(self._runtime.deserialize_cuda_engine(plan), doing)
            # By default the context reserves memory for the largest batch, so a smaller batch
            # would not help when memory runs out.
            strategy = trt.ExecutionContextAllocationStrategy.USER_MANAGED
            self._context = self._log.checked(
                self._engine.create_execution_context(strategy), doing
            )

    def _launch(self, inputs: Arrays, outputs: Arrays, lengths: Mapping[str, int]) -> None:
        """Queue the engine on the compute stream, to fill `outputs` from `inputs`.

        `lengths` gives the length of each dynamic axis, and so decides the profile.
        """
        profile = self._profile_for(lengths)
        inputs = {name: _addressable(array) for name, array in inputs.items()}
        context, stream = self._context, self.device.compute.ptr

        def require(succeeded: bool) -> None:
            self._log.checked(succeeded, f"running {self.graph}")

        with self._running:
            self._log.forget()
            if context.active_optimization_profile != profile:
                with suppress(RuntimeError):  # This error gives no cause, but the log does.
                    context.set_optimization_profile_async(profile, stream)
                require(context.active_optimization_profile == profile)
            for name, array in inputs.items():
                require(context.set_input_shape(name, array.shape))
            for name, array in outputs.items():
                require(tuple(context.get_tensor_shape(name)) == array.shape)
            # Like the inputs, this may be freed at once: only later work on this stream reuses it.
            size = (
                context.update_device_memory_size_for_shapes()  # This is 0 if it cannot tell.
                or self._engine.get_device_memory_size_for_profile_v2(profile)
            )
            activations = cupy().empty(max(size, ALIGNMENT), np.uint8)
            context.set_device_memory(activations.data.ptr, activations.size)
            for name, array in {**inputs, **outputs}.items():
                require(context.set_tensor_address(name, array.data.ptr))
            require(context.execute_async_v3(stream))

    def _profile_for(self, lengths: Mapping[str, int]) -> int:
        """Return the index of the first profile that allows these axis lengths."""
        for index, profile in enumerate(PROFILES):
            *_, greatest = profile.lengths(self.signature)
            if all(1 <= length <= greatest[axis] for axis, length in lengths.items()):
                return index
        raise ModelError(f"The engine of {self.graph} takes up to {greatest}, not {lengths}.")


def _addressable(array: DeviceArray) -> DeviceArray:
    """Return the array if it is contiguous and aligned, and otherwise a copy that is.

    TensorRT takes a bare pointer, and a slice of a batch may be neither.
    """
    return array if array.flags.c_contiguous and array.data.ptr % ALIGNMENT == 0 else array.copy()
