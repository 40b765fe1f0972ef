"""A decoder whose native library does not load says why, and fails only its own pictures."""

import json
import sqlite3
import subprocess
import sys

import numpy as np
import pytest

import tgir
from support.forms import LOSSLESS, LOSSY
from support.pictures import photo

# Makes one compiled module fail as it does when the dynamic linker misses a library.
WITH_A_BROKEN_MODULE = """
import json, pathlib, sys
module, message, folder = sys.argv[1:]

class Breaker:
    def find_spec(self, name, path, target=None):
        if name == module:
            raise ImportError(message)

sys.meta_path.insert(0, Breaker())
import tgir
failed = {}
for path in pathlib.Path(folder).iterdir():
    try:
        tgir.read_picture(path)
    except tgir.ImageError as error:
        failed[path.name] = str(error)
print(json.dumps([failed, tgir.diagnose("cpu").problems]))
"""
NOT_FOUND = "{}: cannot open shared object file: No such file or directory"
FORMS = ("png", "tiff", "tiff lzw", "jp2", "jpeg xl", "webp", "avif", "pdf", "dng", "tiff linear")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    import pillow_heif

    folder, image = tmp_path_factory.mktemp("formats"), photo("coffee.png").resize((128, 96))
    for name in FORMS:
        (folder / name).write_bytes((LOSSLESS | LOSSY)[name](np.asarray(image)))
    pillow_heif.from_pillow(image).save(folder / "heic")
    return folder


@pytest.mark.parametrize(
    ("module", "missing", "remedy", "unreadable"),
    [
        ("rasterio._base", "libexpat.so.1", "apt install libexpat1", {"jp2"}),
        ("_pillow_heif", "libheif-65decb9a.so.1", "--force-reinstall pillow-heif", {"heic"}),
        ("rawpy._rawpy", "libz.so.1", "the system's package that holds libz.so.1", {"dng"}),
        ("pypdfium2_raw", "/lib/libpdfium.so", "--force-reinstall pypdfium2", {"pdf"}),
        ("PIL._avif", "libavif-0a1b2c3d.so.16", "--force-reinstall pillow", {"avif"}),
        ("imagecodecs._jpegxl", "libstdc++.so.6", "that holds libstdc++.so.6", {"jpeg xl"}),
        ("imagecodecs._tiff", "libz.so.1", "that holds libz.so.1", {"tiff lzw"}),
        ("imagecodecs._cms", "libm.so.6", "that holds libm.so.6", {"tiff linear"}),
        ("cv2", "libGL.so.1", "that holds libGL.so.1", set()),
    ],
)
def test_a_broken_library_is_named_by_its_pictures_and_by_doctor(
    module, missing, remedy, unreadable, folder
):
    cause = NOT_FOUND.format(missing)
    command = [sys.executable, "-c", WITH_A_BROKEN_MODULE, module, cause, folder]
    failed, problems = json.loads(subprocess.check_output(command))
    assert (set(failed), len(problems)) == (unreadable, 1)
    for message in (*failed.values(), *problems):
        assert cause in message
        assert remedy in message


def test_an_extra_that_was_left_out_is_no_problem(monkeypatch):
    for module in ("pillow_heif", "pypdfium2", "rawpy", "rapidocr", "cv2"):
        monkeypatch.setitem(sys.modules, module, None)
    assert tgir.diagnose("cpu").problems == []


@pytest.mark.parametrize(("version", "status"), [((3, 25, 3), 1), ((3, 26, 0), 0)])
def test_doctor_prints_sqlites_version_and_reports_an_old_one(
    command, monkeypatch, version, status
):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", version)
    monkeypatch.setattr(sqlite3, "sqlite_version", spelled := ".".join(map(str, version)))
    result = command("doctor", "--device", "cpu")
    assert (result.status, spelled in result.out) == (status, True)
    assert ("needs SQLite 3.26" in result.err) == bool(status)
