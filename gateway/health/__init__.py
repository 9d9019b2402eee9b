"""Whether Sayso works: faults, the one verdict on them, alerts to owners, and metrics."""
