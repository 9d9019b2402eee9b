"""`sayso doctor --live`: proves an installation with its real tokens and its real model."""
