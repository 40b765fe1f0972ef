import json
import os
import platform
import re
import shutil
import sqlite3
import subprocess
import sys
import tomllib
import zipfile
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pillow_heif
import pytest

import tgir
from support import wheels
from support.forms import LOSSLESS, LOSSY
from support.pictures import photo
from tgir.evaluate import write_report
from tgir_bench.report import plot

ROOT = Path(__file__).resolve().parents[1]

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="manylinux wheels are for Linux")


def needs(*programs):
    missing = [name for name in programs if not shutil.which(name)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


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


def fresh_venv(folder, package):
    """Returns its programs' folder, and an environment in which those are the only programs."""
    run(sys.executable, "-m", "venv", folder)
    tools = folder / "bin"
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("CUDA", "LD_"))}
    environment["PATH"] = str(tools)
    if str(package).endswith(".whl"):
        only_wheels = "--no-compile", "--only-binary=:all:"
        run(tools / "pip", "install", *only_wheels, package, env=environment)
    else:
        run(tools / "pip", "install", "--no-compile", package)
    return tools, environment


def check_plain_install(tools, archive, folder, within=(), **options):
    """Runs the main job with no extra. `within` goes before each command."""
    options["cwd"], program = folder, (*within, tools / "tgir")
    listed = json.loads(run(*within, tools / "pip", "list", "--format=json", **options))
    assert not {"torch", "matplotlib", "psutil"} & {package["name"] for package in listed}

    run(*program, "index", archive.images, "x.tgir", **options)
    search = "search", "x.tgir", "--text", "kitten", "--json", "--sheet", "s.png"
    assert json.loads(run(*program, *search, **options))[0]["id"] == "chelsea.png"
    assert "pooling" in run(*within, tools / "tgir-bench", "--help", **options)
    for extra, *command in (
        ("export", *program, "export", "x", "--out", "y"),
        ("serve", *program, "serve", "x.tgir"),
        ("bench", *within, tools / "tgir-bench", "diffusion"),
    ):
        lacking = subprocess.run(command, capture_output=True, text=True, **options)
        assert (lacking.returncode, f"[{extra}]" in lacking.stderr) == (1, True)


@pytest.fixture(scope="module")
def plain_wheel(tmp_path_factory):
    """`make` has left its objects in build/dev, so that nothing is compiled twice."""
    folder = tmp_path_factory.mktemp("plain")
    build = "build", "--wheel", "--no-isolation", "-Cbuild-dir=build/dev"
    run(sys.executable, "-m", *build, "--outdir", folder, cwd=ROOT)
    (wheel,) = folder.iterdir()
    return wheel


@pytest.mark.full
@on_linux
def test_a_wheel_works_with_neither_compiler_nor_cuda(plain_wheel, archive, tmp_path):
    pytest.importorskip("auditwheel")
    repair = "auditwheel", "repair", "--wheel-dir", tmp_path / "dist", plain_wheel
    (patchelf,) = (file.locate() for file in metadata.files("patchelf") if file.name == "patchelf")
    run(sys.executable, "-m", *repair, env=os.environ | {"PATH": str(patchelf.parent)})
    (wheel,) = tmp_path.glob("dist/*manylinux*.whl")

    needed = {"tgir/py.typed", "tgir/_native.pyi", "tgir/server/page/index.html"}
    assert needed <= set(zipfile.ZipFile(wheel).namelist())
    links = wheels.links(wheel)
    assert set(links) == {name for name in ("_native", "_cuda") if find_spec(f"tgir.{name}")}
    assert set().union(*links.values()) <= wheels.EVERYWHERE | {"libstdc++"}

    tools, environment = fresh_venv(tmp_path / "venv", wheel)
    check_plain_install(tools, archive, tmp_path, env=environment)


@pytest.fixture(scope="module")
def released_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run("make", "wheel", f"PYTHON={sys.executable}", f"DIST={folder}", cwd=ROOT)
    (wheel,) = folder.iterdir()
    return wheel


@pytest.mark.full
@on_linux
@needs("micromamba")
def test_the_released_wheel_has_both_modules_and_needs_only_glibc(released_wheel):
    assert released_wheel.name.endswith(f"-manylinux_2_28_{platform.machine()}.whl")
    links = wheels.links(released_wheel)
    assert set(links) == {"_native", "_cuda"}
    assert set().union(*links.values()) <= wheels.EVERYWHERE


BARE_SYSTEM = """
import os, types, onnxruntime, pytest, tgir._cuda
assert os.confstr("CS_GNU_LIBC_VERSION") == "glibc 2.28"
for folder, folders, files in os.walk("/"):
    folders[:] = set(folders) - {"proc", "dev"} if folder == "/" else folders
    tools = [name for name in files if name in ("cc1", "cc1plus", "clang", "nvcc")]
    assert not tools + [name for name in files if name.startswith("libcuda")], folder

def array(*shape, kind="<f4"):
    described = {"data": (0, False), "shape": shape, "typestr": kind}
    return types.SimpleNamespace(__cuda_array_interface__=described)

# The CUDA runtime is inside the module, and its errors get out although libstdc++ is too.
with pytest.raises(RuntimeError, match="CUDA driver"):
    tgir._cuda.keep_best(array(9, 2), 0, array(2, 3), array(2, 3, kind="<i8"), 0)
"""


