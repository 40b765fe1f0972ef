"""Finds how the rows of a catalogue's tables refer to one another.

There are two kinds of link. A row may name its parent, which is usually in the same table. And two
tables may share a column, as a table of media shares each object's number with a table of objects.
Tables that are not linked are simply more rows of the catalogue.
"""

from collections import defaultdict
from collections.abc import Sequence

from tgir.catalogue.links.joins import Files, TablePair, how_it_names_files
from tgir.catalogue.links.link import Link
from tgir.catalogue.links.parents import parent_links
from tgir.catalogue.table_choice import TableChoice
from tgir.errors import InputError

__all__ = ["Link", "find_links"]


def find_links(tables: Sequence[TableChoice]) -> tuple[list[TableChoice], list[Link]]:
    """Link the tables, and settle their roles "parent" and "key".

    Returns:
        The main tables, whose rows name the files, and the links that lead from them to others.

    Raises:
        InputError: A table that was joined to these before is no longer there.
    """
    to_parents = [link for table in tables for link in parent_links(table, tables)]
    files = {table: how_it_names_files(table) for table in tables}
    # A table that lists files and has no captions is one of media, and refers to the others.
    waiting = sorted(
        tables, key=lambda t: (-files[t], bool(t.caption_role) == (files[t] == Files.LISTED))
    )
    mains, joins, partners = [], list[Link](), set[TableChoice]()
    while waiting:
        waiting.remove(source := next((t for t in waiting if t in partners), waiting[0]))
        if source not in partners:
            mains.append(source)
        parents = {link.target for link in to_parents if link.source is source}
        partners |= {table for table in parents & set(waiting) if files[table] != Files.LISTED}
        # A second table of media may refer to the same objects as the first.
        for target in [*waiting, *(partners.difference(waiting) if source in mains else ())]:
            pair = TablePair(source, target, files[source], files[target])
            if target not in parents and (link := pair.join()):
                joins.append(link)
                partners.add(target)

    keys: dict[TableChoice, list[str]] = defaultdict(list)
    for link in (*joins, *to_parents):
        keys[link.target].append(link.key)
        keys[link.source] += [link.column] * (not link.is_to_parent)
    for table in tables:
        _require_former_joins(table, tables, keys[table])
        # The key that parents are named by is kept through exports in which no row has one.
        kept = table.roles.get("key", []) if table.roles["parent"] else []
        table.roles["key"] = list(dict.fromkeys([*kept, *keys[table]]))
    return [table for table in tables if table in mains], [*joins, *to_parents]


def _require_former_joins(
    table: TableChoice, tables: Sequence[TableChoice], used: Sequence[str]
) -> None:
    """Refuse to go on without a table that was joined before, as it may have closed records."""
    chooser, keys = table.chooser, table.roles.get("key")
    if not keys or "key" in chooser.named:
        return
    may_be_for_parents = (
        table.roles["parent"] or "parent" in chooser.named or table.table.is_standard
    )
    is_one_gone = chooser.remembered.misses_a_join([each.table.header for each in tables])
    if is_one_gone or not (used or may_be_for_parents):
        raise InputError(
            f"{table.table} was joined by {' and '.join(map(repr, keys))} to a table that is now "
            "missing, or that shares no value with it. Give that with --captions, or give "
            "--column key= to go on without it."
        )
