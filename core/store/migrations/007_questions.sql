-- No table changes, and all older data reads as it is. But an earlier release must not open this home: it could not read
-- a call that waits for an answer or a turn that a process woke, and it would draw a question as if it were a card.
SELECT 1;