@pytest.mark.full
@on_linux
@needs("micromamba")
def test_the_released_wheel_works_on_a_bare_system_with_glibc_2_28(
    released_wheel, archive, tmp_path
):
    python, within = wheels.bare_system(tmp_path)
    # pip would choose wheels for this machine's glibc, so it is told the bare system's.
    run(python, "-m", "venv", tmp_path / "venv")
    tools = tmp_path / "venv" / "bin"
    tags = (f"--platform=manylinux{v}_{platform.machine()}" for v in wheels.UP_TO_2_28)
    fetch = "download", "--only-binary=:all:", *tags, "--dest", tmp_path / "wheels"
    run(tools / "pip", *fetch, released_wheel, "hypothesis", "pytest")
    install = "install", "--no-compile", "--no-index", "--find-links", tmp_path / "wheels"
    run(*within, tools / "pip", *install, "tgir", "hypothesis", "pytest")

    # The bare system has no network, so the weights are fetched here.
    with tgir.Index.create(tmp_path / "outside.tgir") as index:
        index.add(archive.read())
        index.search(text="kitten")
    check_plain_install(tools, archive, tmp_path, within)
    run(*within, tools / "python", "-c", BARE_SYSTEM)

    for name in ("ops", "support"):
        shutil.copytree(ROOT / "tests" / name, tmp_path / "tests" / name)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    run(*within, tools / "pytest", "tests/ops", cwd=tmp_path)


@pytest.mark.full
@pytest.mark.parametrize("route", ["sdist", "git"])
def test_an_install_from_source_works_outside_the_checkout(route, archive, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDAARCHS", "75")  # the released wheel's test compiles for all five
    if route == "git":
        package = f"git+{ROOT.as_uri()}"
    else:
        run(sys.executable, "-m", "build", "--sdist", "--outdir", tmp_path / "dist", ROOT)
        (package,) = (tmp_path / "dist").iterdir()
    tools, environment = fresh_venv(tmp_path / "venv", package)
    check_plain_install(tools, archive, tmp_path, env=environment)


@pytest.mark.full
@needs("aarch64-linux-gnu-g++", "qemu-aarch64", "cmake", "micromamba")
def test_the_kernels_tests_pass_on_aarch64():
    out = run("make", "test-aarch64", f"PYTHON={sys.executable}", cwd=ROOT)
    assert len(re.findall(r"^\d+ passed", out, re.MULTILINE)) == 2  # portable, and dotprod


def test_cibuildwheel_would_build_each_python_for_both_processors():
    pytest.importorskip("cibuildwheel")
    listing = "cibuildwheel", "--platform=linux", "--print-build-identifiers"
    assert set(run(sys.executable, "-m", *listing, cwd=ROOT).split()) == {
        f"cp3{minor}-manylinux_{machine}"
        for minor in (11, 12, 13, 14)
        for machine in ("x86_64", "aarch64")
    }


def test_without_matplotlib_only_the_plots_are_left_out(tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    write_report(tmp_path, [{"preset": "default"}], [{"mAP": 50.0}], "A set")
    plot({"memory": [{"suite": "host", "peak_private_GB": 1.0}]}, tmp_path / "bench.png")
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]
    assert caplog.text.count("pip install '.[plot]'") == 2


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
def test_the_main_job_runs_on_the_oldest_dependencies(plain_wheel, archive, tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    declared = [*project["dependencies"], *extras["serve"], *extras["formats"]]
    floors = [line.partition(",")[0].replace(">=", "==") for line in declared]
    # The HEIC decoder needs a later Pillow than the oldest that tgir takes, so it comes last.
    (heic_decoder,) = (floor for floor in floors if floor.startswith("pillow-heif"))
    floors.remove(heic_decoder)
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    python = tmp_path / "venv" / "bin" / "python"
    run(python, "-m", "pip", "install", "--no-compile", "--only-binary=:all:", *floors)
    run(python, "-m", "pip", "install", "--no-compile", "--no-deps", plain_wheel)
    assert main_job(python, archive, tmp_path) == sqlite3.sqlite_version
    (folder := tmp_path / "forms").mkdir()
    for at, store in enumerate(forms := (LOSSLESS | LOSSY).values()):
        (folder / f"{at}.tif").write_bytes(store(np.asarray(photo("coffee.png").reduce(2))))
    script = "import sys, tgir; print([tgir.read_picture(f).size for f in sys.argv[1:]])"
    assert run(python, "-c", script, *folder.iterdir()).count("(300, 200)") == len(forms)

    run(python, "-m", "pip", "install", "--no-compile", "--only-binary=:all:", heic_decoder)
    heic = pillow_heif.from_pillow(photo("coffee.png").reduce(2))
    heic.save(tmp_path / "phone.heic")
    assert "(300, 200)" in run(python, "-c", script, tmp_path / "phone.heic")


@pytest.mark.full
@needs("micromamba")
@pytest.mark.parametrize("version", ["3.26", "3.34"], ids=["RHEL 8", "RHEL 9"])
def test_the_main_job_runs_on_an_old_sqlite(version, archive, tmp_path):
    create = "micromamba", "create", "-yp", tmp_path / "old", "--override-channels"
    run(*create, "-c", "conda-forge", f"sqlite={version}")
    # Python's module was linked against a newer one, which lends it names that tgir never calls.
    libraries = f"{tmp_path}/old/lib/libsqlite3.so.0 {loaded_sqlite()}"
    environment = os.environ | {"LD_PRELOAD": libraries}
    assert main_job(sys.executable, archive, tmp_path, env=environment).startswith(version)


def loaded_sqlite():
    found = re.search(r"/\S*/libsqlite3\.so\S*", Path("/proc/self/maps").read_text())
    return found[0] if found else pytest.skip("this Python has its SQLite built in")


def test_the_version_is_the_packages(command):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert command("--version").out == f"tgir {project['version']}\n"
