"""Inspects and prepares a board. It needs only the standard library, as it runs before anything is installed."""
