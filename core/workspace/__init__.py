"""An instance's files: reading, walking and comparing them, and undoing changes to them."""
