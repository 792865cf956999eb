"""Connects to a device, over SSH or as a local process, and communicates with its agent."""
