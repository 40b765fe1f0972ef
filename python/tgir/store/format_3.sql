-- What format 3 adds to format_2.sql.

CREATE TABLE provenance (
    record INTEGER PRIMARY KEY REFERENCES records ON DELETE CASCADE,
    caption_by TEXT NOT NULL,
    fields_by TEXT NOT NULL
);

CREATE TABLE frames (record INTEGER PRIMARY KEY REFERENCES records ON DELETE CASCADE, box TEXT NOT NULL);

CREATE TABLE withdrawn (digest BLOB PRIMARY KEY) WITHOUT ROWID;

CREATE INDEX records_by_root ON records (root);

CREATE TABLE lettering (
    record INTEGER PRIMARY KEY REFERENCES records ON DELETE CASCADE,
    lines TEXT NOT NULL,
    words TEXT NOT NULL
);

-- Words and filters are derived from this log, and no longer kept in the database.
CREATE TABLE commits (number INTEGER PRIMARY KEY, token TEXT NOT NULL UNIQUE);
CREATE TABLE changes (number INTEGER PRIMARY KEY AUTOINCREMENT, record INTEGER NOT NULL UNIQUE);
INSERT INTO changes SELECT key, key FROM records;

DROP TRIGGER IF EXISTS record_added;
DROP TRIGGER IF EXISTS caption_changed;
DROP TRIGGER IF EXISTS record_removed;
DROP TABLE IF EXISTS keywords;
DROP TABLE IF EXISTS fields;

CREATE TRIGGER record_added AFTER INSERT ON records BEGIN
    INSERT INTO changes (record) VALUES (new.key);
END;

CREATE TRIGGER record_changed AFTER UPDATE OF id, caption, metadata ON records BEGIN
    DELETE FROM changes WHERE record = new.key;
    INSERT INTO changes (record) VALUES (new.key);
END;

CREATE TRIGGER record_removed AFTER DELETE ON records BEGIN
    DELETE FROM changes WHERE record = old.key;
    INSERT INTO changes (record) VALUES (old.key);
    INSERT INTO tombstones VALUES (old.segment, old.row);
END;
