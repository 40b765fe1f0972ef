import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tgir import ops
from tgir.settings import MOST_THREADS, _cpu_quota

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
    child.daemon = True  # or one that hangs would keep the whole run from ending
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("4:cpu:/gone", {"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, 2),
        (
            "4:cpu:/",
            {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"},
            MOST_THREADS,
        ),
    ],
)
def test_a_containers_quota_is_read(tmp_path, groups, files, cores):
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert _cpu_quota(tmp_path) == cores
