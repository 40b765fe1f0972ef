"""Tiers and approximate search, with their thresholds lowered to a few thousand rows."""

import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tgir
from support import pictures
from support.galleries import dense_links
from support.reference import dense_walk, knn_affinity
from tgir.describe.columns import THUMBNAIL
from tgir.progress import silent
from tgir.search.gallery.graph import walk
from tgir_bench.synthetic import YEARS, Synthesiser, id_of

SIZE = 3000
QUERIES = [{"id": id_of(n)} for n in range(0, SIZE, 150)]


@pytest.fixture(params=[10**9, 600], ids=["exact", "approximate"])
def settings(request):
    return tgir.Settings(approximate_from=request.param, candidates=60, local_diffusion_from=1000)


exact = pytest.mark.parametrize("settings", [tgir.Settings()], ids=["exact"])


def gallery_of(index):
    return index._parts.searcher.galleries.latest()


class FewCopies(Synthesiser):
    """Leaves a real thumbnail to one picture in twenty, and gives the others noise.

    There are only seven real ones, so each search would otherwise align dozens of copies.
    """

    def _columns(self, numbers):
        columns = super()._columns(numbers)
        rng, thumbnails = np.random.default_rng(numbers[0]), columns[THUMBNAIL]
        noise = rng.integers(256, size=thumbnails.shape, dtype=np.uint8)
        np.copyto(thumbnails, noise, where=(numbers % 20 > 0)[:, None, None])
        return columns


@pytest.fixture(scope="module")
def synthesiser(master_index):
    return FewCopies(master_index, 3 * SIZE)


@pytest.fixture
def grow(synthesiser, tmp_path):
    """Add made-up pictures with these numbers to the test's `index`, or to its `large` one."""
    return lambda numbers: synthesiser.add_to(tmp_path / "test.tgir", numbers, silent)


@pytest.fixture(scope="module")
def master_large(master_index, synthesiser, tmp_path_factory):
    @cache
    def fitted_with(settings):
        path = shutil.copytree(master_index, tmp_path_factory.mktemp("large") / "index")
        synthesiser.add_to(path, range(SIZE), silent)
        with tgir.Index.open(path, settings=settings) as index:
            index.refit()
        return path

    return fitted_with


@pytest.fixture
def large(master_large, presets, settings, tmp_path):
    path = shutil.copytree(master_large(settings), tmp_path / "test.tgir")
    with tgir.Index.open(path, settings=settings) as index:
        is_exact = gallery_of(index).slots.tiers[0].table("descriptors").is_exact
        assert is_exact == (settings.approximate_from > SIZE)
        yield index


def ids(hits):
    return [hit.id for hit in hits]


def tiers(index):
    return sorted(path.name for path in (index.path / "derived/tiers").iterdir() if path.is_dir())


def reopened(index):
    """With the number of rows that each task has gone through."""
    work = Counter()

    def count(progress):
        if progress.done == progress.total:
            work[progress.task] += progress.total

    return tgir.Index.open(index.path, settings=index.settings, progress=count), work


def overlap(ours, theirs):
    return np.mean([np.isin(ids(a), ids(b)).mean() for a, b in zip(ours, theirs, strict=True)])


def test_hits_agree_with_those_of_an_exact_search(large, archive):
    picture = archive.images / "coffee.png"
    queries = [*QUERIES, {"text": "crane"}, {"image": picture, "box": (40, 20, 200, 160)}]
    queries += [{"image": picture, "text": "cup"}]
    found = {rerank: large.search_many(queries, rerank=rerank) for rerank in (False, True)}
    with tgir.Index.open(large.path) as plain:
        plain.refit(afresh=True)
        assert overlap(found[False], plain.search_many(queries, rerank=False)) >= 0.99
        assert overlap(found[True], plain.search_many(queries)) >= 0.93


