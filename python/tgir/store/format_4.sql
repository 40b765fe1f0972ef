-- What format 4 adds to format_3.sql. docs/reference/index-format.md describes each table.

CREATE TABLE catalogue_columns (
    root INTEGER PRIMARY KEY REFERENCES roots ON DELETE CASCADE,
    chosen TEXT NOT NULL
);

CREATE TABLE matched_rows (id_digest TEXT PRIMARY KEY, fit TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE catalogue_cells (
    record INTEGER PRIMARY KEY REFERENCES records ON DELETE CASCADE,
    digests TEXT,
    disputes TEXT
);
