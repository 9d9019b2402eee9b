"""What the console's pages of memory and skills share: editing a file, and finding the instances that have some."""
