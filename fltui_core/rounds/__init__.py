"""Runs fltui's built-in round loop, and records its results."""
