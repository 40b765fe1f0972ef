"""Tiers and approximate search, with their thresholds lowered to a few thousand rows."""

import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

import tgir
from support import pictures
from tgir.progress import silent
from tgir.search import table
from tgir.search.graph import NeighbourGraph
from tgir.search.vectors import Vectors
from tgir_bench.synthetic import YEARS, Synthesiser, id_of

SIZE = 3000
QUERIES = [{"id": id_of(n)} for n in range(0, SIZE, 150)]


@pytest.fixture(autouse=True)
def thresholds(monkeypatch):
    monkeypatch.setattr("tgir.search.tiered_gallery.TIERED_FROM", 1000)
    monkeypatch.setattr(table, "FEWEST_FILTERED", 100)
    monkeypatch.setattr(table, "CANDIDATES", 50)
    monkeypatch.setattr(table, "CANDIDATES_PER_HIT", 2)


@pytest.fixture
def grow(index):
    synthesiser = Synthesiser(index.path, 3 * SIZE)
    return lambda numbers: synthesiser.add_to(index.path, numbers, silent)


@pytest.fixture(params=["exact", "approximate"])
def large(request, index, grow, monkeypatch):
    if request.param == "approximate":
        monkeypatch.setattr(table, "APPROXIMATE_FROM", 600)
    grow(range(SIZE))
    index.refit()
    assert index._state.gallery().descriptors().is_exact == (request.param == "exact")
    return index


def ids(hits):
    return [hit.id for hit in hits]


def tiers(index):
    return sorted(path.name for path in (index.path / "derived/tiers").iterdir() if path.is_dir())


def reopened(index):
    """With the number of rows that each task has gone through."""
    work = Counter()
    return tgir.Index.open(index.path, progress=lambda p: work.update({p.task: p.total})), work


def overlap(ours, theirs):
    return np.mean([np.isin(ids(a), ids(b)).mean() for a, b in zip(ours, theirs, strict=True)])


def test_hits_agree_with_those_of_a_search_without_tiers(large, archive, monkeypatch):
    picture = archive.images / "coffee.png"
    queries = [*QUERIES, {"text": "crane"}, {"image": picture, "box": (40, 20, 200, 160)}]
    queries += [{"image": picture, "text": "cup"}]
    found = {rerank: large.search_many(queries, rerank=rerank) for rerank in (False, True)}
    monkeypatch.setattr("tgir.search.tiered_gallery.TIERED_FROM", 10 * SIZE)
    with tgir.Index.open(large.path) as plain:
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


def test_links_to_new_rows_and_none_to_removed_ones(index, grow, monkeypatch):
    monkeypatch.setattr("tgir.ops.diffusion.TOLERANCE", 0)
    grow(range(SIZE))
    index.refit()
    grow(range(SIZE, SIZE + 40))
    index.search(id=id_of(0))
    index.remove(ids(index.search(id=id_of(SIZE + 3), k=2, rerank=False)))
    gallery, settings = index._state.gallery(), index.recipe.diffusion
    view, count = gallery.graph(settings), len(index)

    links = np.zeros((len(view.slots.positions),) * 2, np.float32)
    for tier in view.tiers:
        links[: tier.links.shape[0], : tier.links.shape[0]] += tier.links.toarray()
    live = links[np.ix_(view.slots.of_position, view.slots.of_position)]
    rows = gallery.descriptors().rows(np.arange(count))
    afresh = NeighbourGraph.build(
        Vectors(iter([rows]), count), settings, silent
    )._affinity.toarray()
    assert (live == live.T).all()
    assert (live[-40:][afresh[-40:] > 0] > 0).mean() > 0.95

    plain = csr_array(live)
    seeds, cosines = np.array([count - 37, 4]), np.float32([0.9, 0.8])
    expected = NeighbourGraph(plain.data, plain.indices, plain.indptr).closeness(
        seeds, cosines, settings
    )
    assert_allclose(view.closeness(seeds, cosines, settings) ** 4, expected**4, atol=1e-6)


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
    large.remove([id_of(n) for n in range(1700, 2900)])
    large.refit()
    assert not (large.path / "derived/tiers").exists()


@pytest.mark.parametrize("lost", ["list.json", "*/descriptors.npy", "*/weights.npy"])
def test_damaged_tiers_are_made_again(large, lost):
    before = large.search_many(QUERIES)
    large.close()
    for path in (large.path / "derived/tiers").glob(lost):
        path.write_bytes(path.read_bytes()[:-9])
    assert overlap(tgir.Index.open(large.path).search_many(QUERIES), before) == 1
    assert len(tiers(large)) == 1


def test_an_index_that_cannot_keep_its_tiers_is_still_searched(large, grow):
    before = large.search_many(QUERIES)
    shutil.rmtree(large.path / "derived")
    (large.path / "derived").write_text("not a folder")
    other, work = reopened(large)
    assert overlap(other.search_many(QUERIES), before) == 1
    work.clear()
    grow(range(SIZE, SIZE + 20))
    assert len(other.search(id=id_of(SIZE))) == 10
    assert set(work.values()) == {20}


def test_an_unchecked_segment_is_checked_before_anything_is_derived(index, grow, monkeypatch):
    monkeypatch.setattr("tgir.index.state.MOST_CHECKED_BYTES", 0)
    grow(range(SIZE))
    largest = max((index.path / "segments").iterdir(), key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:-1] + b"?")
    with pytest.raises(tgir.StoreError, match="checksum"):
        tgir.Index.open(index.path).search(id=id_of(0))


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
    assert overlap([hits[:5] for hits in found], large.search_many(QUERIES * 8, k=20)) > 0.95


def test_duplicates_are_found_across_tiers(index, monkeypatch):
    monkeypatch.setattr("tgir.search.tiered_gallery.TIERED_FROM", 1)
    index.refit()
    index.remove("camera.png")
    index.add([tgir.Record("reprint", pictures.photo("coffee.png"))])
    groups = [{member.id for member in group} for group in index.duplicates()]
    assert {"reprint", "coffee.png"} in groups
    assert len(tiers(index)) == 2
