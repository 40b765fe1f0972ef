"""A SIMD path is compared with the portable one before it is used."""

import numpy as np
import pytest

import tgir
from tgir import _native, ops
from tgir.ops import native

MAPS = np.ones((1, 4, 2, 2), np.float32)


@pytest.fixture
def paths_used(simd, monkeypatch):
    """Plants a disagreement in `simd` and all better paths, and lists the paths that then pool."""
    paths, pool, used = ops.simd_paths(), _native.pool, []
    if simd == "portable":
        pytest.skip("it is the reference")
    wrong = dict.fromkeys(paths[: paths.index(simd) + 1], "linear")
    monkeypatch.setattr(_native, "disagreeing_kernel", wrong.get)
    monkeypatch.setattr(_native, "pool", lambda *given: used.append(given[-2]) or pool(*given))
    forget_verdicts()
    yield used
    forget_verdicts()


def forget_verdicts():
    native._best_path.cache_clear()
    native._fault_of.cache_clear()


def test_the_path_agrees_with_the_portable_one(simd):
    assert _native.disagreeing_kernel(simd) is None
    assert ops.simd_faults() == []


def test_a_wrong_path_is_passed_over_with_one_warning(simd, paths_used, monkeypatch, caplog):
    monkeypatch.delenv("TGIR_SIMD")
    ops.pool(MAPS)
    ops.pool(MAPS)
    next_best = ops.simd_paths()[ops.simd_paths().index(simd) + 1]
    assert paths_used == [next_best, next_best]
    assert ops.simd_path() == next_best
    assert caplog.messages == ops.simd_faults()
    assert f"{simd!r} is not used, because its kernel 'linear'" in caplog.messages[-1]


def test_a_wrong_path_is_refused_even_by_name(paths_used):
    with pytest.raises(tgir.InputError, match=r"'linear' gives wrong results.*Unset TGIR_SIMD"):
        ops.pool(MAPS)
    assert paths_used == []
