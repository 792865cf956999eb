"""Looks a board over and prepares it. Needs only the standard library, as it runs before anything is installed."""
