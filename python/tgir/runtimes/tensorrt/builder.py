"""From an ONNX graph to a serialised engine."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from tgir.errors import DeviceError, ModelError
from tgir.models.graph import Graph
from tgir.runtimes.tensorrt.half import in_float16
from tgir.runtimes.tensorrt.log import log_of
from tgir.runtimes.tensorrt.profiles import PROFILES

Precision = Literal["float16", "float32"]


@dataclass(frozen=True)
class Built:
    plan: bytes
    timings: bytes
    """The kernel timings so far, which make the next build faster."""


def build(
    trt: Any,
    graph: Graph,
    precision: Precision,
    timings: bytes,
    cancelled: Callable[[], bool] = lambda: False,
) -> Built:
    import onnx

    log, doing = log_of(trt), f"building the TensorRT engine of {graph}"
    log.forget()
    builder = create(trt, trt.Builder)
    # TensorRT 11 ignores the flag, and 10 needs it to take types from the graph.
    flags = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
    network = log.checked(builder.create_network(flags), doing)
    parser = trt.OnnxParser(network, log.listener)  # it owns the weights until the build ends
    config = log.checked(builder.create_builder_config(), doing)

    # Without it, a context needs its profile's most memory, and a smaller batch frees nothing.
    if (resize := getattr(trt.PreviewFeature, "RUNTIME_ACTIVATION_RESIZE_10_10", None)) is not None:
        config.set_preview_feature(resize, True)
    config.progress_monitor = monitor = _monitor(trt, cancelled)

    with tempfile.TemporaryDirectory(prefix="tgir-") as folder:
        path = Path(folder) / "graph.onnx"
        model = in_float16(graph) if precision == "float16" else graph.fill(graph.weightless())
        onnx.save(model, path, save_as_external_data=True)  # a protobuf holds only 2 GB
        del model
        if not parser.parse_from_file(str(path)):
            cause = parser.get_error(0).desc() if parser.num_errors else log.cause()
            raise ModelError(
                f"TensorRT cannot read {graph}: {' '.join(cause.split())} "
                "Set TGIR_RUNNER=onnxruntime-gpu, or use the device 'cpu'."
            )

        signature = graph.signature()
        for limits in PROFILES:
            profile, lengths = builder.create_optimization_profile(), limits.lengths(signature)
            for name, tensor in signature.inputs.items():
                profile.set_shape(name, *map(tensor.shape, lengths))
            log.checked(config.add_optimization_profile(profile) >= 0, doing)

        for content in (timings, b""):  # those of another GPU or version are refused
            cache = config.create_timing_cache(content)
            if cache is not None and config.set_timing_cache(cache, False):
                break
            log.forget()
        plan = log.checked(builder.build_serialized_network(network, config), doing)
    del monitor  # alive until here, as the config may not own it
    saved = None if cache is None else cache.serialize()
    return Built(bytes(plan), b"" if saved is None else bytes(saved))


def _monitor(trt: Any, cancelled: Callable[[], bool]) -> Any:
    class Monitor(trt.IProgressMonitor):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.IProgressMonitor.__init__(self)

        def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
            pass

        def step_complete(self, phase_name: str, step: int) -> bool:
            return not cancelled()

        def phase_finish(self, phase_name: str) -> None:
            pass

    return Monitor()


def create(trt: Any, kind: Any) -> Any:
    """A Builder or a Runtime. Where TensorRT cannot make one, its bindings raise TypeError."""
    log = log_of(trt)
    try:
        return kind(log.listener)
    except TypeError as error:
        raise DeviceError(
            f"TensorRT {trt.__version__} cannot start: {log.cause()}. It needs driver 580 or later."
        ) from error
