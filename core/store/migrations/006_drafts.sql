-- No table changes, and all older data reads as it is. But an earlier release must not open this home: it would not see
-- the drafts that wait, and it would read a card or a call that stands for several as if it stood for one.
SELECT 1;
