"""Time as Sayso uses it: the zone that it works in, and how far the wall clock can be believed."""
