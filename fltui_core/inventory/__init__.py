"""The user's devices: the inventory file, selectors, speed profiles and simulated populations."""
