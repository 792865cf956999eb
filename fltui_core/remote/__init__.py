"""Reaches a device, over SSH or as a local process, and talks to its agent."""
