"""The way from the outbox to a chat: order, splitting, pacing, retries and previews."""
