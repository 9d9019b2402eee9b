-- All older data reads as it is. But an earlier release must not open this home: it would not keep `landmarks` up to
-- date or erase from it, and it would drop the fields and the records that it doesn't know.

-- These are filled in from `data` as a session is opened, and by backfill.py for those that are already here.
ALTER TABLE sessions ADD COLUMN root TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN kind TEXT NOT NULL DEFAULT '';
-- The first entry that backfill.py has yet to read. It is NULL once the session has all of its landmarks.
ALTER TABLE sessions ADD COLUMN backfill_from BIGINT DEFAULT 0;
CREATE INDEX sessions_root ON sessions (root) WHERE root <> '';
CREATE INDEX sessions_unindexed ON sessions (updated) WHERE backfill_from IS NOT NULL;

-- The places at which a search of all sessions can land. It is derived from the journal, and `sayso reindex` rebuilds it.
CREATE TABLE landmarks (
    id INTEGER PRIMARY KEY,
    session TEXT NOT NULL,
    seq BIGINT NOT NULL,
    person TEXT NOT NULL,
    name TEXT NOT NULL DEFAULT '',
    at DOUBLE PRECISION NOT NULL,
    terms TEXT NOT NULL,
    UNIQUE (session, seq)
);
INSERT INTO landmarks (session, seq, person, at, terms) SELECT id, -1, '', updated, '' FROM sessions;
CREATE INDEX landmarks_at ON landmarks (at);
CREATE INDEX landmarks_person ON landmarks (person) WHERE person <> '';

CREATE VIRTUAL TABLE landmark_terms USING fts5 (terms, content = '', detail = none, columnsize = 0, tokenize = 'ascii');

CREATE TRIGGER landmark_added AFTER INSERT ON landmarks WHEN new.terms <> '' BEGIN
    INSERT INTO landmark_terms (rowid, terms) VALUES (new.id, new.terms);
END;

CREATE TRIGGER landmark_filled AFTER UPDATE OF terms ON landmarks WHEN old.terms = '' AND new.terms <> '' BEGIN
    INSERT INTO landmark_terms (rowid, terms) VALUES (new.id, new.terms);
END;

CREATE TRIGGER landmark_removed AFTER DELETE ON landmarks WHEN old.terms <> '' BEGIN
    INSERT INTO landmark_terms (landmark_terms, rowid, terms) VALUES ('delete', old.id, old.terms);
END;
