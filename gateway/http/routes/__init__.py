"""The routes that belong to no feature with a folder of its own. `server.py` lists them all."""
