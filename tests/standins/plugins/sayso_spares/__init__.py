"""Another package, with plug-ins that have only what the contracts name. Give its folder to `add_packages`."""
