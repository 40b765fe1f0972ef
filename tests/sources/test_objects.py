"""Object stores, on a real S3 server."""

import io
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import openpyxl
import pytest
import s3fs
from numpy.testing import assert_array_equal
from PIL import Image

import tgir
from support import buckets, pictures
from support.cluster import running_nodes
from tgir.sources.remote import objects


@pytest.fixture
def bucket(store, archive):
    """The archive, uploaded."""
    name = store.bucket()
    for file in archive.images.iterdir():
        store.put(name, f"scans/{file.name}", file.read_bytes())
    store.put(name, "catalogue.csv", archive.captions.read_bytes())
    scans, captions = f"s3://{name}/scans/", f"s3://{name}/catalogue.csv"
    return SimpleNamespace(
        name=name,
        scans=scans,
        captions=captions,
        read=lambda: tgir.read_collection(scans, captions=captions),
        put=lambda key, content: store.put(name, key, content),
        delete=lambda key: store.client.delete_object(Bucket=name, Key=key),
    )


def counts(report):
    return report.added, report.updated, report.unchanged, len(report.failed), report.removed


def album(*names):
    first, *others = map(pictures.photo, names)
    return pictures.encoded(first, "TIFF", save_all=True, append_images=others)


def test_a_bucket_gives_the_same_index_as_its_folder(store, bucket, index, presets, tmp_path):
    store.delay = 0.05
    with tgir.Index.create(tmp_path / "s3", presets.default) as remote:
        assert remote.add(bucket.read()).added == 7
        assert store.objects_read() == [f"scans/{name}" for name in pictures.PHOTOS]
        assert store.busiest > 2
        assert remote.ids() == index.ids()
        for name in index.ids():
            ours, theirs = remote.get(name), index.get(name)
            assert (ours.caption, ours.metadata) == (theirs.caption, theirs.metadata)
            assert (ours.source.fingerprint, ours.size) == (theirs.source.fingerprint, theirs.size)
            assert_array_equal(remote.descriptor(name), index.descriptor(name))
        query = {"id": "coffee.png", "box": (20, 20, 200, 150)}
        assert remote.search(**query) == index.search(**query)
        store.requests.clear()
        assert (remote.missing_roots(), store.requests) == ([], [])


def test_only_changed_objects_are_read_again(store, bucket, empty, runs):
    empty.add(bucket.read())
    store.requests.clear()
    runs.clear()
    assert counts(empty.add(bucket.read())) == (0, 0, 7, 0, 0)
    assert (store.objects_read(), runs) == ([], {})

    bucket.put("scans/brick.png", pictures.encoded(pictures.photo("coins.png")))
    bucket.put("scans/broken.jpg", b"no picture")
    bucket.delete("scans/camera.png")
    assert counts(empty.add(bucket.read(), prune=True, dry_run=True)) == (1, 1, 5, 0, 1)
    store.requests.clear()
    report = empty.add(bucket.read(), prune=True)
    assert counts(report) == (0, 1, 5, 1, 1)
    assert f"{bucket.scans}broken.jpg" in report.failed[0].reason
    assert store.objects_read() == ["scans/brick.png", "scans/broken.jpg"]


def test_pages_and_own_captions_are_read_once(store, bucket, empty, monkeypatch):
    monkeypatch.setattr("tgir.sources.remote.objects.MOST_BYTES_IN_MEMORY", 1 << 20)
    (exif := Image.Exif())[0x010E] = "A harbour"
    bucket.put(
        "own/a b+ü//#1.jpg", pictures.encoded(pictures.photo("coins.png"), "JPEG", exif=exif)
    )
    bucket.put("own/album.tif", album("chelsea.png", "coffee.png", "rocket.jpg"))
    for key in ("own/.hidden/a.jpg", "own/@eaDir/a.jpg", "own/notes.txt", "own2/a.jpg"):
        bucket.put(key, b"x")
    url = f"s3://{bucket.name}/own"
    found = tgir.read_collection(url)
    assert [record.id for record in found][:3] == ["album.tif", "album.tif#2", "album.tif#3"]
    assert (len(found), found[3].caption, found.other_files) == (4, "A harbour", {".txt": 1})
    store.requests.clear()
    assert empty.add(found).added == 4
    assert store.objects_read().count("own/album.tif") == 1
    assert empty.picture("album.tif#2").size == (600, 400)

    store.requests.clear()
    assert empty.add(tgir.read_collection(url)).unchanged == 4
    assert not store.objects_read()

    bucket.put("own/album.tif", album("chelsea.png", "coffee.png"))
    store.refused = "album"
    assert counts(empty.add(tgir.read_collection(url), prune=True)) == (0, 0, 1, 1, 0)
    store.refused = None
    assert empty.add(tgir.read_collection(url), prune=True).removed_ids == ["album.tif#3"]


