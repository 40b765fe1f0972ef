"""Settles which of a table's columns have each role, and which are skipped.

A column that the user has named comes first, then the one that the index remembers, and then the
one that the format fixes. Only when there is none of these is one proposed.
"""

from collections.abc import Sequence

from tgir.catalogue.choices import TableColumns
from tgir.catalogue.columns import ColumnChooser, called, caption_role, covers
from tgir.catalogue.file_columns import likeliest_file_columns, name_rank, standby_file_columns
from tgir.catalogue.roles import CHOICES, PART_OF, Roles, are_recent, propose_roles
from tgir.catalogue.table import Table
from tgir.errors import InputError
from tgir.text import headers
from tgir.text.headers import USUAL
from tgir.text.markup import without_markup
from tgir.text.spelling import folded

# Without one of these, records would get other captions, or escape a closed parent.
_NEEDED = ("file", "title", "parent", "key")
_LINKING = ("parent", "key")
_OPTIONS = {
    "file": "--column file=NAME or --image-column",
    "title": "--column title=NAME or --caption-column",
    "skipped": "--skip-column",
}


class TableChoice:
    """The roles of one table's columns, which are settled step by step.

    Attributes:
        columns: The columns that may have a role, which skipped ones may not.
        roles: The roles that are settled so far.
        file_guess: The columns that name the files, or seem to while that role is open.
        named_roles: The roles for which the user has named one of this table's columns.
    """

    def __init__(self, chooser: ColumnChooser, table: Table, stored: Roles, is_new: bool) -> None:
        self.chooser, self.table, self._stored, self._is_new = chooser, table, stored, is_new
        self.skipped = self._skipped_columns()
        self.columns = [c for c in table.header if not any(covers(s, c) for s in self.skipped)]
        named = {
            role: found
            for role, names in chooser.named.items()
            if (found := [c for name in names for c in self._find(role, name)]) or not names
        }
        self.named_roles = {role for role in named if named[role]}
        taken = {column for role in named if role not in _LINKING for column in named[role]}
        self.roles: dict[str, list[str]] = {}
        for role, names in {**table.roles, **stored}.items():
            spelt = (c for name in names for c in self._find(role, name) or [name])
            self.roles[role] = [
                column
                for column in spelt
                if role in ("file", *_LINKING)
                or not (column in taken or any(covers(s, column) for s in self.skipped))
            ]
        self.roles |= named | {"skipped": self.skipped}
        if chooser.remembered.captions and not table.is_standard:
            self._keep_stored_captions()
        self.file_guess = self.roles.get("file")
        if self.file_guess is None:
            free = self._file_candidates()
            self.file_guess = likeliest_file_columns(table, free, chooser.names_a_file)

    @property
    def caption_role(self) -> str | None:
        """The role from which its captions will come, as far as its names tell."""
        found = {caption_role(column) for column in self.columns}
        wanted = ("title", "description")
        return next((role for role in wanted if self.roles.get(role, role in found)), None)

    @property
    def wants_no_title(self) -> bool:
        """Whether the user has said, now or for an earlier run, that no column is the title."""
        was_alone = len(self.chooser.remembered.tables) == 1
        asked = self.chooser.named.get("title", self._stored.get("title") if was_alone else None)
        return asked is not None and not asked

    def is_private(self, column: str) -> bool:
        """Tell whether the format's reader has added a column only to find files and parents by."""
        return self.table.is_standard and column.startswith("_")

    def finish(self, related: Sequence["TableChoice"], is_partner: bool) -> None:
        """Propose the roles that are still open, and check those that are remembered.

        Args:
            related: The other tables that are joined with this one.
            is_partner: Whether this table only adds to the rows of another, which names the files.

        Raises:
            InputError: No column names the files, several may, or a remembered one has gone.
        """
        for role in {role for other in related for role in other.named_roles} - {"file", *_LINKING}:
            if role not in self.named_roles:
                self.roles[role] = []
        self._require_stored_columns()
        has_title = self.wants_no_title or any(t.roles.get("title") for t in (self, *related))
        if self.chooser.remembered.captions and not (has_title or is_partner):
            self.roles["title"] = self._title_that_was_no_field()
        if "file" not in self.roles:
            self.roles["file"] = self._file_columns(is_partner)
        if is_partner and self._is_new and not all(other._is_new for other in related):
            self.roles = {"title": [], "description": []} | self.roles  # Captions stay as they are.
        free = [column for column in self._unassigned() if column not in self.roles["parent"]]
        proposed = propose_roles({column: self.table.samples[column] for column in free})
        if any(other.caption_role for other in related):  # "Name" may be a photographer's, then.
            proposed["title"] = list(filter(caption_role, proposed["title"]))
        dates = [value for column in proposed["date"] for value in self.table.samples[column]]
        if not is_partner and (not self.caption_role or (dates and are_recent(dates))):
            # A table of media has the scan's date and maker, and its objects have the picture's.
            for role in ("date", "creator"):
                if any(headers.fit(c, role) == USUAL for other in related for c in other.columns):
                    proposed[role] = []
        self._note_changes(proposed)
        self.roles = {role: self.roles.get(role, proposed.get(role, [])) for role in CHOICES} | {
            "skipped": self.skipped
        }

    def error(self, role: str, cause: str) -> InputError:
        """Return an error that asks the user to name the column for a role."""
        return _choice_error([self.table], role, cause, self.columns)

    def _find(self, role: str, name: str) -> list[str]:
        """Return the column of this name, or none. Rows may be linked by a skipped column."""
        found = called(self.table.header if role in _LINKING else self.columns, name)
        return self._only(role, found) if found else []

    def _only(self, role: str, found: list[str]) -> list[str]:
        if len(found) > 1:
            raise self.error(role, f"has several columns that could be meant ({', '.join(found)})")
        if not found:
            raise self.error(role, "has none with a usual name")
        return found

    def _unassigned(self) -> list[str]:
        taken = {
            column for role in self.roles if role not in _LINKING for column in self.roles[role]
        }
        return [column for column in self.columns if column not in taken]

    def _file_candidates(self) -> list[str]:
        return [
            column
            for column in self._unassigned()
            if headers.fit(column, "parent") is None
            and (column not in self.roles.get("parent", ()) or name_rank(column) is not None)
            and ("title" in self.roles or headers.fit(column, "title") != USUAL)
        ]

    def _file_columns(self, is_partner: bool) -> list[str]:
        guess, names_a_file = self.file_guess or [], self.chooser.names_a_file
        if is_partner:  # Its rows that nothing is joined to may still name files, if not by chance.
            values = (value for column in guess[:1] for value in self.table.samples[column])
            return guess[:1] * any(not v.isdecimal() and names_a_file(v) for v in values)
        (first,) = self._only("file", guess)
        if self.chooser.remembered.captions:
            return [first]
        others = self._file_candidates()
        return [first, *standby_file_columns(self.table, first, others, names_a_file)]

    def _skipped_columns(self) -> list[str]:
        """Return the names to skip in this table."""
        columns = [*self.table.spellings.values(), PART_OF]
        if (asked := self.chooser.skipped) is not None:
            return [name for name in asked if any(covers(name, column) for column in columns)]
        for name in (stored := self._stored.get("skipped", ())):
            # It may only have been renamed, and would then be published under its new name.
            if not any(covers(name, column) for column in [*self.chooser.seen, PART_OF]):
                cause = f"no longer has {name!r}, which was skipped (--skip-column '' skips none)"
                raise _choice_error([self.table], "skipped", cause, self.table.header)
        return list(dict.fromkeys(stored))

    def _gone(self, role: str) -> list[str]:
        """Return the remembered columns of a role that the table no longer has."""
        known = [*self.table.header, *self.table.roles.get(role, ())]
        return [column for column in self.roles.get(role, ()) if column not in known]

    def _require_stored_columns(self) -> None:
        for role in (*_NEEDED, *(() if self.roles.get("title") else ["description"])):
            for name in self._gone(role):
                cause = f"no longer has {name!r}, which was its {role} column"
                raise self.error("title" if role == "description" else role, cause)

    def _note_changes(self, proposed: Roles) -> None:
        """Tell the user where a remembered choice no longer suits the table, but leave it alone."""
        known, notes = self.chooser.remembered.nearest(self.table.header), self.chooser.notes
        for role, columns in proposed.items():
            for name in self._gone(role):
                notes.append(
                    f"{self.table} no longer has {name!r}, which was its {role} column. "
                    f"Name another with --column {role}=NAME."
                )
            for name in columns:
                if known and role in self._stored and not called(known.header, name):
                    notes.append(
                        f"The new column {name!r} has no role. "
                        f"If it is the {role}, name it with --column {role}=NAME."
                    )

    def _keep_stored_captions(self) -> None:
        """Find the caption columns of an index that was built before the choice was stored."""
        remembered = self.chooser.remembered
        self.roles.setdefault("description", [])
        if "title" in self.roles:
            return
        lines = {ln for text in remembered.captions for ln in without_markup(text).splitlines()}
        held = {
            column: lines & {ln for text in self.table.values(column) for ln in text.splitlines()}
            for column in self.columns
            if folded(column) not in remembered.fields
        }
        found, covered = set(), set[str]()
        for column in sorted(held, key=lambda column: -len(held[column])):
            # A column that repeats a caption now and then is no caption column.
            if 4 * len(held[column] - covered) >= len(lines):
                found.add(column)
                covered |= held[column]
        self.roles["title"] = [column for column in self.columns if column in found]

    def _title_that_was_no_field(self) -> list[str]:
        """Propose the caption column of such an index, if all its captions have changed."""
        fields = self.chooser.remembered.fields
        free = (column for column in self._unassigned() if folded(column) not in fields)
        proposed = propose_roles({column: self.table.samples[column] for column in free})
        return [*proposed["title"], *proposed["description"]][:1]


