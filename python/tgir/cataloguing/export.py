"""A cataloguer's decisions as a table that the archive's own catalogue can import."""

import re
from collections.abc import Mapping

from tgir.catalogue.choices import RowFit, digest_of
from tgir.cataloguing.cells import ROLES, Catalogue, cell_text
from tgir.store import Reader, StoredRecord
from tgir.text.headers import USUAL, fit

DEFAULT_FILE_HEADER = "image"


def catalogue_rows(reader: Reader, changes: Mapping[str, Mapping[str, str]]) -> list[list[str]]:
    """Return a header, and a row for each record with its identifiers and its changed cells.

    A cell that is not changed keeps the record's present value, as an import may take an empty one
    for a deletion.
    """
    catalogue, records = Catalogue.read(reader), reader.records_by_id(list(changes))
    fits = reader.row_fits(records)
    file_headers = (
        header for roles in catalogue.roles.values() for header in roles.get("file", ())
    )
    usual_header = next(file_headers, DEFAULT_FILE_HEADER)
    names, present = [], []
    for name in changes:
        if record := records.get(name):
            header = [*catalogue.columns(record.source.root, "file"), usual_header][0]
            cells = {k: cell_text(v) for k, v in record.metadata.items()}
            identifiers = {k: v for k, v in cells.items() if fit(k, "identifier") == USUAL}
            names.append({header: _file_cell(record, fits.get(name)), **identifiers})
            present.append(
                _under_other_headers(catalogue, record) | cells | catalogue.cells(record, "title")
            )
        else:  # It has gone since, but the decision is not lost.
            names.append({usual_header: name})
            present.append({})
    headers = list(dict.fromkeys(h for each in (*names, *changes.values()) for h in each))
    rows = (
        {**old, **new, **own}
        for old, new, own in zip(present, changes.values(), names, strict=True)
    )
    return [headers, *([row.get(header, "") for header in headers] for row in rows)]


def _under_other_headers(catalogue: Catalogue, record: StoredRecord) -> dict[str, str]:
    """Return a record's values under the headers that other catalogues have for their roles."""
    return {
        header: catalogue.text(record, role)
        for role in ROLES
        for root in catalogue.roles
        for header in catalogue.columns(root, role)[:1]
        if header not in catalogue.columns(record.source.root, role)
    }


def _file_cell(record: StoredRecord, row: RowFit | None) -> str:
    """Return what the record's row calls its file, or else its path within its folder.

    The index keeps only a digest of that cell. It is nearly always a part of the file's path, such
    as the inventory number "C02296" of "C02296_001.jpg", so the parts are tried against it.
    """
    source = record.source
    path = str(source.path) if source.has_files and source.path and not source.page else record.id
    whole = str(source.file or path)
    edges = sorted({0, len(whole), *(e for m in re.finditer(r"[\W_]", whole) for e in m.span())})
    parts = (whole[start:end] for start in reversed(edges) for end in edges if start < end)
    return next((part for part in parts if digest_of(part) in row.names), path) if row else path
