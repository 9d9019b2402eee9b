"""Another package, with plug-ins that have only what the contracts name. Put its folder on `PYTHONPATH`."""
