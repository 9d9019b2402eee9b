"""The memory, processes and disk that commands may use, and the watch on them."""
