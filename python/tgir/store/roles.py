"""The roles of each source's columns, as the database holds them.

A catalogue's roles are stored with its choice of columns. Fields also arrive without a catalogue:
from a program, from a picture's own file, or in an index of an earlier format. The table
`proposed_roles` holds a proposal for those, which is made once, when a source first has the field.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from tgir.catalogue.choices import TableColumns
from tgir.catalogue.roles import ROLES, Roles, propose_roles
from tgir.store.filters import comparable, items_of
from tgir.store.log import parsed_object
from tgir.text.headers import is_named_for_dates

QUERY_ROLES = ("date", "creator", "place", "subject")
"""The roles that a filter, a facet or a sort takes as if they were fields."""
SAMPLED_RECORDS = 2000


@dataclass(frozen=True)
class Proposal:
    """The roles that have been proposed for one source's fields."""

    judged: Sequence[str] = ()
    """The fields whose role, or lack of one, is settled."""
    roles: Roles = field(default_factory=dict)

    def extended(self, records: Sequence[Mapping[str, Any]]) -> Self:
        """Return this proposal with roles for the new fields in these records' metadata."""
        if not (new := {name for metadata in records for name in metadata} - set(self.judged)):
            return self
        samples = defaultdict(list)
        for metadata in records:
            for name, value in metadata.items():
                for text in filter(None, map(str, items_of(value))):
                    samples[name].append(text)
        new &= samples.keys()
        undecided = set(map(comparable, new)) - set(map(comparable, self.judged))
        roles = joined_roles([self.roles, only_columns(propose_roles(samples), undecided)])
        if "date" not in roles:  # A first record's year may be "unknown", which settles nothing.
            new = {name for name in new if not is_named_for_dates(name)}
        return type(self)(sorted({*self.judged, *new}), roles)

    def only(self, names: Sequence[str]) -> Self:
        """Return this proposal without any field but these."""
        return type(self)(names, only_columns(self.roles, set(map(comparable, names))))

    def to_json(self) -> str:
        """Return the proposal as the JSON text that an index stores."""
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Read what `to_json` wrote. Garbled text raises ValueError or TypeError."""
        stored = cls(**json.loads(text))
        return cls(list(stored.judged), joined_roles([dict(stored.roles)]))


def settled_roles(tables: Sequence[TableColumns], proposed: Roles) -> dict[str, list[str]]:
    """Return a source's roles: its catalogue's, and the proposed ones of all other fields."""
    chosen = joined_roles(table.roles for table in tables)
    catalogued = [name for table in tables for name in table.header]
    taken = set(map(comparable, [*catalogued, *(n for names in chosen.values() for n in names)]))
    others = {comparable(name) for names in proposed.values() for name in names} - taken
    # IIIF has no header, and stores only the roles that its user has named. Those are complete.
    named = {role for table in tables if not table.header for role in table.roles}
    still_open = {role: names for role, names in proposed.items() if role not in named}
    return joined_roles([chosen, only_columns(still_open, others)])


def only_columns(roles: Roles, kept: Container[str]) -> dict[str, list[str]]:
    """Cut roles down to the columns whose comparable names are `kept`."""
    cut = {role: [n for n in names if comparable(n) in kept] for role, names in roles.items()}
    return joined_roles([cut])


def sampled_proposals(database: sqlite3.Connection) -> dict[int | None, Proposal]:
    """Propose roles from an even sample of each source's records, by the key of its root.

    This serves an index from before format 4, whether it is being read or migrated.
    """
    proposals = {}
    by_root = "SELECT root, json_group_array(key) FROM main.records GROUP BY root"
    query = """SELECT CAST(metadata AS BLOB) FROM main.records
        WHERE key IN (SELECT value FROM json_each(?))"""
    for root, listed in database.execute(by_root).fetchall():
        keys = sorted(json.loads(listed))
        rows = database.execute(query, [json.dumps(keys[:: len(keys) // SAMPLED_RECORDS + 1])])
        proposals[root] = Proposal().extended([parsed_object(text) for (text,) in rows])
    return proposals


def store_proposal(database: sqlite3.Connection, root: int | None, proposal: Proposal) -> None:
    """Replace a source's proposal, within the caller's transaction."""
    # REPLACE would not do, as the NULL root of pictures from memory conflicts with no row.
    database.execute("DELETE FROM proposed_roles WHERE root IS ?", [root])
    database.execute("INSERT INTO proposed_roles VALUES (?, ?)", [root, proposal.to_json()])


def joined_roles(several: Iterable[Roles]) -> dict[str, list[str]]:
    """Return the columns that any of these gives each role, in the order of `ROLES`."""
    several = list(several)
    columns = {role: [name for each in several for name in each.get(role, ())] for role in ROLES}
    return {role: list(dict.fromkeys(names)) for role, names in columns.items() if names}
