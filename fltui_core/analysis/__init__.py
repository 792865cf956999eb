"""Metrics, comparisons and reports, all read from runs' stores."""
