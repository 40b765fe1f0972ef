"""Compiling an ONNX graph into a serialised TensorRT engine."""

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
    """The result of building an engine."""

    plan: bytes
    """The serialised engine, which TensorRT calls a plan."""
    timings: bytes
    """The kernel timings so far, which make the next build faster."""


def build(
    trt: Any,
    graph: Graph,
    precision: Precision,
    timings: bytes,
    cancelled: Callable[[], bool] = lambda: False,
) -> Built:
    """Compile a graph into an engine that has an optimisation profile for each of `PROFILES`.

    Args:
        trt: The TensorRT module.
        graph: The network to compile.
        precision: The type to compute in. Inputs and outputs keep the graph's own types.
        timings: The kernel timings of earlier builds. They are ignored if they are empty, or come
            from another GPU or version.
        cancelled: Polled during the build, which fails once this returns True.

    Raises:
        ModelError: TensorRT cannot parse the graph.
        DeviceError: TensorRT cannot start, or the build fails.
    """
    import onnx

    log, doing = log_of(trt), f"building the TensorRT engine of {graph}"
    log.forget()
    builder = create(trt, trt.Builder)
    # TensorRT 11 ignores the flag, and 10 needs it to take types from the graph.
    flags = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
    network = log.checked(builder.create_network(flags), doing)
    parser = trt.OnnxParser(network, log.listener)  # It owns the weights until the build ends.
    config = log.checked(builder.create_builder_config(), doing)

    if graph.needs_float32:
        config.clear_flag(trt.BuilderFlag.TF32)
    # Without this feature, a small batch needs as much memory as its profile's largest.
    if (resize := getattr(trt.PreviewFeature, "RUNTIME_ACTIVATION_RESIZE_10_10", None)) is not None:
        config.set_preview_feature(resize, True)
    config.progress_monitor = monitor = _monitor(trt, cancelled)

    with tempfile.TemporaryDirectory(prefix="tgir-") as folder:
        path = Path(folder) / "graph.onnx"
        model = in_float16(graph) if precision == "float16" else graph.fill(graph.weightless())
        onnx.save(model, path, save_as_external_data=True)  # A protobuf holds only 2 GB.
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

        for content in (timings, b""):  # TensorRT refuses the timings of another GPU or version.
            cache = config.create_timing_cache(content)
            if cache is not None and config.set_timing_cache(cache, False):
                break
            log.forget()
        plan = log.checked(builder.build_serialized_network(network, config), doing)
    del monitor  # The monitor must live until here, as the config may not own it.
    saved = None if cache is None else cache.serialize()
    return Built(bytes(plan), b"" if saved is None else bytes(saved))


def _monitor(trt: Any, cancelled: Callable[[], bool]) -> Any:
    """Return a TensorRT progress monitor that stops the build once `cancelled()` is true."""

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
    """Construct `kind`, which is `trt.Builder` or `trt.Runtime`, with the process's logger.

    Raises:
        DeviceError: TensorRT cannot start. Its bindings report that as a TypeError.
    """
    log = log_of(trt)
    try:
        return kind(log.listener)
    except TypeError as error:
        raise DeviceError(
            f"TensorRT {trt.__version__} cannot start: {log.cause()}. It needs driver 580 or later."
        ) from error