@pytest.mark.parametrize("years", [1, 2, 20, 99])
@pytest.mark.parametrize("query", [{"id": id_of(5)}, {"text": "a crane"}])
def test_a_filter_gives_the_best_of_what_it_passes(large, query, years):
    wanted = list(range(1850, 1850 + years))
    everything = large.search(**query, k=len(large), rerank=False)
    expected = [hit for hit in everything if hit.metadata["year"] in wanted][:10]
    assert ids(large.search(**query, where={"year": wanted}, rerank=False)) == ids(expected)
    passing = large.search(**query, where={"year": wanted}, k=SIZE // YEARS)
    assert len(passing) == SIZE // YEARS
    assert all(hit.metadata["year"] in wanted for hit in passing)


def test_a_change_is_searchable_at_once_and_derives_only_its_own_rows(large, grow):
    grow(range(SIZE, SIZE + 100))
    large.add([tgir.Record("new", pictures.photo("coffee.png"))])
    large.update(id_of(7), image=pictures.photo("rocket.jpg"))
    gone = ids(large.search(id=id_of(0), k=30))
    large.remove([name for name in gone if name.startswith("made-up") and name != id_of(7)])

    assert ids(large.search(id="new", k=1)) == ["coffee.png"]
    assert ids(large.search(id="rocket.jpg", k=1)) == [id_of(7)]
    assert len(large.search(id=id_of(0), k=30)) == 30
    assert sorted(ids(large.search(text="near", k=2 * SIZE))) == sorted(large.ids())

    other, work = reopened(large)
    assert other.search(id=id_of(0)) == large.search(id=id_of(0))
    assert not work
    grow(range(SIZE + 100, SIZE + 150))
    other.search(id=id_of(SIZE + 120))
    assert set(work.values()) == {50}


def test_compaction_derives_nothing_again_and_tiers_stay_few(large, grow):
    watched, work = reopened(large)
    for start in range(SIZE, SIZE + 200, 10):
        grow(range(start, start + 10))
        assert len(watched.search(id=id_of(start))) == 10
    assert len(list((large.path / "segments").iterdir())) < 10
    assert set(work.values()) == {200}
    assert len(tiers(large)) <= 5


@exact
def test_links_to_new_rows_and_none_to_removed_ones(index, grow):
    grow(range(SIZE))
    index.refit()
    grow(range(SIZE, SIZE + 40))
    index.search(id=id_of(0))
    index.remove(ids(index.search(id=id_of(SIZE + 3), k=2, rerank=False)))
    gallery, count = gallery_of(index), len(index)
    live, rows = dense_links(gallery), gallery.vectors("descriptors").rows(np.arange(count))
    assert (live == live.T).all()
    assert (live[-40:][knn_affinity(rows, 20, 3, mutual=True)[-40:] > 0] > 0).mean() > 0.95

    seeds, restart = np.array([count - 37, 4]), np.zeros(count, np.float32)
    restart[seeds] = 0.6, 0.4
    expected = dense_walk(live, restart, inwards=True)
    reached, scores = walk(gallery, seeds, restart[seeds], 0.9, 20, True)
    assert_allclose(np.bincount(reached, scores, len(gallery)), expected, atol=1e-6)


@exact
@pytest.mark.parametrize("size", [400, 1000])
def test_a_change_derives_only_itself_at_any_size(index, grow, size):
    grow(range(size))
    index.refit()
    watched, work = reopened(index)
    index.add([tgir.Record("new", pictures.photo("coffee.png"))])
    assert ids(watched.search(id="new", k=1)) == ["coffee.png"]
    assert set(work.values()) == {1}


@exact
def test_a_search_does_not_wait_for_a_fit(large, grow):
    found, server = [], tgir.Index.open(large.path)

    def search_meanwhile(progress):
        if not found:
            grow(range(SIZE, SIZE + 5))
            searching = pool.submit(server.search, id=id_of(SIZE))
            assert wait([searching], 120).done  # the limit only turns a hang into a failure
            found.append(searching.result())

    with ThreadPoolExecutor(1) as pool:
        tgir.Index.open(large.path, progress=search_meanwhile).refit(afresh=True)
    assert (len(found[0]), len(tiers(large))) == (10, 1)
    assert overlap(found, [server.search(id=id_of(SIZE))]) > 0.8


@exact
def test_adding_refits_an_index_that_has_doubled(index, grow):
    grow(range(400))
    for start in (400, 700):
        index.search(id=id_of(0))
        grow(range(start, start + 300))
    index.search(id=id_of(0))
    assert len(gallery_of(index).slots.tiers[0]) == 407
    index.add([tgir.Record("new", pictures.noise(0))])
    assert len(gallery_of(index).slots.tiers[0]) == 1008


def test_much_change_refits_all_and_frees_the_space(large):
    first, size = tiers(large), large.info().bytes_on_disk
    large.remove([id_of(n) for n in range(500)])
    large.refit()
    assert tiers(large) == first
    large.remove([id_of(n) for n in range(500, 1700)])
    large.refit()
    assert tiers(large) != first
    assert large.info().bytes_on_disk < 0.55 * size
    second = tiers(large)
    large.refit(afresh=True)
    assert tiers(large) != second
    large.remove(large.ids())
    large.refit()
    assert not (large.path / "derived/tiers").exists()


@pytest.mark.parametrize("lost", ["list.json", "*/descriptors.npy", "*/weights.npy"])
def test_damaged_tiers_are_made_again(large, lost):
    before = large.search_many(QUERIES[::4])
    large.close()
    for path in (large.path / "derived/tiers").glob(lost):
        path.write_bytes(path.read_bytes()[:-9])
    assert overlap(reopened(large)[0].search_many(QUERIES[::4]), before) == 1
    assert len(tiers(large)) == 1


def test_an_index_that_cannot_keep_its_tiers_is_still_searched(large, grow):
    before = large.search_many(QUERIES[::4])
    shutil.rmtree(large.path / "derived")
    (large.path / "derived").write_text("not a folder")
    other, work = reopened(large)
    assert overlap(other.search_many(QUERIES[::4]), before) == 1
    work.clear()
    grow(range(SIZE, SIZE + 20))
    assert len(other.search(id=id_of(SIZE))) == 10
    assert set(work.values()) == {20}


@exact
def test_an_unchecked_segment_is_checked_before_anything_is_derived(index, grow):
    grow(range(SIZE))
    largest = max((index.path / "segments").iterdir(), key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:-1] + b"?")
    with pytest.raises(tgir.StoreError, match="checksum"):
        tgir.Index.open(index.path, settings=tgir.Settings(checked_bytes=0)).search(id=id_of(0))


def test_threads_search_while_others_write_and_refit(large, grow):
    def write():
        for start in range(SIZE, SIZE + 60, 20):
            grow(range(start, start + 20))
            large.remove(id_of(start - SIZE + 1))
            large.refit(afresh=start == SIZE)

    with ThreadPoolExecutor(5) as pool:
        writing = pool.submit(write)
        found = list(pool.map(lambda query: large.search(**query, k=20), QUERIES * 8))
        writing.result()
    assert all(len(set(ids(hits))) >= 19 for hits in found)
    assert overlap([hits[:5] for hits in found], large.search_many(QUERIES, k=20) * 8) > 0.95


@pytest.mark.parametrize("settings", [tgir.Settings(small_gallery=0)])
def test_duplicates_are_found_across_tiers(index):
    index.refit()
    index.remove("camera.png")
    index.add([tgir.Record("reprint", pictures.photo("coffee.png"))])
    groups = [{member.id for member in group} for group in index.duplicates()]
    assert {"reprint", "coffee.png"} in groups
    assert len(tiers(index)) == 2
