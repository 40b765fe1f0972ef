"""tgir.ops on other libraries' device arrays."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import tgir
from support import reference
from tgir import ops
from tgir.ops.cuda.interop import adopt

RNG = np.random.default_rng(0)
TOKENS = RNG.normal(size=(3, 4, 5, 16)).astype(np.float32)
HEATMAP = RNG.random((3, 4, 5), np.float32)
POOLED = reference.pool(TOKENS.transpose(0, 3, 1, 2), "gem", HEATMAP, 0.5)
AFFINITY = sparse.csr_array(RNG.random((9, 9), np.float32) * (RNG.random((9, 9)) < 0.4))
RESTART = np.eye(2, 9, dtype=np.float32)
DIFFUSED = reference.diffuse(AFFINITY, RESTART, 0.9, 20)


def keep_busy(gpu, torch):
    """So that whatever fails to wait for this stream reads too early."""
    if gpu.is_real:
        torch.cuda._sleep(50_000_000)


def test_a_tensor_is_read_where_it_lies_and_gives_a_tensor(torch):
    maps = torch.from_numpy(TOKENS).cuda().permute(0, 3, 1, 2).requires_grad_()
    assert adopt(maps).data.ptr == maps.data_ptr()
    pooled = ops.pool(maps, "gem", torch.from_numpy(HEATMAP).cuda(), 0.5)
    assert isinstance(pooled, torch.Tensor)
    assert pooled.__dlpack_device__()[0] == 2
    assert_allclose(pooled.cpu().numpy(), POOLED, atol=1e-5)


def test_work_joins_torchs_current_stream(gpu, torch, monkeypatch):
    from tgir.ops.cuda import kernels

    used, current = [], kernels._stream
    monkeypatch.setattr(kernels, "_stream", lambda: used.append(current()) or used[-1])
    graph, stream = ops.DeviceGraph(AFFINITY), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        given = [torch.from_numpy(array).cuda() for array in (TOKENS, HEATMAP, RESTART)]
        tokens, heatmap, restart = late = [torch.zeros(t.shape).cuda() for t in given]
        keep_busy(gpu, torch)
        for target, source in zip(late, given, strict=True):
            target.copy_(source)
        pooled = ops.pool(tokens.permute(0, 3, 1, 2), "gem", heatmap, 0.5, check=False)
        scores = ops.diffuse(graph, restart, check=False)
        assert_allclose(pooled.cpu().numpy(), POOLED, atol=1e-5)
        assert_allclose(scores.cpu().numpy(), DIFFUSED, atol=1e-6)
    assert used == [stream.cuda_stream] * 2


def test_work_joins_cupys_current_stream_without_waiting(gpu):
    with gpu.cupy.cuda.Stream(non_blocking=True) as stream:
        maps = gpu.cupy.asarray(TOKENS).transpose(0, 3, 1, 2)
        pooled = ops.pool(maps, "gem", HEATMAP, 0.5, check=False)
        assert gpu.is_real or not gpu.machine.is_idle(stream.ptr)
        assert_allclose(pooled.get(), POOLED, atol=1e-5)


@pytest.mark.parametrize("protocol", ["dlpack", "cuda_array_interface"])
def test_any_array_with_either_protocol_is_waited_for(gpu, protocol):
    theirs = gpu.cupy.cuda.Stream(non_blocking=True)
    with theirs:
        maps = gpu.cupy.asarray(TOKENS).transpose(0, 3, 1, 2)
        foreign = SimpleNamespace(__cuda_array_interface__=maps.__cuda_array_interface__)

    def export(stream, **_):
        with theirs:
            return maps.__dlpack__(stream=stream)

    if protocol == "dlpack":
        foreign = SimpleNamespace(__dlpack__=export, __dlpack_device__=maps.__dlpack_device__)
    assert_allclose(ops.pool(foreign, "gem", HEATMAP, 0.5).get(), POOLED, atol=1e-5)
    assert adopt(foreign).data.ptr == maps.data.ptr


def test_other_types_are_converted(gpu):
    maps = gpu.cupy.asarray(TOKENS.astype(np.float64)).transpose(0, 3, 1, 2)
    heatmap = gpu.cupy.asarray(HEATMAP.T.astype(np.float64, order="C")).T
    assert_allclose(ops.pool(maps, "gem", heatmap, 0.5).get(), POOLED, atol=1e-5)


def test_any_csr_matrix_makes_a_graph(gpu, torch):
    matrices = [AFFINITY, torch.from_numpy(AFFINITY.toarray()).to_sparse_csr().cuda()]
    if gpu.is_real:
        from cupyx.scipy.sparse import csr_matrix

        matrices.append(csr_matrix(sparse.csr_matrix(AFFINITY)))
    for matrix in matrices:
        assert_allclose(ops.diffuse(matrix, gpu.cupy.asarray(RESTART)).get(), DIFFUSED, atol=1e-6)
        assert_allclose(ops.diffuse(matrix, RESTART), DIFFUSED, atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"features": np.ones((3, 4, 5))}, "shape"),
        ({"features": np.ones((1, 3, 4, 5), complex)}, "complex"),
        ({"heatmap": np.ones((1, 5, 4))}, "heatmap must have shape"),
        ({"heatmap": np.full((1, 4, 5), 2)}, r"\[0, 1\]"),
        ({"heatmap": np.full((1, 4, 5), np.nan)}, r"\[0, 1\]"),
        ({"beta": -1}, "beta"),
        ({"method": "gem", "p": 0}, "p must"),
        ({"method": "spoc", "prior": np.ones((5, 4))}, "prior must"),
    ],
)
def test_bad_pooling_arguments_are_named(gpu, arguments, message):
    arguments = {"features": np.ones((1, 3, 4, 5), np.float32), **arguments}
    with pytest.raises(tgir.InputError, match=message):
        ops.pool(**arguments | {"features": gpu.cupy.asarray(arguments["features"])})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"affinity": -AFFINITY}, "non-negative"),
        ({"affinity": np.eye(9)}, "CSR"),
        ({"restart": np.ones(9)}, "restart must have shape"),
        ({"restart": np.ones((2, 8))}, "restart must have shape"),
        ({"restart": np.full((1, 9), np.inf)}, "finite"),
        ({"alpha": 2}, "alpha"),
    ],
)
def test_bad_diffusion_arguments_are_named(gpu, arguments, message):
    arguments = {"affinity": AFFINITY, "restart": RESTART, **arguments}
    with pytest.raises(tgir.InputError, match=message):
        ops.diffuse(**arguments | {"restart": gpu.cupy.asarray(arguments["restart"])})


def test_arrays_in_different_places_are_refused(simulated):
    cupy, maps = simulated.cupy, TOKENS.transpose(0, 3, 1, 2)
    with pytest.raises(tgir.InputError, match="on the CPU"):
        ops.pool(maps, "sum", cupy.asarray(HEATMAP))
    with cupy.cuda.Device(1):
        second, restart = cupy.asarray(maps), cupy.asarray(RESTART)
    assert ops.pool(second).device.id == 1
    with pytest.raises(tgir.InputError, match="different GPUs"):
        ops.pool(second, "sum", cupy.asarray(HEATMAP))
    with pytest.raises(tgir.InputError, match="different GPUs"):
        ops.diffuse(ops.DeviceGraph(AFFINITY), restart)
