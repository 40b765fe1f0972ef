"""Running queries in one transaction, and reading the index's settings."""

import json
import sqlite3
from pathlib import Path
from typing import Any

import numpy as np

from tgir.arrays import Ints
from tgir.errors import InputError
from tgir.recipe import Recipe
from tgir.store import formats
from tgir.store.faults import damaged, explained

AMONG = "IN (SELECT value FROM json_each(?))"
"""An SQL test against a list of any length, which is passed as one JSON parameter."""


class Transaction:
    """A connection to the index in `folder`, whose faults come out as StoreError."""

    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self._folder, self._database = folder, database

    def format(self) -> int:
        """Return the number of the format in which the index is stored."""
        return int(self._values("PRAGMA user_version")[0])

    def setting(self, name: str) -> str:
        """Return a row of the `settings` table, or raise StoreError if it is lost."""
        if (value := self._setting(name)) is None:
            raise damaged(self._folder, f"its setting {name} is lost")
        return str(value)

    def recipe(self) -> Recipe:
        """Return the stored recipe, without any ranking that was asked for on opening."""
        try:
            return Recipe.parse_stored(json.loads(self.setting("recipe")), self._folder)
        except InputError:
            self.require_sound_recipe()
            raise
        except (ValueError, TypeError) as error:
            raise damaged(self._folder, "its recipe is garbled") from error

    def require_sound_recipe(self) -> None:
        """Raise StoreError if the stored recipe fails its checksum. Format 1 has none."""
        formats.with_checksums(self._database)
        if self.format() > 1 and self._values(formats.HAS_SOUND_RECIPE) != [True]:
            raise damaged(self._folder, "its recipe fails its checksum")

    @property
    def _most_parameters(self) -> int:
        """The number of parameters that a statement may take: only 999 before SQLite 3.32."""
        return self._database.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER)

    def _rows(self, query: str, *parameters: object) -> list[Any]:
        with explained("read", self._folder):
            try:
                return self._database.execute(query, parameters).fetchall()
            except UnicodeEncodeError as error:
                raise InputError(
                    f"{error.object!r} is not valid Unicode. Type it again."
                ) from error

    def _values(self, query: str, *parameters: object) -> list[Any]:
        return [value for (value,) in self._rows(query, *parameters)]

    def _listed(self, query: str) -> Ints:
        """Run a query that gives keys as one JSON array, which is far faster than a row each."""
        (listed,) = self._values(query)
        try:
            return np.fromstring(listed[1:-1], np.int64, sep=",")
        except ValueError as error:
            raise damaged(self._folder, "its keys are garbled") from error

    def _setting(self, name: str) -> object:
        return next(iter(self._values("SELECT value FROM settings WHERE name = ?", name)), None)
