"""Runs a tgir command on the simulated GPU, in real float16: simulate.py eval SET --device cuda."""

import sys
import tempfile
from pathlib import Path

import pytest

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from support.gpu import stand_ins, tensorrt
    from tgir.cli import main

    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as engines:
        patch.setenv("TGIR_ENGINES", engines)
        patch.setitem(sys.modules, "tensorrt", tensorrt.stand_in(stand_ins.install(patch)))
        main()
