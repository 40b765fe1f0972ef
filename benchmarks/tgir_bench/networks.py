"""The image networks on the CPU, against OpenVINO's fastest setting that is as accurate."""

import importlib
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

import tgir
from tgir.arrays import Array, Pixels, unit_length
from tgir.models.library import ModelLibrary
from tgir.runtimes import Network, select_runtime
from tgir.runtimes.cpu import OnnxCpuRunner
from tgir.runtimes.device import Cpu
from tgir.settings import current_settings, usable_cores
from tgir_bench.timing import Row, interleaved, milliseconds, require_agreement, versus

LEAST_COSINE = 0.995
GROUP_SIZES = (32, 128)


def measure_networks(
    recipe: tgir.Recipe, library: ModelLibrary, records: Sequence[tgir.Record], rounds: int
) -> list[Row]:
    """Time each of the recipe's image networks against OpenVINO, in milliseconds a picture.

    Each runs on one core, with all cores on one picture, and with a picture for each core. The rows
    also give each side's lowest cosine with the float32 output.
    """
    cores, rows = usable_cores(), []
    pictures = [tgir.read_picture(record.image, page=record.page) for record in records]
    layouts = {"one core": (1, 1)}
    if cores > 1:
        layouts |= {
            f"one picture on {cores} cores": (cores, 1),
            f"{cores} pictures": (cores, cores),
        }
    for chosen in recipe.networks:
        network = Network(library.model(chosen.model), select_runtime("cpu"))
        pixels = np.stack([picture.on_canvas(network.canvas) for picture in pictures])
        (layer, right), *_ = OnnxCpuRunner(network.graph("image"), Cpu()).run(pixels=pixels).items()
        ours = _cosine(network.run("image", pixels=pixels)[layer], right)
        require_agreement(ours >= LEAST_COSINE, "float32", chosen.model)
        name, peer, theirs = _fastest_peer(network, pixels, right)
        for layout, (threads, streams) in layouts.items():
            batch = np.resize(pixels, (4 * streams, *pixels.shape[1:]))
            calls: dict[str, Callable[[], object]] = {
                "tgir": partial(_on_tgir, network, batch, threads, streams),
                "peer": partial(peer(threads, streams), batch),
            }
            times = [time / len(batch) for time in interleaved(calls, rounds).values()]
            row = versus(f"{chosen.model}, {layout}", f"OpenVINO, {name}", *times)
            rows.append(row | {"tgir_cosine_%": 100 * ours, "baseline_cosine_%": 100 * theirs})
    return rows


def _on_tgir(network: Network, pixels: Pixels, threads: int, at_once: int) -> None:
    """Run the network on every picture: as one shared batch if `at_once` > 1, else one by one."""

    def start(share: slice) -> Callable[[], object]:
        return partial(network.run, "image", pixels=batch[share])

    with replace(current_settings(), threads=threads).applied():
        for batch in [pixels] if at_once > 1 else pixels[:, None]:
            for wait in network.device.share_out(len(batch), network.canvas.side, start):
                wait()


Run = Callable[[Pixels], Array]
"""A compiled network, which maps a batch of pictures to its first output."""
Peer = Callable[[int, int], Run]
"""A function that compiles one OpenVINO setting for a number of threads and of streams."""


def _fastest_peer(network: Network, pixels: Pixels, right: Array) -> tuple[str, Peer, float]:
    """Find the OpenVINO setting that is fastest on one core and close to the `right` output.

    Returns:
        The setting's name, the setting, and its lowest cosine with `right`.
    """
    tried = []
    for name, peer in _peers(network):
        if (cosine := _cosine((run := peer(1, 1))(pixels), right)) >= LEAST_COSINE:
            time = min(milliseconds(partial(run, pixels[:1])) for _ in range(5))
            tried.append((time, name, peer, cosine))
    return min(tried, key=lambda each: each[0])[1:]


def _peers(network: Network) -> Iterator[tuple[str, Peer]]:
    """Yield OpenVINO's settings with their names: each precision, with and without int8 weights."""
    # Blocking this import keeps both OpenVINO and NNCF from sending telemetry.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    openvino, nncf = map(importlib.import_module, ("openvino", "nncf"))
    nncf.set_log_level(logging.ERROR)
    core, graph = openvino.Core(), network.graph("image")
    model = core.read_model(graph.fill(graph.weightless()).SerializeToString())
    model.reshape([1, network.canvas.side, network.canvas.side, 3])
    with redirect_stdout(sys.stderr):  # NNCF's progress bars must stay out of the results.
        compressed = nncf.compress_weights(model.clone())

    def compiled(model: Any, options: dict[str, object], threads: int, streams: int) -> Run:
        options = options | {"INFERENCE_NUM_THREADS": threads, "NUM_STREAMS": streams}
        engine = core.compile_model(model, "CPU", options)
        requests = [engine.create_infer_request() for _ in range(streams)]

        def run(pixels: Pixels) -> Array:
            outputs = []
            for at in range(len(pixels) + streams):  # No stream waits for the others.
                request = requests[at % streams]
                if at >= streams:
                    request.wait()
                    outputs.append(request.get_output_tensor(0).data.copy())
                if at < len(pixels):
                    request.start_async([pixels[at, None]])
            return np.concatenate(outputs)

        return run

    has_bfloat16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    for precision, group in product(["f32", "bf16"][: 1 + has_bfloat16], (0, *GROUP_SIZES)):
        options: dict[str, object] = {"INFERENCE_PRECISION_HINT": precision}
        options |= {"DYNAMIC_QUANTIZATION_GROUP_SIZE": group, "ENABLE_CPU_PINNING": False}
        name = f"int8 in groups of {group}, and {precision}" if group else precision
        yield name, partial(compiled, compressed if group else model, options)


def _cosine(ours: Array, right: Array) -> float:
    """Return the lowest cosine between the two outputs for any one picture of the batch."""
    flat = (unit_length(each.reshape(len(each), -1)) for each in (ours, right))
    return float(np.multiply(*flat).sum(1).min())
