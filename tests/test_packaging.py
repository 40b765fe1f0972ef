import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_runtime_is_quiet_and_never_imports_torch(index, tmp_path):
    script = """
import sys, threading, numpy, tgir, tgir.cli
assert threading.active_count() == 1 and "onnxruntime" not in sys.modules
assert tgir.Index.open(sys.argv[1]).search(image=numpy.zeros((9, 9), "u1"), text="cat")
assert "torch" not in sys.modules and "transformers" not in sys.modules
"""
    # With telemetry on, ONNX Runtime would leave a device id in the home folder.
    (home := tmp_path / "home").mkdir()
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("ORT_", "XDG_", "CI"))}
    environment |= {"HOME": str(home), "HF_HOME": str(tmp_path / "hub")}
    assert run(sys.executable, "-c", script, index.path, env=environment) == ""
    assert not list(home.iterdir())


@pytest.mark.parametrize(
    "route",
    [
        "wheel",
        pytest.param("sdist", marks=pytest.mark.full),
        pytest.param("git", marks=pytest.mark.full),
    ],
)
def test_a_plain_install_works_outside_the_checkout(route, archive, tmp_path):
    if route == "git":
        package = f"git+{ROOT.as_uri()}"
    else:
        run(sys.executable, "-m", "build", f"--{route}", "--outdir", tmp_path / "dist", ROOT)
        (package,) = (tmp_path / "dist").iterdir()
    if route == "wheel":
        needed = {"tgir/py.typed", "tgir/_native.pyi", "tgir/server/page/index.html"}
        assert needed <= set(zipfile.ZipFile(package).namelist())
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    tools = tmp_path / "venv" / "bin"
    run(tools / "pip", "install", "--no-compile", package)
    assert "torch" not in run(tools / "pip", "list")

    run(tools / "tgir", "index", archive.images, "x.tgir", cwd=tmp_path)
    found = run(
        tools / "tgir",
        "search",
        "x.tgir",
        "--text",
        "kitten",
        "--json",
        "--sheet",
        "s.png",
        cwd=tmp_path,
    )
    assert json.loads(found)[0]["id"] == "chelsea.png"
    assert "pooling" in run(tools / "tgir-bench", "--help", cwd=tmp_path)
    for extra, *arguments in (("export", "x", "--out", "y"), ("serve", "x.tgir")):
        lacking = subprocess.run(
            [tools / "tgir", extra, *arguments], capture_output=True, text=True
        )
        assert (lacking.returncode, f"[{extra}]" in lacking.stderr) == (1, True)


def test_the_demo_writes_its_sheets(tmp_path):
    out = run(sys.executable, ROOT / "examples" / "demo.py", tmp_path, "")
    assert "rocket.jpg" in out
    assert {"similar.png", "words.png"} <= {path.name for path in tmp_path.iterdir()}
