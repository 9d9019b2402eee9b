"""The sandbox of macOS. It has never been run on a Mac, so it is used only when chosen, and after the probe."""
