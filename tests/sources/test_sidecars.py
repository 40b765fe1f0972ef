"""A turn that only a sidecar records counts wherever the picture is decoded."""

import numpy as np
import pytest
from PIL import Image

import tgir
from support import pictures
from tgir.pictures.images import read_part


def sidecar(orientation, more=""):
    return (
        '<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><r:Description '
        'xmlns:t="http://ns.adobe.com/tiff/1.0/" xmlns:p="http://ns.adobe.com/photoshop/1.0/" '
        f't:Orientation="{orientation}" {more}/></r:RDF>'
    )


def tagged(picture, orientation):
    (exif := Image.Exif())[274] = orientation
    return pictures.encoded(picture, "JPEG", exif=exif.tobytes(), quality=95)


def assert_shows(picture, wanted):
    assert picture.size == wanted.size
    assert abs(np.asarray(picture.image, float) - np.asarray(wanted)).mean() < 5


@pytest.fixture
def upright():
    return pictures.photo("chelsea.png").reduce(3)


@pytest.fixture
def folder(tmp_path, upright):
    """A folder with one scan, which lies on its side."""
    (folder := tmp_path / "scans").mkdir()
    upright.rotate(90, expand=True).save(folder / "a.png")
    return folder


@pytest.mark.parametrize("has_catalogue", [True, False])
@pytest.mark.parametrize("scheme", ["", "file://"])
def test_a_sidecar_that_comes_changes_and_goes(folder, upright, empty, scheme, has_catalogue):
    (catalogue := folder.parent / "c.csv").write_text("file,title\na.png,The cat\n")

    def run():
        found = tgir.read_collection(f"{scheme}{folder}", catalogue if has_catalogue else None)
        return empty.add(found).updated

    run()
    sideways = empty.descriptor("a.png")
    (folder / "a.png.xmp").write_text(sidecar(6))
    assert (run(), run(), empty.get("a.png").size) == (1, 0, upright.size)
    assert not np.allclose(empty.descriptor("a.png"), sideways, atol=1e-3)
    assert_shows(empty.picture("a.png"), upright)
    _, part = read_part(empty.get("a.png").original(), (90, 10, 150, 50))
    assert_shows(part, upright.crop((90, 10, 150, 50)))
    empty.update("a.png", caption="A cup")
    assert empty.get("a.png").size == upright.size

    (folder / "a.png.xmp").write_text(sidecar(8) + " ")
    assert run() == 1
    assert_shows(empty.picture("a.png"), upright.rotate(180))
    (folder / "a.png.xmp").unlink()
    assert (run(), empty.get("a.png").size) == (1, upright.size[::-1])


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_a_sidecar_that_repeats_the_files_orientation_changes_nothing(
    folder, upright, empty, runs, scheme
):
    (folder / "b.jpg").write_bytes(tagged(upright.rotate(90, expand=True), 6))
    empty.add(tgir.read_collection(f"{scheme}{folder}"))
    runs.clear()
    (folder / "a.xmp").write_text(sidecar(1))
    (folder / "b.xmp").write_text(sidecar(6))
    assert (empty.add(tgir.read_collection(f"{scheme}{folder}")).unchanged, runs) == (2, {})
    assert_shows(empty.picture("b.jpg"), upright)


@pytest.mark.parametrize("format", ["JPEG", "HEIF"])
@pytest.mark.parametrize(("stated", "degrees"), [(6, 0), (1, 90), (8, 180), (0, 0), ("left", 0)])
def test_it_takes_the_place_of_the_files_own(tmp_path, upright, format, stated, degrees):
    if format == "HEIF":
        pillow_heif = pytest.importorskip("pillow_heif")
        (exif := Image.Exif())[274] = 6
        stored = pillow_heif.from_pillow(upright.rotate(90, expand=True))
        stored.save(tmp_path / "a.jpg", exif=exif.tobytes(), quality=95)
    else:
        (tmp_path / "a.jpg").write_bytes(tagged(upright.rotate(90, expand=True), 6))
    (tmp_path / "a.XMP").write_text(sidecar(stated))
    assert_shows(tgir.read_picture(tmp_path / "a.jpg"), upright.rotate(degrees, expand=True))


def test_a_raw_files_sidecar_does_not_turn_the_jpeg_beside_it(tmp_path, upright):
    upright.save(tmp_path / "a.jpg")
    (tmp_path / "a.xmp").write_text(sidecar(6, 'p:SidecarForExtension="NEF"'))
    assert tgir.read_picture(tmp_path / "a.jpg").size == upright.size