def test_a_folder_for_each_item_is_listed_without_building_a_tree(store, monkeypatch):
    monkeypatch.delattr(s3fs.S3FileSystem, "_find")  # Its time is quadratic in the folders.
    monkeypatch.delattr(s3fs.S3FileSystem, "find")
    name = store.bucket()
    for key in ("all/b/1.jpg", "all/a b/ü%20.jpg", "all/c/", "all/z.jpg", "all2/x.jpg"):
        store.put(name, key, b"")
    store.put(name, "list.csv", b"image,caption\n1.jpg,One")
    inside = ["z.jpg", "a b/ü%20.jpg", "b/1.jpg"]
    for folder, ids in (("all", inside), ("", [*(f"all/{id}" for id in inside), "all2/x.jpg"])):
        found = tgir.read_collection(f"s3://{name}/{folder}", f"s3://{name}/list.csv")
        assert [record.id for record in found] == ids


def test_a_large_object_is_streamed_rather_than_held_in_parts(store, bucket, monkeypatch):
    monkeypatch.setattr("tgir.sources.remote.objects.MOST_BYTES_IN_MEMORY", 1 << 10)
    monkeypatch.setattr(s3fs.S3FileSystem, "default_block_size", 1 << 10)
    objects._connected.cache_clear()
    picture = tgir.read_picture(bucket.read()[0].image)
    assert (picture.size, store.objects_read()) == ((256, 256), ["scans/astronaut.png"])


@pytest.mark.full
def test_listings_are_paged(store, bucket):
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda n: bucket.put(f"scans/more/{n}.jpg", b"x"), range(1100)))
    assert len(bucket.read()) == 1107
    assert any("continuation-token" in path for path in store.requests)


def test_a_workbook_whose_rows_are_addresses(bucket):
    bucket.put("closed/coins.png", b"x")
    sheet = (book := openpyxl.Workbook()).active
    rows = [(f"{bucket.scans}camera.png", "Ours"), (f"s3://{bucket.name}/closed/coins.png", "Not")]
    for row in [("image", "caption"), *rows]:
        sheet.append(row)
    book.save(file := io.BytesIO())
    bucket.put("list.xlsx", file.getvalue())
    found = tgir.read_collection(bucket.scans, f"s3://{bucket.name}/list.xlsx")
    assert {record.id: record.caption for record in found if record.caption} == {
        "camera.png": "Ours"
    }


def test_a_folder_moves_into_a_bucket(bucket, archive, index, command, runs):
    arguments = "index", bucket.scans, index.path, "--captions", bucket.captions
    assert "--moved-from" in command(*arguments).err
    runs.clear()
    assert "7 unchanged" in command(*arguments, "--moved-from", archive.images).out
    shutil.rmtree(archive.images)
    assert (runs, index.picture("coins.png").size) == ({}, (192, 152))
    for segment in (index.path / "segments").iterdir():
        segment.unlink()
    assert command("verify", index.path, "--repair").status == 0


def test_a_record_may_name_an_object(store, bucket, empty):
    record = tgir.Record("cat", f"{bucket.scans}chelsea.png", "The cat")
    lost = tgir.Record("lost", f"{bucket.scans}lost.png")
    assert counts(empty.add([record, lost])) == (1, 0, 0, 1, 0)
    assert empty.add([record]).unchanged == 1
    bucket.put("scans/chelsea.png", pictures.encoded(pictures.photo("coins.png")))
    assert empty.add([record]).updated == 1


def test_keys_are_neither_stored_nor_shown(bucket, empty, command, monkeypatch):
    def run(url):
        return command("index", url, empty.path, "--prune", "--json")

    results = [run(bucket.scans)]
    assert json.loads(results[0].out)["added"] == 7
    results.append(run(bucket.scans.replace("//", f"//{buckets.KEY}:a/{buckets.SECRET}@")))
    results.append(run("s3://no-such-bucket/scans"))
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", f"{buckets.SECRET}-wrong")
    results.append(run(bucket.scans))
    assert ([result.status for result in results], len(empty)) == ([0, 1, 1, 1], 7)
    assert "AWS_SECRET_ACCESS_KEY" in results[-1].err
    kept = b"".join(file.read_bytes() for file in empty.path.rglob("*") if file.is_file())
    assert not any(word in f"{results}{kept}" for word in (buckets.KEY, buckets.SECRET))


def test_what_else_fsspec_knows(archive, empty, tmp_path):
    packed = shutil.make_archive(tmp_path / "box", "zip", archive.images.parent)
    found = tgir.read_collection(f"zip://images::{packed}", f"file://{archive.captions}")
    assert counts(empty.add(found)) == (7, 0, 0, 0, 0)
    assert empty.picture("coins.png").size == (192, 152)
    assert len(tgir.read_collection(f"file://{archive.images}")) == 7
    with pytest.raises(tgir.InputError, match="nonesuch"):
        tgir.read_collection("nonesuch://a/b")


@pytest.mark.full
def test_a_cluster_needs_no_shared_disk(archive, bucket, index, presets, tmp_path):
    shutil.rmtree(archive.images)
    with running_nodes() as address, tgir.Index.create(tmp_path / "ray", presets.default) as remote:
        assert remote.add(bucket.read(), ray=address).added == 7
        for name in index.ids():
            assert_array_equal(remote.descriptor(name), index.descriptor(name))
