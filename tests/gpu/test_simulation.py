"""The simulated GPU must catch the faults that it is there for."""

import numpy as np
import pytest

from support.gpu import small_models
from tgir.runtimes import select_runtime
from tgir.runtimes.cuda_device import CudaJob


def test_compute_that_does_not_wait_for_its_upload(ort, simulated, monkeypatch):
    pipeline = small_models.pipeline(select_runtime("cuda"))
    monkeypatch.setattr(simulated.cupy.cuda.Stream, "wait_event", lambda *_: None)
    with pytest.raises(Exception, match="races with another"):
        pipeline.submit(small_models.pictures(1, simulated.device), [""])
    simulated.machine.violations.clear()


def test_results_that_are_read_before_they_arrive(simulated):
    with simulated.device.job("testing") as job:
        landing = simulated.device.staged(np.zeros(3, np.float32))
        job.upload(np.ones(3, np.float32)).get(out=landing, blocking=False)
        assert np.isnan(landing).all()
        job.finish({})()
    assert landing.tolist() == [1, 1, 1]


def test_memory_that_is_freed_under_a_stream(simulated):
    with simulated.device.current("testing"):
        job = CudaJob(simulated.device, "testing", None)
        job.upload(np.ones(3, np.float32))
        job._in_use.clear()
    assert "freed while a stream could use them" in simulated.machine.violations[0]
    simulated.machine.violations.clear()
