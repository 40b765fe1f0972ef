"""Loading, merging and publishing tiers, which the gallery and the inverted index share."""

import errno
import random
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest

from support.files import holds
from support.stores import put_records
from tgir.store import Derived, Store, TierFiles
from tgir.store.derived import EXTENDING, FITTING
from tgir.store.inverted.building import BlockBuilder
from tgir.store.tier_stack import TierStack, count_to_merge


def new_stack(folder):
    """Stand in for one process's view of the folder."""
    return TierStack(TierFiles(folder, "key"), tier_of)


def tier_of(name, arrays):
    return SimpleNamespace(name=name, arrays=arrays)


def adding(number, disk_is_full=False):
    def revise(tiers, writer):
        if disk_is_full and writer.keeps:
            raise OSError(errno.ENOSPC, "No space left on device")
        (draft := writer.draft()).write_whole(number=np.array([number]))
        return [*tiers, tier_of(draft.name, draft.arrays)]

    return revise


def numbers(tiers):
    return [tier.arrays["number"].whole()[0] for tier in tiers]


def test_a_tier_that_could_not_be_saved_is_used_but_never_listed(tmp_path):
    ours = new_stack(tmp_path)
    ours.update(EXTENDING, adding(1))
    ours.update(EXTENDING, adding(2, disk_is_full=True))
    assert (numbers(ours.load()), numbers(new_stack(tmp_path).load())) == ([1, 2], [1])
    ours.update(EXTENDING, adding(3))
    assert numbers(ours.load()) == numbers(new_stack(tmp_path).load()) == [1, 3]


def test_an_extension_that_a_refit_overtakes_is_not_published(tmp_path):
    ours, theirs = new_stack(tmp_path), new_stack(tmp_path)
    ours.update(FITTING, adding(1))

    def overtaken(tiers, writer):
        theirs.update(FITTING, lambda _, writer: adding(9)([], writer))
        return adding(2)(tiers, writer)

    assert numbers(ours.update(EXTENDING, overtaken)) == [1, 2]
    assert numbers(ours.load()) == [9]


def test_a_damaged_tier_is_left_out_with_all_later_ones(tmp_path):
    ours = new_stack(tmp_path)
    for number in (1, 2, 3):
        tiers = ours.update(EXTENDING, adding(number))
    assert not ours.is_touched()
    with (tmp_path / tiers[1].name / "number.npy").open("r+b") as file:
        file.truncate(20)
    assert ours.is_touched()
    assert numbers(new_stack(tmp_path).load()) == [1]


def test_merging_keeps_each_tier_over_twice_the_size_of_the_later_ones():
    rng, sizes, copied = random.Random(0), [], 0
    for _ in range(2000):
        new = rng.choice([1, 1, 5, 40])
        kept = len(sizes) - count_to_merge(sizes, new)
        sizes[kept:] = [sum(sizes[kept:]) + new]
        copied += sizes[-1]
        assert all(size > 2 * sum(sizes[at + 1 :]) for at, size in enumerate(sizes))
    assert copied < sum(sizes) * np.log2(sum(sizes))


@pytest.mark.parametrize("fails", [False, True])
def test_what_is_saved_across_an_erasure_is_deleted(tmp_path, fails):
    derived, forgotten = Derived(tmp_path), []
    with suppress(KeyError), derived.undone_by_erasure(lambda: forgotten.append(True)):
        derived.erase()
        new_stack(tmp_path / "tiers").update(FITTING, adding(1))
        if fails:
            raise KeyError
    assert (derived.folders(), forgotten) == ([], [True])


def test_a_word_that_is_erased_while_its_block_is_built_is_not_kept(tmp_path, monkeypatch):
    store = Store.create(tmp_path / "x", "{}")
    put_records(store, {f"r{n}": {"name": "quokka" if n == 7 else "crane"} for n in range(40)})
    content = BlockBuilder.content

    def overtaken(*arguments):
        monkeypatch.undo()
        with Store.open(store.folder).writing() as writer:
            writer.remove(["r7"])
            writer.erase(store.derived)
        return content(*arguments)

    monkeypatch.setattr(BlockBuilder, "content", overtaken)
    for _ in range(2):
        with store.searching() as reader:
            assert reader.count() == 39
        store.tidy_inverted_index()
        assert holds(store.folder, [b"quokka"]) == []
