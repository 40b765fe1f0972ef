"""Where CuPy keeps its compiled kernels, and what is said when a GPU library fails."""

import errno
import importlib.util
import os
import subprocess
import sys

import pytest

import tgir
from tgir.ops.cuda.libraries import gpu_failures, required

needs_cupy = pytest.mark.skipif(not importlib.util.find_spec("cupy"), reason="needs CuPy")

IMPORTING = """
import tgir
from tgir.ops.cuda.libraries import cupy
try:
    print(cupy().__name__)
except tgir.DeviceError as error:
    print(error)
"""


@pytest.fixture
def import_cupy(tmp_path):
    """Imports the real CuPy in a new process, whose home folder cannot be written."""
    (tmp_path / "file").touch()  # not even root can make a folder inside a file

    def run(**variables):
        dropped = ("CUPY_CACHE_DIR", "XDG_CACHE_HOME")
        environment = {name: value for name, value in os.environ.items() if name not in dropped}
        environment |= {"HOME": tmp_path / "file", **variables}
        command = [sys.executable, "-c", IMPORTING]
        return subprocess.check_output(command, env=environment, text=True).strip()

    return run


@needs_cupy
def test_cupys_cache_is_in_tgirs_cache_folder(import_cupy, tmp_path):
    assert import_cupy(XDG_CACHE_HOME=tmp_path) == "cupy"
    assert (tmp_path / "tgir" / "cupy").is_dir()


@needs_cupy
def test_a_cache_folder_that_the_user_names_is_kept(import_cupy, tmp_path):
    assert import_cupy(XDG_CACHE_HOME=tmp_path, CUPY_CACHE_DIR=tmp_path / "own") == "cupy"
    assert (tmp_path / "own").is_dir()
    assert not (tmp_path / "tgir").exists()


@needs_cupy
def test_a_cache_that_cannot_be_made_is_named_with_its_remedy(import_cupy, tmp_path):
    assert import_cupy() == (
        f"CuPy cannot keep its compiled kernels in {tmp_path}/file/.cache/tgir/cupy: "
        "Not a directory. Set CUPY_CACHE_DIR to a folder that can be written."
    )


@pytest.mark.parametrize("chained", ["from OSError('libx.so: not found')", ""])
def test_the_cause_inside_a_banner_is_shown(chained, tmp_path, monkeypatch):
    inside = "Try these ten things." if chained else "libx.so:\n  not found"
    banner = f"\n{'=' * 64}\n{inside}\n{'=' * 64}\n"
    (tmp_path / "boxed.py").write_text(f"raise ImportError({banner!r}) {chained}")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(tgir.DeviceError) as caught:
        required("boxed", "Boxed", "Reinstall it.")
    assert str(caught.value) == "Boxed does not load (libx.so: not found). Reinstall it."


def test_failures_on_first_use_name_their_cause(simulated, monkeypatch):
    monkeypatch.setenv("CUPY_CACHE_DIR", "/cache")
    compiling = simulated.cupy.cuda.compiler.CompileException
    for error, message in [
        (OSError(errno.EROFS, "Read-only", "/cache/a"), "kernels in /cache: Read-only.*CUPY_CACHE"),
        (OSError(errno.ENOSPC, "No space left"), "failed while pooling: .*No space left"),
        (compiling("In kernel.cu:\ncannot open cuda_fp16.h"), "cannot open cuda_fp16.h"),
    ]:
        with pytest.raises(tgir.DeviceError, match=message), gpu_failures("pooling"):
            raise error
