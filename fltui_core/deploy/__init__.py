"""Examines a board and installs what it needs to train."""
