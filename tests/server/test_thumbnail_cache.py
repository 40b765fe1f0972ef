"""The cache holds the pixels of the records that are still shown, and of no others."""

import subprocess
import sys

import pytest

import tgir
from support.pictures import encoded, photo
from tgir.index.thumbnail_cache import drop_stale_thumbnails

PAGES = ["first", "second"]


@pytest.fixture
def album(empty, tmp_path):
    """Two open records, which are the pages of one file."""
    first, second = (photo(name).resize((600, 600)) for name in ("coins.png", "brick.png"))
    (file := tmp_path / "album.tif").write_bytes(
        encoded(first, "TIFF", save_all=True, append_images=[second])
    )
    empty.add(
        tgir.Record(name, file, metadata={"access": "open"}, page=page)
        for page, name in enumerate(PAGES)
    )
    return empty


def cached(tmp_path):
    return set(tmp_path.rglob("*.thumbnail"))


def fill_cache(api, tmp_path):
    """Asks for both thumbnails and a tile of each page, and returns each page's new files."""
    files = {}
    for name, in_base64 in zip(PAGES, ("Zmlyc3Q", "c2Vjb25k"), strict=True):
        before = cached(tmp_path)
        for size in ("small", "large"):
            assert api("thumbnail", id=name, size=size).status == 200
        assert api(f"/iiif/image/{in_base64}/0,0,512,512/512,/0/default.jpg").status == 200
        files[name] = cached(tmp_path) - before
        assert len(files[name]) == 3
    return files


@pytest.mark.parametrize(
    ("change", "gone", "kept"),
    [("erase", *PAGES), ("erase", *PAGES[::-1]), ("close", *PAGES), ("replace", *PAGES[::-1])],
)
def test_one_page_of_a_file_goes_alone(serve, album, tmp_path, eventually, change, gone, kept):
    files = fill_cache(serve(album.restricted({"access": "open"})), tmp_path)
    if change == "erase":
        album.remove(gone, erase=True)
    elif change == "close":
        album.update(gone, metadata={"access": "closed"})
    else:
        album.update(gone, image=photo("camera.png"))
    eventually(lambda: not cached(tmp_path) & files[gone])
    assert cached(tmp_path) == files[kept]


def test_a_server_that_starts_drops_what_went_meanwhile(serve, album, tmp_path, eventually):
    files = fill_cache(api := serve(album), tmp_path)
    api.stop()
    album.remove("second")
    serve(album)
    eventually(lambda: not cached(tmp_path) & files["second"])
    assert cached(tmp_path) == files["first"]


def test_a_record_that_goes_while_it_is_decoded_leaves_no_file(serve, album, tmp_path, monkeypatch):
    picture = tgir.Index.picture

    def removing(index, name, **options):
        decoded = picture(index, name, **options)
        album.remove(name)
        return decoded

    monkeypatch.setattr(tgir.Index, "picture", removing)
    monkeypatch.setattr("tgir.server.thumbnails.Thumbnails.keep_current", lambda *_: None)
    serve(album)("thumbnail", id="second")
    assert ("second" in album, cached(tmp_path)) == (False, set())


def test_erasing_drops_files_with_no_server_and_none_of_its_packages(
    serve, album, tmp_path, monkeypatch
):
    kept = set()
    for served in (album, album.restricted({"access": "open"})):
        kept |= fill_cache(api := serve(served), tmp_path)["first"]
        api.stop()
    (tmp_path / "home/tgir").mkdir(parents=True)
    (tmp_path / "home/tgir/thumbnails").symlink_to(tmp_path / "thumbnails")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    program = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["fastapi", "starlette", "uvicorn", "platformdirs"]))
        import tgir
        tgir.Index.open(sys.argv[1]).remove("second", erase=True)
    """
    subprocess.check_call([sys.executable, "-c", program, album.path])
    assert cached(tmp_path) == kept


def test_a_file_that_cannot_be_deleted_is_an_error(serve, album, tmp_path):
    stuck = min(fill_cache(api := serve(album), tmp_path)["second"])
    api.stop()
    stuck.unlink()
    stuck.mkdir()
    album.remove("second")
    with pytest.raises(tgir.StoreError, match="Delete that folder"):
        drop_stale_thumbnails(album, tmp_path / "thumbnails")
