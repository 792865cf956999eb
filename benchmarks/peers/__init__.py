"""Compares fltui with other tools (its peers) on the same work. docs/performance.md has the results."""
