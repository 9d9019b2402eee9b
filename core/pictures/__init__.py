"""Pictures for models and cards: fitting them, and keeping them in the store."""
