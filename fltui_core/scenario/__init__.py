"""Scenarios, which say what to run: their schema, overrides and sweeps."""
