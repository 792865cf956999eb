"""Connects to a device as `ssh` would, with the same configuration, host keys, credentials and jump hosts."""

import logging

# paramiko logs a traceback for each failure that it also raises.
logging.getLogger("paramiko").addHandler(logging.NullHandler())
logging.getLogger("paramiko").propagate = False

USE_OPENSSH = 'Set transport = "openssh" for this device in the inventory.'
