-- PostgreSQL's index of `passages.terms`. Each term is filed under a hash of its instance, so a
-- search never reads another instance's postings.
CREATE FUNCTION postings(instance TEXT, terms TEXT) RETURNS TEXT[] LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN string_to_array(substr(replace(' ' || terms, ' ', ' ' || to_hex(hashtextextended(instance, 0)) || 'x'), 2), ' ');

CREATE INDEX passages_postings ON passages USING gin (postings(instance, terms));
