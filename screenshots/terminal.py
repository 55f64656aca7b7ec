"""Runs a program in a pseudo-terminal, and keeps the screen that it draws."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time
from typing import Self

import pyte


class Terminal:
    def __init__(self, command: list[str], environment: dict[str, str], size: tuple[int, int]) -> None:
        columns, rows = size
        self.master, slave = pty.openpty()
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
        self.screen = pyte.Screen(columns, rows)
        self.stream = pyte.ByteStream(self.screen)
        self.process = subprocess.Popen(command, env=environment, stdin=slave, stdout=slave, stderr=slave, start_new_session=True)
        os.close(slave)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()
        os.close(self.master)

    def wait(self, seconds: float) -> None:
        """Reads for that long, and then to the end of the frame."""
        deadline = time.monotonic() + seconds
        while (ready := select.select([self.master], [], [], 0.03)[0]) or time.monotonic() < deadline:
            if ready:
                self.stream.feed(os.read(self.master, 1 << 16))

    def press(self, *keys: str) -> None:
        for key in keys:
            os.write(self.master, key.encode())
            self.wait(0.15)
