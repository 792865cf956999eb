"""Starts, resumes and queues runs, each in a process of its own."""
