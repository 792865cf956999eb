"""Helpers that every other package uses: errors, units, paths, and reading the files that users write."""
