import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tgir import ops

MAPS = np.random.default_rng(0).standard_normal((40, 512, 8, 8), np.float32)


@pytest.fixture
def agrees(monkeypatch):
    monkeypatch.setenv("TGIR_THREADS", "1")
    expected = ops.pool(MAPS)
    monkeypatch.setenv("TGIR_THREADS", "5")
    return lambda count: np.array_equal(ops.pool(MAPS[:count]), expected[:count])


def test_callers_at_once_get_their_own_results(agrees):
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(agrees, [40, 17, 25, 33, 1] * 100))


def test_a_forked_child_does_not_wait_for_its_parents_threads(agrees):
    assert agrees(40)
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(not agrees(40)))
    child.start()
    child.join(60)
    assert child.exitcode == 0
