"""Computes metrics, comparisons and reports from the stores of runs."""
