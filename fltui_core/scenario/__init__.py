"""What to run: the scenario schema, overrides and sweeps."""
