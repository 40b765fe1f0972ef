"""The examples in the docstrings run, on real photographs and the real `default` preset.

Each starts in a folder that holds scans/, catalogue.csv, query.tif and the index photos.tgir,
which is open as `index`.
"""

import doctest
import importlib
import shutil
from pathlib import Path

import pytest

import tgir

SOURCE = Path(__file__).resolve().parents[1] / "python"


def examples():
    for path in sorted(SOURCE.rglob("*.py")):
        if ">>> " in path.read_text("utf-8"):
            name = ".".join(path.relative_to(SOURCE).with_suffix("").parts)
            found = doctest.DocTestFinder().find(
                importlib.import_module(name.removesuffix(".__init__"))
            )
            yield from (pytest.param(test, id=test.name) for test in found if test.examples)


@pytest.fixture(scope="module")
def prepared(master_archive, tmp_path_factory):
    collection = tgir.read_collection(master_archive / "images", master_archive / "captions.csv")
    with tgir.Index.create(path := tmp_path_factory.mktemp("doctests"), device="cpu") as index:
        index.add(collection)
    return path


@pytest.mark.parametrize("example", list(examples()))
def test_the_example_runs(example, prepared, master_archive, archive, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    archive.images.rename("scans")
    archive.captions.rename("catalogue.csv")
    shutil.copy("scans/camera.png", "query.tif")
    with tgir.Index.open(shutil.copytree(prepared, "photos.tgir")) as index:
        index.repoint(master_archive / "images", "scans")
        example.globs |= {"tgir": tgir, "index": index}
        assert doctest.DocTestRunner().run(example).failed == 0
