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

-- The root is NULL for the pictures that were added from memory.
CREATE TABLE proposed_roles (
    root INTEGER UNIQUE REFERENCES roots ON DELETE CASCADE,
    proposal TEXT NOT NULL
);

-- The inverted index knows each value's source, so it must hear when a record gets another.
CREATE TRIGGER record_moved AFTER UPDATE OF root ON records WHEN new.root IS NOT old.root BEGIN
    DELETE FROM changes WHERE record = new.key;
    INSERT INTO changes (record) VALUES (new.key);
END;

-- The prints of a scan follow its own row in its segment, and `rows` says how many there are.
CREATE TABLE prints (
    record INTEGER PRIMARY KEY REFERENCES records ON DELETE CASCADE,
    boxes TEXT NOT NULL,
    are_stated INTEGER NOT NULL,
    rows INTEGER NOT NULL
);
