"""Unchanged Flower apps: reading one, and running its ServerApp against fltui's engines."""
