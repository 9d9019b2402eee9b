"""The backend for a Linux that allows no namespaces."""
