"""Runs sessions on many processes, through Temporal and PostgreSQL. Only a cluster imports it."""