def begin_choices(chooser: ColumnChooser, tables: Sequence[Table]) -> list[TableChoice]:
    """Give each table the roles that are named, remembered or fixed by its format.

    Raises:
        InputError: A column that was named, or was skipped before, is in no table.
    """
    chooser.seen.extend(name for table in tables for name in table.spellings.values())
    for name in chooser.skipped or ():  # A slip of the pen would publish the column.
        if not any(covers(name, column) for column in [*chooser.seen, PART_OF]):
            raise _choice_error(tables, "skipped", f"has no column {name!r}", chooser.seen)
    choices = [TableChoice(chooser, table, *_stored(chooser, table, tables)) for table in tables]
    columns = [column for choice in choices for column in choice.columns]
    for role, names in chooser.named.items():
        for name in names:
            if not called([*columns, *(chooser.seen if role in _LINKING else ())], name):
                raise _choice_error(tables, role, f"has no column {name!r}", columns)
    return choices


def _stored(chooser: ColumnChooser, table: Table, tables: Sequence[Table]) -> tuple[Roles, bool]:
    """Return the roles that are remembered for a table, and whether it is new to the index."""
    if not (nearest := chooser.remembered.nearest(table.header)):
        return {}, bool(chooser.remembered.captions)
    own = nearest.header_similarity(table.header)
    has_a_closer = any(nearest.header_similarity(other.header) > own for other in tables)
    is_like = bool(nearest.roles.get("file")) and nearest.could_be(TableColumns(table.header, {}))
    is_other_format = table.is_standard and own < 0.5
    if is_like or not (has_a_closer or is_other_format):
        return nearest.roles, False
    skipped = (name for t in chooser.remembered.tables for name in t.roles.get("skipped", ()))
    return {"skipped": [n for n in skipped if any(covers(n, c) for c in table.header)]}, True


def _choice_error(
    tables: Sequence[Table], role: str, cause: str, columns: Sequence[str]
) -> InputError:
    subject = tables[0] if len(tables) == 1 else "the catalogue"
    return InputError(
        f"Choose a column with {_OPTIONS.get(role, f'--column {role}=NAME')}: {subject} {cause}. "
        f"Its columns are: {', '.join(dict.fromkeys(filter(None, columns))):.2000}."
    )
