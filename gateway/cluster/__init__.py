"""The daemon as one process of a cluster. Only a cluster imports it."""
