"""One screen for each page."""
