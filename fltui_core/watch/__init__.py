"""What the dashboard shows, worked out from a run's store. Imports nothing heavy."""
