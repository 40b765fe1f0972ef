import os
import shutil
import threading
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tgir
from support.pictures import PHOTOS, encoded, noise, photo
from tgir import Record, Report
from tgir.index.ingest import changes
from tgir.runtimes.cpu import CpuRunner as Runner

NETWORKS = 2


def test_a_second_run_describes_only_what_is_new_or_changed(index, archive, runs):
    runs.clear()
    os.utime(archive.images / "coins.png")
    assert index.add(archive.read()) == Report(unchanged=7)
    assert not runs

    photo("grass.png").save(archive.images / "brick.png")
    photo("gravel.png").save(archive.images / "new.png")
    text = archive.captions.read_text()
    archive.captions.write_text(text.replace("The cat", "A cat").replace("1999", "1998"))
    assert index.add(archive.read()) == Report(added=1, updated=3, unchanged=4)
    assert runs["image"] == 2 * NETWORKS  # The new caption is matched with stored regions.
    assert index.get("astronaut.png").metadata == {"year": "1998"}
    assert index.search(image=photo("grass.png"))[0].id == "brick.png"


def test_a_replacement_with_the_same_size_and_date_is_noticed(empty, tmp_path):
    path = tmp_path / "a.bmp"
    for seed, expected in ((0, Report(added=1)), (1, Report(updated=1))):
        path.write_bytes(encoded(photo("coffee.png").rotate(180 * seed), "BMP"))
        os.utime(path, (0, 0))
        assert empty.add([Record("a", path)]) == expected


def test_running_without_the_catalogue_keeps_its_captions(index, archive):
    assert index.add(tgir.read_collection(archive.images)) == Report(unchanged=7)
    assert index.get("chelsea.png").caption == "The cat"


def test_bad_files_are_reported_and_the_rest_goes_on(empty, archive):
    (archive.images / "empty.jpg").touch()
    (archive.images / "page.jpg").write_text("<html>")
    (archive.images / "dangling.jpg").symlink_to("nowhere")
    os.mkfifo(archive.images / "pipe.jpg")
    report = empty.add(tgir.read_collection(archive.images))
    reasons = {failure.id: failure.reason for failure in report.failed}
    assert report.added == len(empty) == 7
    assert "is empty" in reasons["empty.jpg"]
    assert "not a readable" in reasons["page.jpg"]
    assert "No such file" in reasons["dangling.jpg"]
    assert "not a file" in reasons["pipe.jpg"]


def test_a_file_that_goes_bad_keeps_its_record(index, archive):
    before = index.descriptor("coins.png")
    (archive.images / "coins.png").write_bytes(b"")
    assert [failure.id for failure in index.add(archive.read()).failed] == ["coins.png"]
    assert_array_equal(index.descriptor("coins.png"), before)


def test_a_vector_depends_on_neither_batch_nor_history(index, archive, presets, tmp_path):
    other = tgir.Index.create(tmp_path / "other.tgir", presets.default)
    for record in archive.read()[::-1]:
        other.add([record])
    for name in PHOTOS:
        assert_allclose(other.descriptor(name), index.descriptor(name), atol=2e-4)
    ranked = [[hit.id for hit in each.search(id="coins.png")] for each in (index, other)]
    assert ranked[0] == ranked[1]


def test_each_distinct_caption_is_encoded_once(empty, runs, monkeypatch):
    monkeypatch.setattr("tgir.localise.text.REMEMBERED_TEXTS", 2)
    captions = ["cat", "cup", "man", "wall", "grass", None] * 5
    empty.add([Record(str(n), noise(n), caption) for n, caption in enumerate(captions)])
    assert (runs["text"], runs["head"]) == (5, 30)


def test_the_text_encoder_loads_only_when_needed(empty, monkeypatch):
    loaded, load = [], Runner.__init__
    monkeypatch.setattr(
        Runner, "__init__", lambda s, g, *rest: loaded.append(g.path.stem) or load(s, g, *rest)
    )
    empty.add([Record("a", noise(0)), Record("b", noise(1), " ")])
    empty.search(image=noise(2))
    assert loaded == ["image"] * NETWORKS + ["cells", "clustering", "head"]
    empty.search(text="cat")
    assert loaded[NETWORKS + 3 :] == ["text"]


def test_indexing_and_search_go_through_the_native_kernels(empty, archive, monkeypatch):
    monkeypatch.setenv("TGIR_SIMD", "none")
    with pytest.raises(tgir.Error, match=r"find_prints: .* no SIMD path"):
        empty.add(archive.read())
    monkeypatch.delenv("TGIR_SIMD")
    empty.add(archive.read())
    monkeypatch.setenv("TGIR_SIMD", "none")
    with pytest.raises(tgir.Error, match=r"best_by_planes: .* no SIMD path"):
        empty.search(id="coins.png")


