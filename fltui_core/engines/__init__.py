"""The plan, and the ways to reach clients."""
