"""Computes what the dashboard shows from a run's store. It imports no slow-loading libraries."""
