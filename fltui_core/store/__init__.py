"""A run's folder on disk: writing it, reading it, and its checkpoints and models."""
