-- Both tables are derived from the journal, and `sayso reindex` rebuilds them.
CREATE TABLE passages (
    id INTEGER PRIMARY KEY,
    instance TEXT NOT NULL,
    session TEXT NOT NULL,
    seq BIGINT NOT NULL,
    terms TEXT NOT NULL,
    UNIQUE (session, seq)
);

CREATE TABLE vectors (
    session TEXT NOT NULL,
    seq BIGINT NOT NULL,
    part INTEGER NOT NULL,
    instance TEXT NOT NULL,
    model TEXT NOT NULL,
    signs BYTEA NOT NULL,
    data BYTEA NOT NULL,
    PRIMARY KEY (session, seq, part)
);
CREATE INDEX vectors_scan ON vectors (instance, model, signs, session, seq, part);
