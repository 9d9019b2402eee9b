"""The checks behind `sayso doctor` and `sayso setup`."""
