"""A link to a command that runs over paramiko."""

import threading

import paramiko

from fltui_core.common.errors import DeviceError
from fltui_core.remote.process import StderrTail, describe_ending
from fltui_core.remote.ssh.connection import WINDOW_BYTES, connect
from fltui_core.remote.ssh.secrets import Access
from fltui_core.remote.ssh.target import Target

_SEND_BYTES = 32 * 1024
_BATCH_BYTES = 2**18
_GRACE_S = 2.0
_IDLE_WAKE_S = 10.0


class ChannelLink:
    """Connects to `target` with paramiko, and runs `command` there."""

    def __init__(self, target: Target, access: Access, command: str) -> None:
        self._access = access  # keeps its jump hosts connected
        self._connection = connect(target, access)
        # paramiko would wait for ever for the answer to a request.
        watchdog = threading.Timer(4 * target.timeout, self.close)
        watchdog.daemon = True
        watchdog.start()
        try:
            self._channel = self._connection.transport.open_session()
            for assignment in target.options.get("setenv", []):
                self._channel.set_environment_variable(*assignment.split("=", 1))
            self._channel.exec_command(command)
        except (paramiko.SSHException, EOFError, OSError) as error:
            self.close()
            fix = f"Check that `ssh {target.destination} true` works."
            raise DeviceError(f"{target.address} let us log in but would not run a command: {error}", fix) from None
        finally:
            watchdog.cancel()
        self._unread = memoryview(b"")
        self._stderr = StderrTail(self._channel.recv_stderr)

    def wake_rarely(self) -> None:
        """Saves CPU on a link that is mostly idle. paramiko otherwise wakes ten times a second, to notice a close."""
        self._connection.socket.settimeout(_IDLE_WAKE_S)

    def read(self, limit: int) -> bytes:
        return bytes(self._take(limit))

    def read_into(self, buffer: memoryview) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _take(self, limit: int) -> memoryview:
        try:  # It takes all that has arrived, because paramiko moves the rest of its buffer after each partial read.
            unread = self._unread or memoryview(self._channel.recv(WINDOW_BYTES))
        except (paramiko.SSHException, EOFError, OSError):
            return memoryview(b"")
        self._unread = unread[limit:] or memoryview(b"")  # An empty slice would keep the whole buffer alive.
        return unread[:limit]

    def write(self, data: bytes | memoryview) -> None:
        view = memoryview(data).cast("B")
        try:
            while view:
                with self._connection.socket.gathering():
                    view = view[self._send_batch(view[:_BATCH_BYTES]) :]
        except (paramiko.SSHException, EOFError) as error:
            raise BrokenPipeError("the SSH channel is closed") from error

    def _send_batch(self, batch: memoryview) -> int:
        """Sends as much of `batch` as the SSH window allows, and returns the number of bytes sent.

        It never waits for the window while packets are buffered, because the window cannot open until they are sent.
        """
        done = 0
        while not done or (done < len(batch) and self._channel.send_ready()):
            sent = self._channel.send(bytes(batch[done : done + _SEND_BYTES]))
            if not sent or not self._connection.transport.is_active():
                raise EOFError
            done += sent
        return done

    def close(self) -> None:
        # Behind a jump host, closing sends a message, which waits if that connection is stuck.
        closing = threading.Thread(target=self._connection.close, daemon=True)
        closing.start()
        closing.join(_GRACE_S)

    def exit_reason(self) -> str:
        self._channel.status_event.wait(_GRACE_S)
        status = self._channel.exit_status
        return describe_ending(None if status < 0 else status, self._stderr.text())
