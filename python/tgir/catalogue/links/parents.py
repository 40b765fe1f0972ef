"""Finds the column in which rows name their parents, and the column that it refers to."""

from collections.abc import Iterator, Sequence

from tgir.catalogue.links.link import Link, is_key_name, is_title
from tgir.catalogue.table_choice import TableChoice
from tgir.text import headers
from tgir.text.headers import LOOSE, POSSIBLE, USUAL
from tgir.text.spelling import column_key


def parent_links(source: TableChoice, tables: Sequence[TableChoice]) -> Iterator[Link]:
    """Settle a table's parent columns, and yield their links, those within the table first."""
    targets = [source, *(t for t in tables if t is not source and not source.table.is_standard)]
    if "parent" not in source.roles:
        source.roles["parent"] = _propose_parent_columns(source)
    elif not (
        source.roles["parent"] or source.table.is_standard or "parent" in source.chooser.named
    ):
        source.chooser.notes.extend(
            f"Rows inherit nothing through {column!r}, as the index was built without it. "
            "If they should, name it with --column parent=NAME."
            for column in _propose_parent_columns(source)
        )
    for column in source.roles["parent"]:
        if headers.fit(column, "identifier") == USUAL:  # The user may name such a column too.
            yield Link(source, column, source, column, is_to_parent=True)
            continue
        unfound = [entry for entry in source.table.entries if column in entry.cells]
        for target in targets:
            if unfound and (link := _parent_link(source, column, target)):
                left = [entry for entry in unfound if not link.follow(entry)]
                if len(left) < len(unfound):
                    yield link
                unfound = left


def _propose_parent_columns(source: TableChoice) -> list[str]:
    """Return the columns that are named for parents, or else a column of hierarchical codes."""
    header, samples = source.table.header, source.table.samples
    usual = [column for column in header if headers.fit(column, "parent") == USUAL]
    if any(samples[column] for column in usual):
        return usual
    possible = [column for column in header if headers.fit(column, "parent") in (POSSIBLE, LOOSE)]
    if found := [c for c in possible if _leads_to_groups(_parent_link(source, c, source))]:
        return usual + found
    # Only a catalogue that has levels of description means a hierarchy by codes such as A/1/2.
    if usual or not any(headers.fit(column, "level") == USUAL for column in header):
        return usual
    codes = (column for column in header if headers.fit(column, "identifier") == USUAL)
    return [column for column in codes if Link(source, column, source, column).matches][:1]


def _leads_to_groups(link: Link | None) -> bool:
    """Tell whether the rows that a column such as "Member of" leads to have no files themselves.

    Such a column often holds the number of a collection elsewhere, which a row may have by chance.
    """
    if link is None:
        return False
    if column_key(link.key) in ("nodeid", "nid"):  # Islandora numbers collections and items as one.
        return True
    parents = {parent for entry in link.source.table.sample for parent in link.follow(entry)}
    files = [parent.values(*link.source.file_guess or ()) for parent in parents]
    names_a_file = link.source.chooser.names_a_file
    is_by_number = all(map(str.isdecimal, link.source.table.values(link.column)))
    return not is_by_number or 2 * sum(any(map(names_a_file, each)) for each in files) < len(files)


def _parent_link(source: TableChoice, column: str, target: TableChoice) -> Link | None:
    """Find the column of the target that a parent column refers to, such as "id"."""
    given = target.roles.get("key", ())
    keys = [
        key
        for key in target.table.header
        if key != column
        and (key in (*given, *(target.file_guess or ())) or is_key_name(key) or is_title(key))
        and headers.fit(key, "parent") is None
    ]

    def merit(link: Link) -> tuple[bool, bool, int]:
        # "parent_identifier" refers to "identifier", and AtoM's "parentId" to "legacyId".
        is_namesake = column_key(column).endswith(column_key(link.key).removeprefix("legacy"))
        return link.key in given, is_namesake, link.matches

    if target.table.is_standard:
        keys = list(target.table.roles.get("key", ()))
    links = (Link(source, column, target, key, is_to_parent=True) for key in keys)
    return max((link for link in links if link.matches), key=merit, default=None)
