import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import numpy as np
import pytest

from support.forms import LOSSLESS, LOSSY
from support.pictures import photo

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


MAIN_JOB = """
import pathlib, sqlite3, sys, tgir, tgir.server
print(sqlite3.sqlite_version)
images, captions = sys.argv[1:]
for small in (99, 3):
    settings = tgir.Settings(small_gallery=small)
    with tgir.Index.open("x.tgir", settings=settings) as index:
        index.sync(tgir.read_collection(images, captions))
        index.update("coins.png", caption=f"Medals {small}", metadata={"year": 1})
        index.remove("brick.png", erase=True)
        index.repoint(images, images)
        index.refit()
    with tgir.Index.open("x.tgir", settings=settings) as index:
        view = index.restricted({"year": [1, 2011]}, ["year"])
        assert view.search(text="kitten")[0].id == "chelsea.png"
        assert len(view.search(id="coffee.png", box=(9, 9, 99, 99))) == 2
        assert (view.values("year")[0], view.duplicates()) == (("2011", 2), [])
        assert tgir.server.create_app(view).openapi()["paths"]
        index.backup(f"copy-{small}")
        assert index.verify().ok
"""


def main_job(python, archive, folder, **options):
    """Returns SQLite's version."""
    options["cwd"], source = folder, (archive.images, "x.tgir", "--captions", archive.captions)
    assert "index" in run(python, "-m", "tgir", "--help", **options)
    assert "7 added" in run(python, "-m", "tgir", "index", *source, **options)
    search = "search", "x.tgir", "--image", archive.images / "coins.png", "--sheet", "sheet.png"
    assert "coins.png" in run(python, "-m", "tgir", *search, **options)
    return run(python, "-c", MAIN_JOB, archive.images, archive.captions, **options).strip()


@pytest.mark.full
def test_the_main_job_runs_on_the_oldest_dependencies(archive, tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    declared = [*project["dependencies"], *extras["serve"], *extras["formats"]]
    floors = [line.partition(",")[0].replace(">=", "==") for line in declared]
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    python = tmp_path / "venv" / "bin" / "python"
    run(python, "-m", "pip", "install", "--no-compile", "--only-binary=:all:", *floors)
    run(python, "-m", "pip", "install", "--no-compile", "--no-deps", ROOT)
    assert main_job(python, archive, tmp_path) == sqlite3.sqlite_version
    (folder := tmp_path / "forms").mkdir()
    for at, store in enumerate(forms := (LOSSLESS | LOSSY).values()):
        (folder / f"{at}.tif").write_bytes(store(np.asarray(photo("coffee.png").reduce(2))))
    script = "import sys, tgir; print([tgir.read_picture(f).size for f in sys.argv[1:]])"
    assert run(python, "-c", script, *folder.iterdir()).count("(300, 200)") == len(forms)


@pytest.mark.full
@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba, to get SQLite 3.34")
def test_the_main_job_runs_on_the_sqlite_of_rhel_9(archive, tmp_path):
    run("micromamba", "create", "-yp", tmp_path / "old", "-c", "conda-forge", "sqlite=3.34")
    # Python's module was linked against a newer one, which lends it names that tgir never calls.
    libraries = f"{tmp_path}/old/lib/libsqlite3.so.0 {loaded_sqlite()}"
    environment = os.environ | {"LD_PRELOAD": libraries}
    assert main_job(sys.executable, archive, tmp_path, env=environment).startswith("3.34")


def loaded_sqlite():
    found = re.search(r"/\S*/libsqlite3\.so\S*", Path("/proc/self/maps").read_text())
    return found[0] if found else pytest.skip("this Python has its SQLite built in")


def test_the_version_is_the_packages(command):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert command("--version").out == f"tgir {project['version']}\n"
