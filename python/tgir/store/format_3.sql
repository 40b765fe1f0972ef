-- What format 3 adds to format_2.sql.

CREATE TABLE provenance (
    record INTEGER PRIMARY KEY REFERENCES records ON DELETE CASCADE,
    caption_by TEXT NOT NULL,
    fields_by TEXT NOT NULL
);

CREATE TABLE frames (record INTEGER PRIMARY KEY REFERENCES records ON DELETE CASCADE, box TEXT NOT NULL);

CREATE TABLE withdrawn (digest BLOB PRIMARY KEY) WITHOUT ROWID;

CREATE INDEX records_by_root ON records (root);
