"""Running Python with a sanitizer's library loaded first."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

LIBRARIES = {"address,undefined": "libasan.so", "thread": "libtsan.so"}


def library(name):
    asked = os.environ.get("CXX", "c++"), f"-print-file-name={name}"
    if not Path(found := subprocess.check_output(asked, text=True).strip()).is_absolute():
        pytest.skip(f"needs GCC's {name}")
    return found


def run_python(sanitizer, settings, *arguments):
    settings = settings | {
        # With libstdc++ loaded late, the sanitizer could not intercept C++ exceptions.
        "LD_PRELOAD": f"{library(LIBRARIES[sanitizer])} {library('libstdc++.so')}",
        "ASAN_OPTIONS": "detect_leaks=0",
        "TSAN_OPTIONS": "halt_on_error=1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    # GCC 12's sanitizers cannot cope with the wider address randomisation of newer kernels.
    command = ["setarch", "-R", "env", *(f"{name}={value}" for name, value in settings.items())]
    return subprocess.run([*command, sys.executable, *arguments], capture_output=True, text=True)
