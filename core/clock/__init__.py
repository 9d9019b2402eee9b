"""Time as Sayso uses it: zones and their names, and how far the wall clock can be believed."""
