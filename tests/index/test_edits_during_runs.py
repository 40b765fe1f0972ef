"""`update` and `remove` do not wait for a run that is under way, and the run does not undo them."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import tgir
from support.pictures import noise
from tgir.index.ingest import run

ID = "other.png"
OPEN, CLOSED = {"access": "open"}, {"access": "closed"}


def then(records, edit):
    """Yield the records, and make the edit once the run has read them all but stored none."""
    yield from records
    edit()


def test_another_process_closes_a_record_whose_new_picture_is_being_described(desk):
    desk.run((ID, "A mill", "open"))
    program = f"import sys, tgir; tgir.Index.open(sys.argv[1]).update({ID!r}, metadata={CLOSED})"

    def close():
        subprocess.check_call([sys.executable, "-c", program, desk.index.path])
        assert desk.shown() == set()

    desk.index.add(then([tgir.Record(ID, noise(7), "The mill", OPEN | {"shelf": 4})], close))
    record = desk.index.get(ID)
    assert (record.caption, record.metadata) == ("The mill", CLOSED | {"shelf": 4})
    assert record.source.file is None


def test_an_edit_of_another_cell_does_not_hold_up_a_runs_closing(desk):
    desk.run((ID, "A mill", "open"))
    desk.export((ID, "A mill", "closed"))
    with ThreadPoolExecutor() as thread:
        desk.index.add(
            then(desk.read(), lambda: thread.submit(desk.index.update, ID, caption="Mill").result())
        )
    desk.run()
    record = desk.index.get(ID)
    assert (record.caption, record.metadata, record.deferred) == ("Mill", CLOSED, False)


def test_a_record_that_the_run_has_just_opened_can_be_closed_again(desk):
    desk.run((ID, "A mill", "closed"))
    shown = []

    def close(progress):
        if progress.task == "Indexing" and not shown:
            shown.append(desk.shown())
            desk.index.update(ID, metadata=CLOSED)

    desk.export((ID, "A mill", "open"))
    tgir.Index.open(desk.index.path, progress=close).add(desk.read(), redo="*")
    assert (shown, desk.shown()) == ([{ID}], set())


def test_an_edit_made_while_the_run_is_planned_stays(desk, monkeypatch):
    desk.run((ID, "A mill", "open"))
    plan_run = run.plan_run

    def planning(*arguments):
        plan = plan_run(*arguments)
        desk.index.update(ID, metadata=CLOSED)
        return plan

    monkeypatch.setattr(run, "plan_run", planning)
    desk.run((ID, "The mill", "open"))
    assert (desk.index.get(ID).caption, desk.shown()) == ("The mill", set())


@pytest.mark.parametrize("erase", [False, True])
def test_a_removed_file_stays_out_with_the_pages_that_it_has_gained(desk, erase):
    desk.scan("album.tif")
    desk.index.add(tgir.read_collection(desk.folder))
    desk.scan("album.tif", pages=2)
    desk.scan("new.png")
    records = tgir.read_collection(desk.folder)
    desk.index.add(then(records, lambda: desk.index.remove("album.tif", erase=erase)))
    assert desk.index.ids() == [ID, "new.png"]
    assert desk.index.verify().ok


def test_a_new_picture_is_not_given_the_old_ones_details(desk):
    desk.run((ID, "A mill", "open"))
    desk.export((ID, "A mill", "closed"))
    desk.index.add(then(desk.read(), lambda: desk.index.update(ID, image=noise(7)[:4, :5])))
    record = desk.index.get(ID)
    assert (record.size, record.source.file, record.metadata) == ((5, 4), None, CLOSED)
