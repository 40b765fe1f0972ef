"""Objects that an index already holds are not read again, so they may move to Glacier."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from PIL import Image

import tgir
from support import buckets, pictures
from tgir.sources.remote.stamps import HeaderSummary, version_in

IDS = ["album.tif", "album.tif#2", "album.tif#3", "harbour.jpg", "pier.jpg"]


def album(*names):
    first, *others = (pictures.photo(name).reduce(4) for name in names)
    return pictures.encoded(first, "TIFF", save_all=True, append_images=others)


def captioned(name, caption):
    (exif := Image.Exif())[0x010E] = caption
    return pictures.encoded(pictures.photo(name).reduce(4), "JPEG", exif=exif)


def sidecar(caption):
    return (
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description '
        f'xmlns:dc="http://purl.org/dc/elements/1.1/" dc:description="{caption}"/></rdf:RDF>'
    ).encode()


def counts(report):
    return report.added, report.updated, report.unchanged, len(report.failed), report.removed


@dataclass
class Vault:
    """A bucket that is always read with an empty cache, as on a machine that is new each night."""

    store: buckets.Store
    name: str
    cache: Path

    @property
    def url(self):
        return f"s3://{self.name}/scans"

    def put(self, name, content):
        self.store.put(self.name, f"scans/{name}", content)

    def archive(self, *names, storage_class="DEEP_ARCHIVE"):
        names = names or ("album.tif", "harbour.jpg", "pier.jpg", "pier.xmp")
        self.store.archived |= {f"scans/{name}": storage_class for name in names}

    def catalogue(self, **access):
        """Write a catalogue in which each file is open, unless its stem is given another value."""
        names = ("album.tif", "harbour.jpg", "pier.jpg")
        rows = [f"{name},A view,{access.get(Path(name).stem, 'open')}" for name in names]
        self.store.put(self.name, "list.csv", "\n".join(["image,caption,access", *rows]).encode())
        return f"s3://{self.name}/list.csv"

    def forget(self):
        shutil.rmtree(self.cache, ignore_errors=True)
        self.store.requests.clear()

    def read(self, captions=None, **options):
        self.forget()
        return tgir.read_collection(self.url, captions, **options)


@pytest.fixture
def vault(store, tmp_path):
    vault = Vault(store, store.bucket(), tmp_path / "cache")
    vault.put("album.tif", album("chelsea.png", "coffee.png", "rocket.jpg"))
    vault.put("harbour.jpg", captioned("coins.png", "A harbour"))
    vault.put("pier.jpg", captioned("camera.png", "Overruled"))
    vault.put("pier.xmp", sidecar("A pier"))
    return vault


@pytest.mark.parametrize(
    "frames", [(0,), (1,), (0, 1, 2), (0, 2, 4, 5, 9), tuple(range(0, 9999, 2))]
)
def test_a_stamp_holds_its_findings_in_few_characters(frames):
    stamp = HeaderSummary(frames, "7:a|b").added_to("12:etag")
    assert (version_in(stamp), HeaderSummary.in_stamp(stamp)) == (
        "12:etag",
        HeaderSummary(frames, "7:a|b"),
    )
    assert len(stamp) < 50


@pytest.mark.parametrize("has_catalogue", [True, False])
@pytest.mark.parametrize("storage_class", [None, "GLACIER"])
def test_an_unchanged_object_is_not_read(vault, store, empty, has_catalogue, storage_class):
    captions = vault.catalogue() if has_catalogue else None
    empty.add(vault.read(captions, prefix="s3/"))
    before = [empty.get(name) for name in empty.ids()]
    if storage_class:
        vault.archive(storage_class=storage_class)
    for run, options in (
        (empty.add, {"prune": True, "dry_run": True}),
        (empty.add, {"prune": True}),
        (empty.sync, {}),
    ):
        assert counts(run(vault.read(captions, prefix="s3/"), **options)) == (0, 0, 5, 0, 0)
        assert store.objects_read() == []
    assert [empty.get(name) for name in empty.ids()] == before


def test_the_command_reads_no_unchanged_object(vault, store, empty, command):
    empty.add(vault.read())
    vault.archive()
    vault.forget()
    result = command("index", vault.url, empty.path, "--prune", "--json")
    assert (result.status, json.loads(result.out)["unchanged"]) == (0, 5)
    assert store.objects_read() == []
    assert empty.get("pier.jpg").caption == "A pier"


# The archive tiers of Intelligent-Tiering do not show in a listing.
@pytest.mark.parametrize("storage_class", ["GLACIER", "INTELLIGENT_TIERING"])
@pytest.mark.parametrize("method", ["add", "sync"])
def test_a_changed_archived_object_fails_alone_and_is_still_closed(
    vault, store, empty, storage_class, method
):
    def run():
        found = vault.read(vault.catalogue(album="closed", pier="closed"))
        return empty.add(found, prune=True) if method == "add" else empty.sync(found)

    empty.add(vault.read(vault.catalogue()))
    vault.put("album.tif", album("coins.png", "brick.png", "camera.png"))
    vault.put("new.tif", album("coins.png"))
    vault.archive("album.tif", "new.tif", "harbour.jpg", "pier.jpg", storage_class=storage_class)
    report = run()
    assert [each.id for each in report.failed] == [*IDS[:3], "new.tif"]
    assert all("is archived" in each.reason and "Restore" in each.reason for each in report.failed)
    assert (empty.ids(), empty.count({"access": "closed"})) == (IDS, 4)
    store.archived.clear()
    assert counts(run()) == (1, 3, 2, 0, 0)


def test_a_changed_sidecar_is_read_or_reported(vault, store, empty):
    empty.add(vault.read())
    vault.put("pier.xmp", sidecar("A jetty"))
    for name in ("pier.xmp", "pier.jpg"):
        vault.archive(name)
        (failure,) = empty.add(vault.read(), prune=True).failed
        assert (failure.id, f"{name} is archived" in failure.reason) == ("pier.jpg", True)
        assert empty.get("pier.jpg").caption == "A pier"
        store.archived.clear()
    assert counts(empty.add(vault.read())) == (0, 1, 4, 0, 0)
    assert empty.get("pier.jpg").caption == "A jetty"
    assert set(store.objects_read()) == {"scans/pier.jpg", "scans/pier.xmp"}


@pytest.mark.parametrize("has_catalogue", [True, False])
def test_the_pages_that_an_interrupted_run_left_are_indexed(vault, empty, has_catalogue):
    captions = vault.catalogue() if has_catalogue else None
    empty.add(vault.read(captions)[:1])
    assert counts(empty.add(vault.read(captions))) == (4, 0, 1, 0, 0)
    assert empty.ids() == IDS


def test_redo_reads_an_object_s_own_caption_again(vault, empty):
    empty.add([tgir.Record(each.id, each.image, page=each.page) for each in vault.read()])
    assert not empty.get("harbour.jpg").caption
    empty.add(vault.read(), redo=["harbour*"])
    assert empty.get("harbour.jpg").caption == "A harbour"


def test_an_index_whose_stamps_hold_no_findings(vault, store, empty, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr(HeaderSummary, "added_to", lambda _, stamp: stamp)
        empty.add(vault.read())
    vault.archive("album.tif")
    vault.archive("harbour.jpg", storage_class="INTELLIGENT_TIERING")
    assert counts(empty.add(vault.read(), prune=True)) == (0, 0, 5, 0, 0)
    assert set(store.objects_read()) == {"scans/harbour.jpg", "scans/pier.jpg", "scans/pier.xmp"}
    assert counts(empty.add(vault.read(), prune=True)) == (0, 0, 5, 0, 0)
    assert set(store.objects_read()) == {"scans/harbour.jpg"}


def test_an_archived_object_that_is_left_out_does_not_fail(vault, empty):
    vault.put("uncatalogued.tif", album("coins.png"))
    vault.archive("uncatalogued.tif")
    assert counts(empty.add(vault.read(vault.catalogue(), only_catalogued=True))) == (5, 0, 0, 0, 0)
