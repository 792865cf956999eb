"""A run: its process, store and checkpoints, and the sweep queue."""
