"""fltui's own round loop, and what it records."""
