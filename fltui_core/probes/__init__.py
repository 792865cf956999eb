"""Measures boards outside a run: their speed, the cost of each model on them, and the data that they hold."""
