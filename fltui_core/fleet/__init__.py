"""Where to run: the inventory, device types, selectors, SSH, deploy and doctor."""
