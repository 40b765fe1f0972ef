-- What is still in use of format 1. A new index starts from this, and formats.py migrates it as it
-- does a released one, so a change to the schema belongs in the newest format's script.

CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE roots (key INTEGER PRIMARY KEY, path BLOB NOT NULL UNIQUE);

CREATE TABLE segments (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    file TEXT NOT NULL UNIQUE,
    rows INTEGER NOT NULL,
    sha256 TEXT NOT NULL
);

CREATE TABLE tombstones (
    segment INTEGER NOT NULL REFERENCES segments ON DELETE CASCADE,
    row INTEGER NOT NULL,
    PRIMARY KEY (segment, row)
) WITHOUT ROWID;

CREATE TABLE records (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    caption TEXT NOT NULL,
    metadata TEXT NOT NULL,
    root INTEGER REFERENCES roots,
    path BLOB,
    page INTEGER NOT NULL,
    stamp TEXT,
    fingerprint TEXT NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    segment INTEGER NOT NULL REFERENCES segments,
    row INTEGER NOT NULL
);
CREATE INDEX records_by_segment ON records (segment);

CREATE TRIGGER vectors_moved AFTER UPDATE OF segment ON records
WHEN new.segment != old.segment BEGIN
    INSERT INTO tombstones VALUES (old.segment, old.row);
END;
