-- SQLite's index of `passages.terms`. Each term is filed under its instance, so a search never
-- reads another instance's postings, and costs the same however many there are.
CREATE VIRTUAL TABLE postings USING fts5 (terms, content = '', detail = none, columnsize = 0, tokenize = 'ascii');

CREATE TRIGGER passage_added AFTER INSERT ON passages BEGIN
    INSERT INTO postings (rowid, terms)
    VALUES (new.id, replace(' ' || new.terms, ' ', ' ' || hex(new.instance) || 'x'));
END;

CREATE TRIGGER passage_removed AFTER DELETE ON passages WHEN old.terms <> '' BEGIN
    INSERT INTO postings (postings, rowid, terms)
    VALUES ('delete', old.id, replace(' ' || old.terms, ' ', ' ' || hex(old.instance) || 'x'));
END;
