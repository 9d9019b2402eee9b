"""What Sayso is compared with. Each file runs as a script, in a process of its own."""
