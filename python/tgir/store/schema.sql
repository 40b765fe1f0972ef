-- Format 1. Released indexes must keep opening: formats.py migrates them, so never change this.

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

CREATE TABLE fields (
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    PRIMARY KEY (name, value, record)
) WITHOUT ROWID;
CREATE INDEX fields_by_record ON fields (record);

CREATE VIRTUAL TABLE keywords USING fts5 (
    caption,
    content = 'records',
    content_rowid = 'key',
    tokenize = 'porter unicode61 remove_diacritics 2'
);

CREATE TRIGGER record_added AFTER INSERT ON records BEGIN
    INSERT INTO keywords (rowid, caption) VALUES (new.key, new.caption);
END;

CREATE TRIGGER caption_changed AFTER UPDATE OF caption ON records
WHEN new.caption != old.caption BEGIN
    INSERT INTO keywords (keywords, rowid, caption) VALUES ('delete', old.key, old.caption);
    INSERT INTO keywords (rowid, caption) VALUES (new.key, new.caption);
END;

CREATE TRIGGER vectors_moved AFTER UPDATE OF segment ON records
WHEN new.segment != old.segment BEGIN
    INSERT INTO tombstones VALUES (old.segment, old.row);
END;

CREATE TRIGGER record_removed AFTER DELETE ON records BEGIN
    INSERT INTO keywords (keywords, rowid, caption) VALUES ('delete', old.key, old.caption);
    INSERT INTO tombstones VALUES (old.segment, old.row);
END;
