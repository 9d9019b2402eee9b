"""What users' code and programs drive an agent with. `sayso.py` re-exports the public part."""
