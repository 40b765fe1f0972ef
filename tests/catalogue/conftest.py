import io

import pytest
from PIL import Image

import tgir


@pytest.fixture(scope="session")
def picture():
    """The bytes of a small PNG file."""
    Image.effect_noise((96, 64), 50).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.fixture
def catalogued(tmp_path):
    """Reads a folder of a.jpg, b.jpg and c.jpg with catalogue files, given as names and texts."""
    (folder := tmp_path / "scans").mkdir()
    for name in "abc":
        (folder / f"{name}.jpg").touch()

    def catalogued(tables, **options):
        for name, text in tables.items():
            (tmp_path / name).write_text(text, "utf-8")
        paths = [tmp_path / name for name in tables]
        first = tgir.read_collection(folder, paths, **options)
        # A later run, which has the stored choice and no options, must read the same.
        stored = tgir.ChosenColumns(first.findings.reading.tables)
        again = tgir.read_collection(folder, paths, remembered=stored)
        assert again.findings.reading.tables == stored.tables
        assert [(r.caption, r.metadata) for r in again] == [(r.caption, r.metadata) for r in first]
        return first

    return catalogued
