-- What format 2 adds to schema.sql.

CREATE TABLE marks (
    record INTEGER PRIMARY KEY REFERENCES records ON DELETE CASCADE,
    checksum INTEGER NOT NULL,
    deferred INTEGER NOT NULL,
    blank INTEGER NOT NULL
);
CREATE INDEX blank_marks ON marks (record) WHERE blank;

CREATE TABLE failures (id TEXT PRIMARY KEY, root INTEGER REFERENCES roots, reason TEXT NOT NULL);
