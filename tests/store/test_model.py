"""Any sequence of changes agrees with a dictionary."""

import itertools

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from numpy.testing import assert_allclose

import tgir
from support.pictures import encoded, noise
from tgir.pictures.images import read_picture

PICTURES, CAPTIONS = range(4), ["", "cat", "cup"]
ids = st.sampled_from(["a", "b", "c", "é", 'x "y"', "z#2"])
captions, tags = st.sampled_from(CAPTIONS), st.sampled_from(["1", "01"])


@pytest.mark.parametrize("tiered", [False, True])
def test_changes_agree_with_a_dictionary(presets, tmp_path, monkeypatch, tiered):
    if tiered:
        monkeypatch.setenv("TGIR_SMALL_GALLERY", "3")
    files = [tmp_path / f"{n}.png" for n in PICTURES]
    for n, file in enumerate(files):
        file.write_bytes(encoded(read_picture(noise(n)).image))
    reference, numbers = tgir.Index.create(tmp_path / "all", presets.default), itertools.count()
    reference.add(tgir.Record(f"{n} {c}", files[n], c) for n in PICTURES for c in CAPTIONS)
    # Loading the networks would take most of the time.
    describer = reference._parts.indexer.describer()
    monkeypatch.setattr("tgir.index.facade.handle.Describer", lambda *_: describer)

    class Changes(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.index = tgir.Index.create(tmp_path / str(next(numbers)), presets.default)
            self.model = {}  # each id's picture, caption, tag, and the caption that guided it

        @rule(new=st.dictionaries(ids, st.tuples(st.sampled_from(PICTURES), captions, tags)))
        def add(self, new):
            records = (tgir.Record(i, files[n], c, {"tag": t}) for i, (n, c, t) in new.items())
            assert self.index.add(records).added == len(new.keys() - self.model.keys())
            self.model |= {name: (n, c, t, c) for name, (n, c, t) in new.items()}

        @rule(name=ids, caption=captions, tag=tags, defer=st.booleans())
        def update(self, name, caption, tag, defer):
            if name not in self.model:
                with pytest.raises(tgir.InputError):
                    self.index.update(name, caption=caption)
                return
            self.index.update(name, caption=caption, metadata={"tag": tag}, defer=defer)
            picture, before, _, guide = self.model[name]
            self.model[name] = (
                picture,
                caption,
                tag,
                guide if defer or caption == before else caption,
            )

        @rule()
        def catch_up(self):
            assert not self.index.catch_up().failed
            self.model = {name: (n, c, t, c) for name, (n, c, t, _) in self.model.items()}

        @rule(names=st.lists(ids, max_size=3))
        def remove(self, names):
            removed = sum(self.model.pop(name, None) is not None for name in names)
            assert self.index.remove(names, missing_ok=True) == removed

        @rule(from_backup=st.booleans())
        def reopen(self, from_backup):
            if from_backup:
                self.index.backup(path := tmp_path / str(next(numbers)))
            self.index = tgir.Index.open(path if from_backup else self.index.path)

        @rule(tag=tags, caption=st.sampled_from(CAPTIONS[1:]))
        def search(self, tag, caption):
            hits = self.index.search(image=files[0], where={"tag": tag}, k=9)
            assert {h.id for h in hits} == {i for i, held in self.model.items() if held[2] == tag}
            expected = {name for name, held in self.model.items() if held[1] == caption}
            assert {h.id for h in self.index.search(text=caption, using="catalogue")} == expected

        @invariant()
        def holds_the_same(self):
            assert sorted(self.index.ids()) == sorted(self.model)
            for name, (picture, caption, tag, guide) in self.model.items():
                record = self.index.get(name)
                assert (record.caption, record.metadata) == (caption, {"tag": tag})
                assert record.deferred or guide == caption
                expected = reference.descriptor(f"{picture} {guide}")
                assert_allclose(self.index.descriptor(name), expected, atol=3e-4)

        def teardown(self):
            assert self.index.verify() == tgir.Verification(len(self.model), [], [], [])

    seeded = settings(
        derandomize=True,
        max_examples=10,
        stateful_step_count=25,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Changes, settings=seeded)
