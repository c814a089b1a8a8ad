"""Drives a program on a pseudo-terminal, and reads its screen."""

import os
import sys
import time
from pathlib import Path

import pexpect
import psutil
import pyte

BIN = Path(sys.executable).parent
SUBJECTS = Path(__file__).with_name("subjects.py")


class Terminal:
    """Emulating the screen takes CPU, so it is done only when `text` is read."""

    def __init__(self, *command, size=(120, 36)):
        self._screen = pyte.Screen(*size)
        self._stream, self._unread = pyte.ByteStream(self._screen), []
        environment = os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
        self.started = time.perf_counter()
        self.child = pexpect.spawn(
            str(BIN / command[0]), list(map(str, command[1:])), env=environment, dimensions=size[::-1]
        )
        self.child.delaybeforesend = None
        self.process = psutil.Process(self.child.pid)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        if self.child.isalive():
            self.quit()

    def pump(self, seconds):
        end = time.perf_counter() + seconds
        while (left := end - time.perf_counter()) > 0:
            self._read(left)

    def _read(self, seconds):
        try:
            self._unread.append(self.child.read_nonblocking(1 << 16, seconds))
        except pexpect.TIMEOUT:
            return b""
        del self._unread[:-400]
        return self._unread[-1]

    def wait(self, *texts, since=None, limit=180):
        """Seconds until one of the texts is written. Each must be drawn in one style, or escapes would split it."""
        since, seen = since or time.perf_counter(), b""
        while not any(text.encode() in seen for text in texts):
            assert time.perf_counter() - since < limit, f"no {texts} in\n{self.text}"
            seen = seen[-200:] + self._read(1)
        return time.perf_counter() - since

    def press(self, keys):
        self.pump(0.01)
        self.child.send(keys)
        return time.perf_counter()

    @property
    def text(self):
        self._stream.feed(b"".join(self._unread))
        self._unread.clear()
        return "\n".join(self._screen.display)

    def quit(self, key="\x03"):
        """Seconds until the process has gone."""
        pressed = self.press(key)
        self.child.expect(pexpect.EOF, timeout=30)
        self.child.wait()
        return time.perf_counter() - pressed
