"""Random edits to a folder and its catalogue, with a run after each, open nothing by accident.

The model knows whom each row was written for, which tgir has to work out from the names alone.
"""

import shutil
import tempfile
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

import tgir
from support.desk import Desk

FILES = {
    "a.jpg": 1,
    "a_verso.jpg": 1,
    "access/b.jpg": 1,
    "masters/b.tif": 1,
    "1938_17.jpg": 1,
    "d.tif": 2,
}
# For each picture, the rows that can be written for it, from its own to one that it only shares.
MEANT = {
    "a.jpg": ["a.jpg", "a.tif"],
    "a_verso.jpg": ["a_verso.jpg", "a.jpg", "a.tif"],
    "access/b.jpg": ["access/b.jpg", "masters/b.tif"],
    "masters/b.tif": ["masters/b.tif", "access/b.jpg"],
    "1938_17.jpg": ["1938_17.jpg", "1938"],
    "d.tif": ["d.tif#1", "d.tif"],
    "d.tif#2": ["d.tif#2", "d.tif"],
}
# These rows are no other file's own, so they speak for a picture even beside a closer one.
ALSO_MEANT = {
    "a.jpg": "a.tif",
    "a_verso.jpg": "a.tif",
    "1938_17.jpg": "1938",
    "d.tif": "d.tif",
    "d.tif#2": "d.tif",
}
CELLS = sorted({cell for cells in MEANT.values() for cell in cells})
NOTES = "Staff notes"

access_values = st.lists(st.sampled_from(["open", "open", "closed", ""]), min_size=1, max_size=2)


class Upkeep(RuleBasedStateMachine):
    def __init__(self, preset):
        super().__init__()
        self.scratch = Path(tempfile.mkdtemp())
        self.desk = Desk(tgir.Index.create(self.scratch / "index", preset), self.scratch / "scans")
        self.desk.scan("other.png")
        self.rows, self.has_notes = {}, False
        self.closest_ever = {}
        """For each picture, the place in MEANT of the closest row that it has had."""
        self.closed_by_program = {}
        """For each such picture, its rows at the time."""

    @initialize(
        files=st.sets(st.sampled_from(sorted(FILES)), min_size=4),
        rows=st.dictionaries(st.sampled_from(CELLS), access_values, min_size=5),
        only_catalogued=st.booleans(),
    )
    def start(self, files, rows, only_catalogued):
        for name in files:
            self.desk.scan(name, pages=FILES[name])
        self.rows, self.only_catalogued = rows, only_catalogued
        self.run()

    @rule(cell=st.sampled_from(CELLS), values=access_values)
    def write_rows(self, cell, values):
        self.rows[cell] = values
        self.run()

    @rule(data=st.data())
    def drop_rows(self, data):
        if self.rows:
            del self.rows[data.draw(st.sampled_from(sorted(self.rows)))]
        self.run()

    @rule(name=st.sampled_from(sorted(FILES)), prune=st.booleans())
    def add_or_delete_a_file(self, name, prune):
        if (path := self.desk.folder / name).exists():
            path.unlink()
        else:
            self.desk.scan(name, pages=FILES[name])
        self.run(prune)

    @rule()
    def add_or_drop_a_column_of_notes(self):
        self.has_notes = not self.has_notes
        self.run()

    @rule(picture=st.sampled_from(sorted(MEANT)))
    def close_from_a_program(self, picture):
        if picture in self.desk.shown():
            self.desk.index.update(picture, metadata={"access": "closed"})
            self.closed_by_program[picture] = self.rows_for(picture)
        self.run()

    def rows_for(self, picture):
        present = {path.name for path in self.desk.folder.rglob("*")}
        return [self.rows.get(cell) for cell in MEANT[picture]], present & {
            "b.jpg",
            "b.tif",
            "a.jpg",
        }

    def run(self, prune=False):
        desk, extra = self.desk, (NOTES,) * self.has_notes
        rows = [
            (cell, f"For {cell}", v, *extra) for cell, values in self.rows.items() for v in values
        ]
        desk.run(
            ("other.png", "A wharf", "open", *extra),
            *rows,
            header=("image", "Object title", "access", *("description",) * self.has_notes),
            adding={"prune": prune},
            only_catalogued=self.only_catalogued,
        )
        held, shown = set(desk.index.ids()), desk.shown()
        assert all(NOTES not in record.caption for record in desk.index.records())
        for picture in MEANT:
            if picture in held or (desk.folder / picture.partition("#")[0]).exists():
                self.check(picture, picture in shown)
            if picture not in held:
                self.closed_by_program.pop(picture, None)

    def check(self, picture, is_shown):
        cells = MEANT[picture]
        closest = next((at for at, cell in enumerate(cells) if cell in self.rows), len(cells))
        ever = self.closest_ever[picture] = min(closest, self.closest_ever.get(picture, closest))
        speaking = [*cells[closest : closest + 1], ALSO_MEANT.get(picture)]
        said = {value for cell in speaking for value in self.rows.get(cell, ())}
        if is_shown:
            assert said == {"open"}
            assert closest == ever
            assert self.closed_by_program.get(picture) != self.rows_for(picture)
        elif closest == 0 and all(set(self.rows.get(cell, ())) <= {"open"} for cell in cells):
            # A row whose own file is missing may mean this one, so only agreement must open it.
            assert picture in self.closed_by_program

    def teardown(self):
        shutil.rmtree(self.scratch)


def test_a_record_shows_only_if_a_row_meant_for_it_says_that_it_is_open(presets):
    options = settings(max_examples=25, stateful_step_count=12, deadline=None, derandomize=True)
    run_state_machine_as_test(lambda: Upkeep(presets.fast), settings=options)
