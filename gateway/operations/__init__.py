"""Looking after a Sayso: setting it up, checking it, reloading it, backing it up and keeping it bounded."""
