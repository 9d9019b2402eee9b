-- A turn's label and options became typed fields, and a session has a kind. upgrades.py converts each as it is read.
-- upgrades: journal entry
-- upgrades: inbox input
-- upgrades: record card
-- upgrades: record task
SELECT 1;
