"""Runs the real command on a pseudo-terminal."""

import os
import pty
import select
import signal
import subprocess
import sys
import termios
import time

_TAKE_TERMINAL = "import os, sys; os.login_tty(0); os.execv(sys.executable, [sys.executable, *sys.argv[1:]])"


class Terminal:
    def __init__(self, *arguments):
        self._master, self._slave = pty.openpty()
        termios.tcsetwinsize(self._slave, (30, 200))
        command = [sys.executable, "-c", _TAKE_TERMINAL, "-m", "fltui", *map(str, arguments)]
        self.process = subprocess.Popen(command, stdin=self._slave, env=os.environ | {"TERM": "xterm"})
        self.screen, self._seen = "", 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGKILL)
        self.process.wait()
        os.close(self._master)
        os.close(self._slave)

    @property
    def echoes(self):
        return bool(termios.tcgetattr(self._master)[3] & termios.ECHO)

    def answer(self, prompt, keys):
        self._read_until(lambda: prompt in self.screen[self._seen :] or self.process.poll() is not None)
        assert prompt in self.screen[self._seen :], self.screen
        self._seen = len(self.screen)
        os.write(self._master, keys.encode())

    def finish(self):
        self._read_until(lambda: self.process.poll() is not None and not self._ready())
        return self.process.returncode

    def _ready(self):
        return select.select([self._master], [], [], 0.05)[0]

    def _read_until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, self.screen
            if self._ready():
                self.screen += os.read(self._master, 65536).decode(errors="replace")
