"""Caching, probing and running engines, against the strict stand-in."""

import logging
import signal
import stat
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tgir
from support.gpu import small_models
from tgir.describe.clustering import clustering_graph
from tgir.ops.cuda.driver import Driver
from tgir.runtimes import select_runtime
from tgir.runtimes.cuda_device import cuda_device
from tgir.runtimes.tensorrt.runtime import TensorRtRuntime

GRAPH = small_models.graph()
PIXELS = np.random.default_rng(0).integers(0, 256, (9, 32, 32, 3), np.uint8)


def load(graph=GRAPH, gpu=0):
    """As a new process would."""
    return TensorRtRuntime(cuda_device(Driver().usable_gpu(gpu))).load(graph)


def assert_right(runner, pixels=PIXELS[:2]):
    expected = select_runtime("cpu").load(runner.graph).run(pixels=pixels)
    for name, output in runner.run(pixels=pixels).items():
        assert_allclose(output, expected[name], atol=0.02)


def warnings(caplog):
    return " ".join(r.getMessage() for r in caplog.records if r.levelno == logging.WARNING)


def test_an_engine_is_built_once_in_float16_and_kept_private(trt, engines):
    with ThreadPoolExecutor(3) as threads:
        runners = [*threads.map(lambda _: load(), range(3)), load()]
    assert [build.half for build in trt.builds] == [True]
    assert stat.S_IMODE(engines.stat().st_mode) == 0o700
    assert_right(runners[-1])


def test_the_clustering_chooses_the_cpus_seeds_among_near_ties(trt, caplog):
    """In float16 or TF32 it would not, and an engine that fails its check is refused."""
    graph = clustering_graph(16, 768, 32)
    tokens = np.random.default_rng(1).standard_normal((24, 16, 16, 768), np.float32)
    ours, expected = (
        on.run(tokens=tokens) for on in (load(graph), select_runtime("cpu").load(graph))
    )
    assert_allclose(ours["masks"], expected["masks"], atol=1e-3)
    assert ([build.half for build in trt.builds], warnings(caplog)) == ([False], "")


def test_another_model_gpu_or_version_gets_its_own_engine(trt, caplog):
    load()
    load(replace(GRAPH, revision="other weights"))
    load(small_models.graph(size=24))
    assert_right(load(gpu=1))
    trt.__version__ = "11.5.0"
    load()
    assert [build.timings for build in trt.builds] == [0, 1, 2, 0, 0]
    assert not warnings(caplog)


def test_timings_that_tensorrt_refuses_are_dropped(trt):
    load()
    trt.fail["set_timing_cache"] = "The timing cache is from another device."
    assert_right(load(replace(GRAPH, revision="other weights")))
    assert trt.builds[-1].timings == 0


@pytest.mark.parametrize("keep", [0, 10, 500])
def test_damaged_files_never_reach_tensorrt(trt, engines, caplog, keep):
    load()
    for path in (*engines.glob("*.engine"), *engines.glob("*.timings")):
        path.write_bytes(path.read_bytes()[:-1][:keep])
    assert_right(load())
    assert "is damaged" in warnings(caplog)
    load()
    assert len(trt.builds) == 2


def test_a_stale_engine_is_rebuilt_with_tensorrts_reason(trt, engines, simulated, caplog):
    load()
    (first,) = engines.glob("*.engine")
    load(gpu=1)
    (second,) = set(engines.glob("*.engine")) - {first}
    second.replace(first)
    assert_right(load())
    assert "is stale" in warnings(caplog)
    assert "incompatible device" in warnings(caplog)
    load()
    assert len(trt.builds) == 3


def test_a_write_that_fails_leaves_no_engine_behind(trt, engines, monkeypatch, caplog):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("pathlib.Path.replace", full_disk)
    assert_right(load())
    assert "No space left" in warnings(caplog)
    assert {path.suffix for path in engines.iterdir()} <= {".lock"}


