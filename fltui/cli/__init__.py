"""Typer commands. Each imports what it needs when called, so that `--help` and `runs` stay quick."""
