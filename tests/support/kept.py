"""Indexes of real photographs, kept from one test run to the next.

Describing the evaluations' 8,000 pictures takes longer than all their queries. A kept index saves
only the networks' work: a test gets a copy with nothing derived and with today's ranking, and only
if today's code would store the same.
"""

import shutil
import sqlite3
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

import tgir

SAMPLED = 6
"""How many of a kept index's pictures go through the networks again, to check it."""


class KeptIndexes:
    """The indexes in `folder`, of which this process makes its own copies in `scratch`."""

    def __init__(self, folder, scratch):
        self.folder, self._scratch = folder, scratch

    @contextmanager
    def path(self, name, preset="default"):
        """Yield the path of an index, which the block builds if nothing is there.

        What the block has built is kept for later runs, unless the block raises.
        """
        kept, copy = self.folder / f"{name}.tgir", self._scratch / f"{name}.tgir"
        if kept.exists() and not copy.exists():
            shutil.copytree(kept, copy)
            if not bring_up_to_date(copy, preset):
                shutil.rmtree(copy)
        is_new = not copy.exists()
        yield copy
        if is_new:
            self._keep(copy, kept)

    def _keep(self, built, kept):
        with tempfile.TemporaryDirectory(dir=self.folder) as drafts:
            with tgir.Index.open(built) as index:
                index.backup(draft := Path(drafts, "new"))  # a backup holds nothing derived
            with suppress(FileNotFoundError):
                kept.rename(Path(drafts, "old"))
            with suppress(OSError):  # another worker has just kept the same
                draft.rename(kept)


def bring_up_to_date(path, preset):
    """Give an index the preset's ranking, and say whether it then equals one built today."""
    with tempfile.TemporaryDirectory() as scratch, tgir.Index.create(scratch, preset) as fresh:
        try:
            with tgir.Index.open(path) as index:
                index.adopt_ranking(preset)
                return (
                    index.recipe == fresh.recipe
                    and _schema(index) == _schema(fresh)
                    and _sample_is_described_alike(index, fresh)
                    and _all_are_decoded_and_framed_alike(index, fresh)
                )
        except tgir.Error:  # its format or recipe is another version's, or an original has gone
            return False


def _schema(index):
    """A format that is not yet released may change its tables and keep its number."""
    with closing(sqlite3.connect(index.path / "index.sqlite")) as database:
        return set(database.execute("SELECT name, sql FROM sqlite_master"))


def _sample_is_described_alike(index, fresh):
    ids = sorted(index.ids())
    sample = [index.get(name) for name in ids[:: -(-len(ids) // SAMPLED)]]
    fresh.add(tgir.Record(each.id, each.original(), each.caption) for each in sample)
    pairs = ((_stored_row(index, each.id), _stored_row(fresh, each.id)) for each in sample)
    return all(then.keys() == now.keys() and _holds(then, now) for then, now in pairs)


def _all_are_decoded_and_framed_alike(index, fresh):
    """Check every picture's frame and thumbnail, as a change there may touch only a few."""
    describer = fresh._parts.indexer.describer()
    for name in index.ids():
        picture = index.picture(name, enough=describer.largest_side)
        inputs = describer.prepare(picture, describer.frame(picture))
        is_alike = _holds(_stored_row(index, name), inputs.ready)
        is_alike &= describer.prints(picture) == index.get_many([name])[name].prints
        if not is_alike or inputs.is_blank != index.get(name).blank:
            return False
    return True


def _stored_row(index, name):
    with index._parts.store.reading() as reader:
        return reader.stored_row(reader.require_key(name))


def _holds(row, columns):
    """Allow only the last place of a float16, which the order of a float32 sum can decide."""
    return all(
        row[name].shape == values.shape and np.allclose(row[name], values, rtol=2**-10, atol=1e-6)
        for name, values in columns.items()
    )
