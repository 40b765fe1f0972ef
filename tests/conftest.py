import shutil
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

import tgir
from support import pictures, tiny
from tgir import cli
from tgir.presets import preset_names
from tgir.runtimes.cpu import CpuRunner

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_addoption(parser):
    parser.addoption(
        "--record-hits", action="store_true", help="Replace the recorded hits with today's."
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "reproduce: the papers' runs, which `make reproduce` has")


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


@pytest.fixture
def index(empty, archive):
    assert empty.add(archive.read()).added == len(pictures.PHOTOS)
    return empty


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

    def run(*arguments, main=cli.main):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["tgir", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stopped.value.code, out=out, err=err)

    return run
