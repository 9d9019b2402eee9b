"""What `sayso.testing` gives: the contract suite for channels, and all that it runs on. The daemon never imports it."""
