"""TensorRT 11's Python API as its documents describe it, with torch doing the arithmetic.

As in the real one, most failures only log and return False or None. What the documents leave
undefined, such as a short or freed buffer, is a violation. `fail` makes the named call fail.
"""

import pickle
from enum import IntEnum
from types import ModuleType, SimpleNamespace

import numpy as np
import onnx
import torch

from support.gpu.interpreter import OPERATORS, Interpreter

ALIGNMENT = 256
ACTIVATION_BYTES_PER_ROW = 100_000


def _tensors(values):
    return {
        value.name: SimpleNamespace(
            dtype=onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type),
            axes=[d.dim_param or d.dim_value for d in value.type.tensor_type.shape.dim],
        )
        for value in values
    }


def stand_in(gpu):
    trt, machine, cuda = ModuleType("tensorrt"), gpu.machine, gpu.cupy.cuda
    trt.__version__, trt.fail, trt.builds, trt.runs, trt.objects = "11.4.0", {}, [], [], 0
    trt.distort = lambda profile, output: output
    trt.build_steps, loggers = range(2), []

    def error(message, result=None):
        loggers[0].log(ILogger.Severity.ERROR, message)
        return result

    def fails(call):
        return call in trt.fail and error(trt.fail[call], True)

    def hardware():
        return trt.__version__, gpu.driver.gpus[cuda.Device().id]

    def start(kind, logger):
        trt.objects += 1
        assert logger.initialised
        loggers.append(logger)
        if gpu.driver.status or not gpu.driver.gpus:
            machine.violation("A TensorRT object was made with no device")
        if fails(kind):
            raise TypeError("pybind11::init(): factory function returned nullptr")

    class ILogger:
        Severity = IntEnum("Severity", "INTERNAL_ERROR ERROR WARNING INFO VERBOSE", start=0)

        def __init__(self):
            self.initialised = True

    class IProgressMonitor:
        def __init__(self):
            self.initialised = True

    class OnnxParser:
        def __init__(self, network, logger):
            self._network, self._errors = network, []

        num_errors = property(lambda self: len(self._errors))

        def get_error(self, index):
            return SimpleNamespace(desc=lambda: self._errors[index])

        def parse_from_file(self, model):
            self._network.model = onnx.load(model)
            unknown = {n.op_type for n in self._network.model.graph.node} - {*OPERATORS, "Constant"}
            self._errors = [f"No importer registered for op: {kind}." for kind in unknown]
            return not self._errors

    class IOptimizationProfile:
        def __init__(self):
            self._shapes = {}

        def set_shape(self, input, min, opt, max):
            self._shapes[input] = np.array([min, opt, max])

    class ITimingCache:
        def __init__(self, content):
            self._made_on, self._builds = pickle.loads(content) if content else (hardware(), 0)

        def serialize(self):
            return memoryview(pickle.dumps((self._made_on, self._builds)))

    class IBuilderConfig:
        def __init__(self):
            self._profiles, self._timings, self._resizes = [], None, False
            self._tf32 = True

        def clear_flag(self, flag):
            assert flag == trt.BuilderFlag.TF32
            self._tf32 = False

        def set_preview_feature(self, feature, enable):
            assert feature == trt.PreviewFeature.RUNTIME_ACTIVATION_RESIZE_10_10
            self._resizes = enable

        def add_optimization_profile(self, profile):
            if fails("add_optimization_profile"):
                return -1
            self._profiles.append(profile._shapes)
            return len(self._profiles) - 1

        def create_timing_cache(self, serialized_timing_cache):
            return ITimingCache(serialized_timing_cache)

        def set_timing_cache(self, cache, ignore_mismatch):
            if cache._made_on != hardware() or (cache._builds and fails("set_timing_cache")):
                return False
            self._timings = cache
            return True

    class Builder:
        def __init__(self, logger):
            start("Builder", logger)

        def create_network(self, flags):
            assert flags == 1 << trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED
            return SimpleNamespace(model=None)

        def create_builder_config(self):
            return IBuilderConfig()

        def create_optimization_profile(self):
            return IOptimizationProfile()

        def build_serialized_network(self, network, config):
            if fails("build_serialized_network"):
                return None
            assert config.progress_monitor.initialised
            for step in trt.build_steps:
                if not config.progress_monitor.step_complete("Building engine", step):
                    return error("The build was cancelled.")
            graph = network.model.graph
            for name, tensor in _tensors(graph.input).items():
                fixed = [at for at, axis in enumerate(tensor.axes) if isinstance(axis, int)]
                for shapes in (profile.get(name) for profile in config._profiles or [{}]):
                    if (
                        shapes is None
                        or (np.diff(shapes, axis=0) < 0).any()
                        or (shapes[:, fixed] != [tensor.axes[at] for at in fixed]).any()
                    ):
                        return error(f"The profile of {name} is missing or not valid.")
            half = any(t.data_type == onnx.TensorProto.FLOAT16 for t in graph.initializer)
            trt.builds.append(
                SimpleNamespace(name=graph.name, half=half, timings=config._timings._builds)
            )
            config._timings._builds += 1
            engine = network.model, config._profiles, config._resizes, config._tf32
            return memoryview(pickle.dumps((hardware(), *engine)))

    class Runtime:
        def __init__(self, logger):
            start("Runtime", logger)

        def deserialize_cuda_engine(self, serialized_engine):
            try:
                built_on, *engine = pickle.loads(serialized_engine)
            except (pickle.UnpicklingError, EOFError):
                machine.violation("TensorRT was handed a damaged plan")
            if built_on != hardware():
                return error("The engine plan file is generated on an incompatible device.")
            return None if fails("deserialize_cuda_engine") else ICudaEngine(*engine)

    class ICudaEngine:
        def __init__(self, model, profiles, resizes, tf32):
            self._resizes, self._run = resizes, Interpreter(model, tf32=tf32)
            self._profiles, self._device = profiles, cuda.Device().id
            self._inputs, self._outputs = _tensors(model.graph.input), _tensors(model.graph.output)

        def create_execution_context(self, strategy):
            assert strategy == trt.ExecutionContextAllocationStrategy.USER_MANAGED
            return None if fails("create_execution_context") else IExecutionContext(self)

        def get_device_memory_size_for_profile_v2(self, profile_index):
            largest = next(iter(self._profiles[profile_index].values()))[2, 0]
            return int(largest) * ACTIVATION_BYTES_PER_ROW

    class IExecutionContext:
        def __init__(self, engine):
            self._engine, self._profile = engine, 0
            self._shapes, self._addresses, self._memory = {}, {}, None
            self._last_run = machine.moment(0)[0]
            self._in_use = False

        def __del__(self):
            if self._last_run - machine.host:
                machine.violations.append("A context was destroyed while it ran")

        active_optimization_profile = property(lambda self: self._profile)

        def set_optimization_profile_async(self, profile_index, stream_handle):
            if fails("set_optimization_profile_async"):
                raise RuntimeError("Error in set optimization profile async.")
            self._profile, self._shapes = profile_index, {}
            return True

        def set_input_shape(self, name, shape):
            low, _, high = self._engine._profiles[self._profile][name]
            if len(shape) != len(low) or (shape < low).any() or (shape > high).any():
                return error(f"{shape} is outside the profile of {name}.", False)
            self._shapes[name], self._memory = tuple(shape), None
            return not fails("set_input_shape")

        def get_tensor_shape(self, name):
            lengths = {
                axis: length
                for given, shape in self._shapes.items()
                for axis, length in zip(self._engine._inputs[given].axes, shape, strict=True)
            }
            axes = (self._engine._inputs | self._engine._outputs)[name].axes
            return [lengths.get(axis, -1) if isinstance(axis, str) else axis for axis in axes]

        def set_tensor_address(self, name, memory):
            if memory % ALIGNMENT:
                return error(f"The address of {name} is not aligned to 256 bytes.", False)
            self._addresses[name] = memory
            return not fails("set_tensor_address")

        def update_device_memory_size_for_shapes(self):
            return 0 if fails("update_device_memory_size_for_shapes") else self._needed()

        def _needed(self):
            if not self._engine._resizes:
                return self._engine.get_device_memory_size_for_profile_v2(self._profile)
            return next(iter(self._shapes.values()))[0] * ACTIVATION_BYTES_PER_ROW

        def set_device_memory(self, memory, size):
            self._memory = (memory, size) if memory % ALIGNMENT == 0 else None

        def execute_async_v3(self, stream_handle):
            engine = self._engine
            tensors = engine._inputs | engine._outputs
            if (
                self._shapes.keys() != engine._inputs.keys()
                or self._addresses.keys() != tensors.keys()
                or self._memory is None
                or self._memory[1] < self._needed()
            ):
                return error("Not all shapes, addresses and memory are set.", False)
            if fails("execute_async_v3"):
                return False
            if not stream_handle or self._in_use or cuda.Device().id != engine._device:
                machine.violation("The default stream, a second thread, or the wrong device")
            self._in_use = True
            views = {
                name: machine.view(self._addresses[name], self.get_tensor_shape(name), t.dtype)
                for name, t in tensors.items()
            }
            written = [views[name] for name in engine._outputs]
            written.append(machine.view(*self._memory, np.uint8))
            machine.queue(stream_handle, reads=views.values(), writes=written)
            self._last_run = machine.moment(stream_handle)[0]
            results = engine._run({name: torch.from_numpy(views[name]) for name in engine._inputs})
            for name, result in results.items():
                assert result.numpy().dtype == views[name].dtype
                views[name][...] = trt.distort(self._profile, result.numpy())
            trt.runs.append(SimpleNamespace(profile=self._profile, rows=len(written[0])))
            self._in_use = False
            return True

    trt.NetworkDefinitionCreationFlag = IntEnum("Flag", {"STRONGLY_TYPED": 0})
    trt.BuilderFlag = IntEnum("Flag", {"TF32": 6})
    trt.PreviewFeature = IntEnum("Feature", {"RUNTIME_ACTIVATION_RESIZE_10_10": 1})
    trt.ExecutionContextAllocationStrategy = IntEnum("Strategy", {"USER_MANAGED": 2})
    for kind in (
        *(ILogger, OnnxParser, IOptimizationProfile, ITimingCache, IBuilderConfig, Builder),
        *(IProgressMonitor, Runtime, ICudaEngine, IExecutionContext),
    ):
        setattr(trt, kind.__name__, kind)
    return trt
