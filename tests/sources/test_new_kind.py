"""A new kind of source takes one class and one line. This one reads the members of a zip file."""

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest

import tgir
from support.pictures import encoded, photo
from tgir.sources.kinds import KINDS
from tgir.sources.source import Source, visible_paths


@dataclass(frozen=True)
class ZipMember(Source):
    @classmethod
    def owns(cls, root):
        return isinstance(root, Path) and root.suffix == ".zip"

    @classmethod
    def list_root(cls, root):
        with zipfile.ZipFile(root) as archive:
            return [cls(root, name) for name in visible_paths(archive.namelist())]

    def current_stamp(self):
        with zipfile.ZipFile(self.root) as archive:
            if self.path not in archive.namelist():
                raise FileNotFoundError("it has left the zip file")
            return str(archive.getinfo(self.path).CRC)

    def open(self):
        with zipfile.ZipFile(self.root) as archive:
            return io.BytesIO(archive.read(self.path))


@pytest.fixture
def pack(tmp_path, monkeypatch):
    monkeypatch.setattr("tgir.sources.kinds.KINDS", [ZipMember, *KINDS])

    def pack(members):
        with zipfile.ZipFile(tmp_path / "scans.zip", "w") as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return tmp_path / "scans.zip"

    return pack


def test_a_zip_file_is_indexed_updated_pruned_and_read(pack, empty, tmp_path, monkeypatch):
    coins, coffee, rocket = (photo(n).reduce(2) for n in ("coins.png", "coffee.png", "rocket.jpg"))
    coffee.save(album := io.BytesIO(), "TIFF", save_all=True, append_images=[rocket])
    members = {"a.png": encoded(coins), "b.png": encoded(coffee), "box/c.tif": album.getvalue()}
    archive = pack(members | {".hidden.png": encoded(coins), "notes.txt": b"Not a picture"})
    (catalogue := tmp_path / "catalogue.csv").write_text("file,title\na.png,Coins\nb.png,A cup\n")

    def run(**options):
        report = empty.add(tgir.read_collection(archive, catalogue), prune=True, **options)
        assert not report.failed
        return report.added, report.updated, report.unchanged, report.removed_ids

    assert run(dry_run=True) == run() == (4, 0, 0, [])
    assert empty.ids() == ["a.png", "b.png", "box/c.tif", "box/c.tif#2"]
    record = empty.get("a.png")
    assert (record.caption, record.source.file) == ("Coins", archive / "a.png")
    assert empty.picture("box/c.tif#2").size == rocket.size
    assert empty.search(image=rocket)[0].id == "box/c.tif#2"
    assert empty.search(id="b.png", box=(10, 10, 200, 150))

    opened, open_member = [], ZipMember.open
    monkeypatch.setattr(ZipMember, "open", lambda s: opened.append(s.path) or open_member(s))
    assert run() == (0, 0, 4, [])
    assert set(opened) == {"box/c.tif"}  # Only its pages are counted again.

    pack({"a.png": encoded(rocket), "box/c.tif": members["box/c.tif"]})
    with pytest.raises(tgir.ImageError, match="no longer at"):
        empty.picture("b.png")
    assert run(dry_run=True) == run() == (0, 1, 2, ["b.png"])
    assert empty.picture("a.png").size == rocket.size
    empty.update("a.png", caption="A rocket")
    assert not empty.get("a.png").deferred

    archive.unlink()
    assert empty.missing_roots() == [archive]
    with pytest.raises(tgir.InputError, match="Cannot list"):
        run()
