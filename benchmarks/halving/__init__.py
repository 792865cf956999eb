"""Sets tuning by successive halving beside the full grid, on real data."""
