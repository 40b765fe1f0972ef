"""A folder of tiny scans with a catalogue, which a test edits and indexes as an archive would."""

import csv
import sqlite3
import zlib
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

import tgir
from support.pictures import noise

HEADER = "image", "title", "access"


@dataclass
class Desk:
    index: tgir.Index
    folder: Path

    @property
    def catalogue(self):
        return self.folder.with_name("catalogue.csv")

    def scan(self, *names, pages=1):
        for name in names:
            (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            first, *rest = (
                Image.fromarray(noise(zlib.crc32(f"{name}{page}".encode())))
                for page in range(pages)
            )
            first.save(path, **({"save_all": True, "append_images": rest} if rest else {}))

    def export(self, *rows, header=HEADER):
        with self.catalogue.open("w", newline="") as file:
            csv.writer(file).writerows([header, *rows])

    def read(self, **options):
        return tgir.read_collection(self.folder, self.catalogue, **options)

    def run(self, *rows, header=HEADER, adding=None, **reading):
        """Export these rows, if any are given, and index the folder with no guard on its losses."""
        if rows:
            self.export(*rows, header=header)
        return self.index.add(self.read(**reading), allow_mass_removal=True, **(adding or {}))

    def shown(self):
        """Return the ids that the public sees."""
        return set(self.index.restricted({"access": "open"}).ids())

    def forget_choices(self):
        """Leave the index as a migration from format 3 does."""
        with closing(sqlite3.connect(self.index.path / "index.sqlite")) as database, database:
            for table in ("matched_rows", "catalogue_columns", "catalogue_cells"):
                database.execute(f"DELETE FROM {table}")
