"""What may run, and on whose say-so."""
