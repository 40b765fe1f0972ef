"""The real CuPy, in a process that can write nowhere but its cache folder, as a service's."""

import os
import subprocess
import sys

import pytest

# Converting float64 makes CuPy compile a kernel of its own, and save it.
POOLING = """
import numpy, os, tgir
from tgir.ops.cuda.libraries import cupy
cupy()
{after_import}
try:
    print(tgir.ops.pool(cupy().asarray(numpy.ones((1, 4, 1, 1)))).get().tolist())
except tgir.DeviceError as error:
    print(error)
"""


@pytest.fixture
def service(gpu, tmp_path):
    if not gpu.is_real:
        pytest.skip("needs the real CuPy on a real GPU")
    (tmp_path / "file").touch()  # not even root can make a folder inside a file

    def run(after_import="", **variables):
        environment = {k: v for k, v in os.environ.items() if k != "CUPY_CACHE_DIR"}
        environment |= {"HOME": tmp_path / "file" / "home", **variables}
        command = [sys.executable, "-c", POOLING.format(after_import=after_import)]
        return subprocess.check_output(command, env=environment, text=True)

    return run


def test_the_gpu_works_with_an_unwritable_home(service, tmp_path):
    assert service(XDG_CACHE_HOME=tmp_path / "cache") == "[[0.5, 0.5, 0.5, 0.5]]\n"
    assert any((tmp_path / "cache" / "tgir" / "cupy").iterdir())


def test_a_cache_that_fails_after_the_import_is_named(service, tmp_path):
    said = service("os.rmdir(os.environ['CUPY_CACHE_DIR'])", CUPY_CACHE_DIR=tmp_path / "own")
    assert said.startswith(f"CuPy cannot keep its compiled kernels in {tmp_path}/own: No such")