def test_ctrl_c_stops_a_build(trt, engines, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def steps():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        for step in range(3000):
            time.sleep(0.01)
            yield step

    trt.build_steps = steps()
    with pytest.raises(KeyboardInterrupt):
        load()
    assert not trt.builds
    assert not list(engines.glob("*.engine"))


def test_a_cache_that_cannot_be_made_costs_only_time(trt, engines, caplog):
    engines.write_text("a file is in the way")
    assert_right(load())
    assert "TGIR_ENGINES" in warnings(caplog)


def test_a_model_that_overflows_on_the_probe_runs_in_float32(trt, caplog):
    graph = small_models.graph(kernel=small_models.overflowing_kernel("any"))
    for _ in range(2):
        caplog.clear()
        assert_right(load(graph))
        assert "non-finite values. It runs in float32" in warnings(caplog)
    assert [build.half for build in trt.builds] == [True, False]


def test_a_later_overflow_widens_the_engine(trt, caplog):
    runner = load(small_models.graph(kernel=small_models.overflowing_kernel("chequered")))
    assert not warnings(caplog)
    assert_right(runner, small_models.chequered(32)[None])
    assert "overflowed float16" in warnings(caplog)


@pytest.mark.parametrize("wrong_profile", [0, 1])
def test_an_engine_that_is_wrong_in_either_profile_is_never_used(trt, engines, wrong_profile):
    trt.distort = lambda profile, output: output[..., ::-1] if profile == wrong_profile else output
    with pytest.raises(tgir.DeviceError, match=r"float32 engine .* is wrong: .* cosine"):
        load()
    assert not list(engines.glob("*.engine"))


def test_each_batch_gets_the_profile_that_fits(trt):
    runner = load()
    trt.runs.clear()
    for rows in (1, 9, 8):
        assert_right(runner, PIXELS[:rows])
    assert [run.profile for run in trt.runs] == [0, 1, 0]


def test_a_slice_that_is_not_aligned_or_dense_is_copied(trt, simulated):
    runner = load(small_models.graph(size=24))
    pixels = np.ascontiguousarray(PIXELS[:, :24, :24])
    for rows in (slice(1, 3), slice(0, 4, 2)):
        with simulated.device.job("testing") as job:
            fetch = job.finish(runner.enqueue(job, pixels=job.upload(pixels)[rows]))
        assert_allclose(fetch()["tokens"], runner.run(pixels=pixels[rows])["tokens"])


@pytest.mark.parametrize(
    "pixels",
    [PIXELS[:, :24], PIXELS.astype(np.int8), PIXELS[0], PIXELS.repeat(8, 0)],
    ids=["size", "type", "rank", "batch"],
)
def test_wrong_inputs_never_reach_tensorrt(trt, pixels):
    with pytest.raises(tgir.ModelError, match="takes"):
        load().run(pixels=pixels)


@pytest.mark.parametrize(
    "call",
    [
        "Builder",
        "add_optimization_profile",
        "build_serialized_network",
        "Runtime",
        "deserialize_cuda_engine",
        "create_execution_context",
        "set_optimization_profile_async",
        "set_input_shape",
        "set_tensor_address",
        "execute_async_v3",
    ],
)
def test_every_failure_gives_tensorrts_reason(trt, call):
    trt.fail[call] = "Error Code 9: the reason"
    with pytest.raises(tgir.DeviceError, match="Error Code 9: the reason"):
        load()


def test_out_of_memory_is_not_taken_for_a_stale_engine(trt):
    load()
    trt.fail["deserialize_cuda_engine"] = "Error Code 2: OutOfMemory (no further information)"
    with pytest.raises(tgir.DeviceError, match="ran out of memory while loading"):
        load()
    assert len(trt.builds) == 1


def test_it_runs_when_tensorrt_cannot_size_the_activations(trt):
    trt.fail["update_device_memory_size_for_shapes"] = "unknown"
    assert_right(load())


def test_an_unknown_operator_is_named(trt):
    graph = small_models.graph()
    graph.model.graph.node[-1].op_type = "ReduceLogSum"
    with pytest.raises(tgir.ModelError, match=r"ReduceLogSum.*TGIR_RUNNER"):
        load(graph)