def test_later_pictures_decode_while_a_network_runs(empty, monkeypatch):
    running, decoded = threading.Event(), threading.Event()
    pictures = [encoded(photo("coins.png").rotate(n)) for n in range(8)]
    read, run = changes.read_picture, Runner.enqueue

    def read_last_during_a_run(source, **options):
        if source is pictures[-1]:
            assert running.wait(30)
            decoded.set()
        return read(source, **options)

    def run_until_decoded(self, job, **inputs):
        running.set()
        assert decoded.wait(30)
        return run(self, job, **inputs)

    monkeypatch.setattr(changes, "read_picture", read_last_during_a_run)
    monkeypatch.setattr(Runner, "enqueue", run_until_decoded)
    assert empty.add(Record(str(n), picture) for n, picture in enumerate(pictures)).added == 8


def test_a_caller_may_reuse_its_buffer(empty):
    def frames(buffer):
        for n in range(12):
            buffer[:] = noise(n)
            yield Record(str(n), buffer)

    empty.add(frames(noise(0)))
    assert [empty.search(image=noise(n), k=1)[0].id for n in range(12)] == empty.ids()


@pytest.mark.parametrize("fault", [KeyboardInterrupt, FileNotFoundError])
def test_an_interrupted_run_keeps_what_it_described(empty, fault):
    def interrupted():
        yield from (Record(str(n), noise(n)) for n in range(60))
        raise fault

    with pytest.raises(fault):
        empty.add(interrupted())
    kept = len(empty)
    assert kept >= 30
    report = empty.add(Record(str(n), noise(n)) for n in range(60))
    assert report == Report(added=60 - kept, unchanged=kept)


def test_progress_counts_up_to_the_total(index, archive):
    heard = []
    tgir.Index.open(index.path, progress=heard.append).add(archive.read())
    assert heard[0] == tgir.Progress("Indexing", 0, 7)
    assert heard[-1] == tgir.Progress("Indexing", 7, 7)


def test_an_id_given_twice_is_reported(empty):
    records = [
        Record("x", noise(0), "cup"),
        Record("a", noise(1), "cat"),
        Record("a", noise(2), "cup"),
    ]
    assert [failure.id for failure in empty.add(records).failed] == ["a"]
    assert empty.get("a").caption == "cat"


def test_a_second_folder_never_overwrites_the_first(index, archive, tmp_path):
    second = shutil.copytree(archive.images, tmp_path / "second")
    photo("grass.png").save(second / "a-new-one.png")
    with pytest.raises(tgir.InputError, match="--prefix"):
        index.add(tgir.read_collection(second))
    assert len(index) == 7
    assert index.add(tgir.read_collection(second, prefix="2/")).added == 8


def test_moved_originals_are_repointed_without_a_network(index, archive, tmp_path, runs):
    moved = shutil.move(archive.images.parent, tmp_path / "moved")
    with pytest.raises(tgir.ImageError, match="--moved-from"):
        index.picture("coins.png")
    with pytest.raises(tgir.InputError, match="No original"):
        index.repoint(tmp_path / "never", moved)
    runs.clear()
    index.repoint(archive.images.parent, moved)
    assert index.add(tgir.read_collection(moved / "images")) == Report(unchanged=7)
    assert not runs


def test_update_changes_only_what_is_given(index, archive, runs):
    before, vector = index.get("coins.png"), index.descriptor("coins.png")
    runs.clear()
    index.update("coins.png", metadata={"box": 3})
    assert not runs
    index.update("coins.png", caption="brick wall")
    assert index.get("coins.png") == replace(before, caption="brick wall", metadata={"box": 3})
    assert not np.array_equal(index.descriptor("coins.png"), vector)
    index.update("coins.png", image=archive.images / "brick.png", caption="")
    assert_allclose(index.descriptor("coins.png"), index.descriptor("brick.png"), atol=2e-4)


def test_a_failed_update_changes_nothing(pooling_under_captions, tmp_path):
    empty = tgir.Index.create(tmp_path / "index", pooling_under_captions)
    empty.add([Record("a", noise(0), "cat")])
    with pytest.raises(tgir.ImageError, match="added from memory"):
        empty.update("a", caption="cup")
    with pytest.raises(tgir.ImageError, match="not a readable"):
        empty.update("a", caption="cup", image=b"junk")
    assert empty.get("a").caption == "cat"


def test_remove_is_all_or_nothing(index):
    with pytest.raises(tgir.InputError, match="no record 'typo'"):
        index.remove(["coins.png", "typo"])
    assert "coins.png" in index
    assert index.remove(["coins.png", "typo"], missing_ok=True) == 1
    assert "coins.png" not in {hit.id for hit in index.search(text="coins")}
    assert index.remove(index.ids()) == 6
    assert index.search(image=noise(0)) == []
    assert not any((index.path / "segments").iterdir())


@pytest.mark.parametrize(
    "fields",
    [
        {"id": ""},
        {"id": 7},
        {"caption": 1.5},
        {"metadata": [1]},
        {"metadata": {"a": object()}},
        {"page": -1},
    ],
)
def test_bad_records_are_refused(fields):
    with pytest.raises(tgir.InputError):
        Record(**{"id": "a", "image": b"", **fields})
