CREATE INDEX sessions_updated ON sessions (updated);
