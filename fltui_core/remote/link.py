"""A link is a command's stdin and stdout, wherever the command runs."""

from typing import Protocol


class Link(Protocol):
    """One thread may read while another writes. `close`, from any thread, unblocks both."""

    def read(self, limit: int) -> bytes:
        """Wait for between 1 and `limit` bytes. Empty once the command or the connection has ended."""

    def write(self, data: bytes | memoryview) -> None:
        """Send all of `data`, or raise OSError."""

    def close(self) -> None:
        """End the command and release the connection. Never blocks for long, and may be repeated."""

    def exit_reason(self) -> str:
        """Why the link ended, in a sentence: exit status or signal, and the last of stderr."""
