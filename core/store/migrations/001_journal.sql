CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    instance TEXT NOT NULL,
    lane TEXT NOT NULL,
    data TEXT NOT NULL,
    next_seq BIGINT NOT NULL DEFAULT 0,
    start_seq BIGINT NOT NULL DEFAULT 0,
    busy INTEGER NOT NULL DEFAULT 0,
    updated DOUBLE PRECISION NOT NULL
);
CREATE INDEX sessions_instance ON sessions (instance);
CREATE INDEX sessions_lane ON sessions (lane);
CREATE INDEX sessions_busy ON sessions (id) WHERE busy = 1;

CREATE TABLE journal (
    session TEXT NOT NULL,
    seq BIGINT NOT NULL,
    data TEXT NOT NULL,
    PRIMARY KEY (session, seq)
);

CREATE TABLE inbox (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    session TEXT NOT NULL,
    batch TEXT NOT NULL,
    due DOUBLE PRECISION NOT NULL,
    data TEXT NOT NULL
);
CREATE INDEX inbox_session ON inbox (session);
CREATE INDEX inbox_due ON inbox (due);

CREATE TABLE outbox (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    platform TEXT NOT NULL,
    lane TEXT NOT NULL,
    session TEXT NOT NULL,
    data TEXT NOT NULL,
    parts INTEGER NOT NULL DEFAULT 0,
    error TEXT NOT NULL DEFAULT '',
    at DOUBLE PRECISION NOT NULL
);
CREATE INDEX outbox_lane ON outbox (lane);

CREATE TABLE claims (
    key TEXT PRIMARY KEY,
    at DOUBLE PRECISION NOT NULL
);

CREATE TABLE records (
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    data TEXT NOT NULL,
    scope TEXT NOT NULL,
    tag TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    version BIGINT NOT NULL,
    PRIMARY KEY (kind, key)
);
CREATE INDEX records_scope ON records (scope, kind, at);
CREATE INDEX records_tag ON records (kind, tag, at);

CREATE TABLE counters (
    key TEXT PRIMARY KEY,
    amount DOUBLE PRECISION NOT NULL
);
