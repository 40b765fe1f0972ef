import gc
import shutil
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

import tgir
from support import pictures, remembered, tiny
from tgir import cli
from tgir.presets import preset_names
from tgir.runtimes.cpu import CpuRunner

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
# These wait for the sanitizers' or TensorRT's compiler. One engine is still built in `make test`.
GPU_BUILDS = (
    "tests/gpu/test_kernel_builds.py::test_the_kernels_are_clean",
    "tests/gpu/test_kernel_builds.py::test_a_planted_fault_is_caught",
    "tests/gpu/test_rtx.py::test_each_presets_graphs_build",
)


def pytest_addoption(parser):
    parser.addoption(
        "--record-hits", action="store_true", help="Replace the recorded hits with today's."
    )


def pytest_itemcollected(item):
    if item.nodeid.startswith(GPU_BUILDS) and "dinov2-small-image-float16" not in item.name:
        item.add_marker(pytest.mark.full)


def pytest_collection_finish():
    """Spare the garbage collector from walking PyTorch and the other imports again and again."""
    gc.freeze()


def pytest_terminal_summary(terminalreporter):
    """Print the figures that the evaluations have reported, from whichever worker."""
    reports = terminalreporter.getreports("passed") + terminalreporter.getreports("failed")
    figures = [text for each in reports for name, text in each.user_properties if name == "figures"]
    if figures:
        terminalreporter.section("figures")
        terminalreporter.line("\n".join(figures))


@pytest.fixture(autouse=True)
def auto_means_cpu(request, monkeypatch):
    """Outside tests/gpu, results must not depend on whether the machine has a GPU."""
    if request.path.parent.name not in ("gpu", "hardware"):
        monkeypatch.setattr("tgir.ops.cuda.driver.LIBRARY", "libcuda-hidden.so")


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the photographs in ../shared/data")
    return SHARED


@pytest.fixture(scope="session")
def tiny_checkpoints(tmp_path_factory):
    return shutil.copytree(tiny.exported() / "checkpoints", tmp_path_factory.mktemp("tiny") / "in")


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    folder = shutil.copytree(tiny.exported() / "models", tmp_path_factory.mktemp("tiny") / "models")
    for name in preset_names():
        (folder / f"{name}.toml").write_text(tiny.preset_text(name))
    return folder


@pytest.fixture
def presets(tiny_folder, monkeypatch):
    """The built-in presets, on tiny models."""
    monkeypatch.setenv("TGIR_MODELS", str(tiny_folder))
    paths = {name.removeprefix("vgg16-"): tiny_folder / f"{name}.toml" for name in preset_names()}
    return SimpleNamespace(**paths)


@pytest.fixture
def pooling_under_captions(presets):
    """The default preset as it was released: no regions, so a new caption needs the original."""
    return tgir.load_preset(presets.default, {"regions": "off", "siglip_gem.beta": 2})


@pytest.fixture(scope="session")
def master_archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    (folder / "images").mkdir()
    for name in pictures.PHOTOS:
        pictures.photo(name).reduce(2).save(folder / "images" / name)
    rows = [f"{name},{caption},{year}" for name, (caption, year) in pictures.PHOTOS.items()]
    (folder / "captions.csv").write_text("\n".join(["image,caption,year", *rows]))
    return folder


@pytest.fixture
def archive(master_archive, tmp_path):
    """Real photographs with a catalogue, which the test may change."""
    folder = shutil.copytree(master_archive, tmp_path / "archive")
    images, captions = folder / "images", folder / "captions.csv"
    return SimpleNamespace(
        images=images, captions=captions, read=lambda: tgir.read_collection(images, captions)
    )


@pytest.fixture
def settings(request):
    """Those of `empty` and `index`. A module or a parameter may replace them."""
    return getattr(request, "param", None)


@pytest.fixture
def empty(presets, tmp_path, settings):
    with tgir.Index.create(tmp_path / "test.tgir", presets.default, settings=settings) as index:
        yield index


@pytest.fixture(scope="session")
def master_index(tiny_folder, master_archive, tmp_path_factory):
    path, preset = tmp_path_factory.mktemp("index"), tiny_folder / "default.toml"
    collection = tgir.read_collection(master_archive / "images", master_archive / "captions.csv")
    with tgir.Index.create(path, preset, device="cpu", models=tiny_folder) as index:
        assert index.add(collection).added == len(pictures.PHOTOS)
    return path


@pytest.fixture
def index(master_index, master_archive, presets, archive, tmp_path, settings):
    """The `archive`, indexed on tiny models. It is a copy, which the test may change."""
    path = shutil.copytree(master_index, tmp_path / "test.tgir")
    with tgir.Index.open(path, settings=settings) as index:
        index.repoint(master_archive / "images", archive.images)
        # This notes the copied files' times, so that no later run finds them touched.
        assert index.add(archive.read()).unchanged == len(pictures.PHOTOS)
        yield index


@pytest.fixture(scope="module")
def remembered_networks():
    """For a module that runs the real networks: they work out only what no earlier run has."""
    with pytest.MonkeyPatch.context() as patch:
        remembered.remember_networks(patch)
        yield


@pytest.fixture
def runs(monkeypatch):
    """How many rows each kind of graph has been given. `clear()` it to count from now."""
    counts, run = Counter(), CpuRunner.enqueue

    def counting(self, job, **inputs):
        counts[self.graph.path.stem] += len(next(iter(inputs.values())))
        return run(self, job, **inputs)

    monkeypatch.setattr(CpuRunner, "enqueue", counting)
    return counts


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs a command line in this process."""
    # Or the length of a temporary path would decide where a usage error's words are wrapped.
    monkeypatch.setattr("typer.rich_utils.MAX_WIDTH", 1000)

    def run(*arguments, main=cli.main):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["tgir", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stopped.value.code, out=out, err=err)

    return run
