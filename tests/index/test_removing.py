"""Removing a file removes all of it, and nothing removes many records unasked."""

import shutil
from dataclasses import replace

import pytest

import tgir
from support.files import holds
from support.pictures import noise
from tgir.store import Store
from tgir.store.rows import Word

PAGES = ["017.tif", "017.tif#2", "017.tif#3"]


def index_folder(desk, **options):
    return desk.index.add(tgir.read_collection(desk.folder), **options)


@pytest.fixture
def album(desk):
    desk.scan("017.tif", pages=3)
    index_folder(desk)
    return desk


def test_a_files_id_removes_all_its_pages_also_those_that_it_gains(album, command):
    assert "3 removed and erased" in command("remove", album.index.path, "017.tif", "--erase").out
    assert holds(album.index.path, [b"017.tif"]) == []
    album.scan("017.tif", pages=4)
    assert index_folder(album).withdrawn == [*PAGES, "017.tif#4"]
    assert album.index.ids() == ["other.png"]
    assert index_folder(album, restore="017.tif").added == 4
    assert index_folder(album).withdrawn == []


@pytest.mark.parametrize(("name", "gone"), [("017.tif#1", "017.tif"), ("017.tif#2", "017.tif#2")])
def test_one_page_can_be_removed_alone(album, name, gone):
    assert album.index.remove(name) == 1
    assert index_folder(album).withdrawn == [gone]
    assert set(album.index.ids()) == {"other.png", *PAGES} - {gone}
    assert album.index.remove("017.tif") == 2


def test_a_programs_ids_are_no_pages(desk):
    desk.scan("b.png")
    files = {"F": "other.png", "F#2": "b.png"}
    desk.index.add([tgir.Record(name, desk.folder / file) for name, file in files.items()])
    assert (desk.index.remove("F"), desk.index.ids()) == (1, ["F#2"])


@pytest.mark.parametrize("loss", ["files", "pages"])
def test_pruning_meets_the_guard_but_the_catalogue_still_closes(desk, loss):
    names = [f"{n}.png" for n in range(6)] if loss == "files" else ["d.tif"]
    desk.scan(*names, pages=1 if loss == "files" else 7)
    desk.run(*((name, "A", "open") for name in ("other.png", *names)))
    if loss == "files":
        for name in names:
            (desk.folder / name).unlink()
    else:
        desk.scan("d.tif")
    desk.export(("other.png", "A", "closed"), *((name, "A", "open") for name in names))
    size = len(desk.index)
    with pytest.raises(tgir.MassRemovalError, match=f"remove 6 of {size} "):
        desk.index.add(desk.read(), prune=True)
    assert (len(desk.index), "other.png" in desk.shown()) == (size, False)
    assert desk.index.add(desk.read(), prune=True, dry_run=True).removed == 6
    assert desk.index.add(desk.read(), prune=True, allow_mass_removal=True).removed == 6


def test_an_upgrade_is_not_emptied_by_a_source_that_is_being_rebuilt(album, presets, tmp_path):
    album.index.upgrade(new := tmp_path / "new", presets.fast)
    shutil.rmtree(album.index.path)
    rebuilt = tgir.Index.create(album.index.path, presets.fast)
    with pytest.raises(tgir.MassRemovalError, match="remove 4 of 4"):
        rebuilt.upgrade(new, presets.fast)
    assert rebuilt.upgrade(new, presets.fast, allow_mass_removal=True).removed == 4


@pytest.mark.parametrize("is_erased_later", [False, True])
def test_a_repeated_upgrade_erases_too(desk, command, presets, tmp_path, is_erased_later):
    records = [tgir.Record(str(n), noise(n), f"Mill {n}") for n in range(40)]
    secret = tgir.Record("quokka", noise(99), "Zanzibar informant")
    desk.index.add([*records, secret, tgir.Record("numbat", b"junk")])
    desk.index.update("0", caption="Yggdrasil")
    upgrade = "upgrade", desk.index.path, (new := tmp_path / "new"), "--preset", presets.fast
    command(*upgrade)
    traces = [b"quokka", b"anzibar", b"ggdrasil"]
    assert holds(new / "derived", traces) == traces
    desk.index.update("0", caption="Ash")
    if is_erased_later:
        desk.index.remove("quokka")
        command(*upgrade)
    desk.index.remove("quokka", erase=True)
    assert command(*upgrade).status == 0
    assert holds(new, traces) == []


def test_a_repeated_upgrade_takes_in_lettering_frames_and_moves(desk, presets, tmp_path):
    index = tgir.Index.create(tmp_path / "old", presets.default)
    desk.scan("b.png")
    index.add(tgir.read_collection(desk.folder))
    index.upgrade(new := tmp_path / "new", presets.default)
    with Store.open(index.path).writing() as writer:
        writer.amend(
            [replace(writer.record("other.png"), lettering=(Word("BAKERY", (0, 0, 3, 3), 0),))]
        )
    index.update("b.png", frame=(1, 1, 5, 5))
    index.repoint(desk.folder, shutil.move(desk.folder, tmp_path / "moved"))
    index.upgrade(new, presets.default)
    upgraded = tgir.Index.open(new)
    assert upgraded.count({"lettering": "bakery"}) == 1
    assert upgraded.records() == index.records()
    assert upgraded.get("b.png").frame == (1, 1, 5, 5)


@pytest.mark.parametrize("call", ["prune", "sync"])
def test_the_pages_of_a_file_that_cannot_be_opened_stay_and_can_be_closed(desk, monkeypatch, call):
    desk.scan("d.tif", pages=2)
    desk.run(("d.tif", "A", "open"))
    monkeypatch.setattr("tgir.pictures.decoding.tiff.Frames.pages", lambda _: 1 / 0)
    desk.export(("d.tif", "A", "open"), ("d.tif#2", "B", "closed"))
    index = desk.index
    report = index.sync(desk.read()) if call == "sync" else index.add(desk.read(), prune=True)
    assert (report.missing, len(index), desk.shown()) == (["d.tif#2"], 3, {"d.tif"})
