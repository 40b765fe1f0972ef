"""Finds the column in which rows name their parents, and the column that it refers to."""

from collections.abc import Iterator, Sequence

from tgir.catalogue.columns import TableChoice
from tgir.catalogue.links.link import Link, is_key_name
from tgir.text import headers
from tgir.text.headers import POSSIBLE, USUAL
from tgir.text.spelling import column_key


def parent_links(source: TableChoice, tables: Sequence[TableChoice]) -> Iterator[Link]:
    """Settle a table's parent columns, and yield their links, those within the table first."""
    targets = [source, *(t for t in tables if t is not source and not source.table.is_standard)]
    if "parent" not in source.roles:
        fits = {column: headers.fit(column, "parent") for column in source.table.header}
        source.roles["parent"] = [column for column in fits if fits[column] == USUAL] or [
            column
            for column in fits
            if fits[column] == POSSIBLE and _leads_to_groups(_parent_link(source, column, source))
        ]
    for column in source.roles["parent"]:
        unfound = [entry for entry in source.table.entries if column in entry.cells]
        for target in targets:
            link = _parent_link(source, column, target) if unfound else None
            if link and any(map(link.follow, unfound)):
                unfound = [entry for entry in unfound if not link.follow(entry)]
                yield link


def _leads_to_groups(link: Link | None) -> bool:
    """Tell whether the rows that a column such as "Member of" leads to have no files themselves.

    Such a column often holds the number of a collection elsewhere, which a row may have by chance.
    """
    if link is None:
        return False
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
        and (key in given or is_key_name(key) or key in (target.file_guess or ()))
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
