"""What the fake boards of all firmwares share: a pty, a clock and moving axes."""

import math
import os
import select
import threading
import time

import pytest


class FakeBoard:
    """`port` is for the driver. `true` is where the axes really are, whatever the board believes.

    `path` has `true` at the end of each move, and `fastest` each axis's top speed per minute.
    Motion runs `speed` times as fast as its feed says. Use it as a context manager.
    """

    def __init__(self, letters, speed):
        if os.name != "posix":
            pytest.skip("needs a pty")
        import pty
        import tty

        self.letters, self.speed = letters, speed
        self.true = dict.fromkeys(letters, 0.0)
        self.machine = dict.fromkeys(letters, 0.0)
        self.lines = []
        self.received = b""
        self.goals, self.path = [], []
        self.fastest = dict.fromkeys(letters, 0.0)
        self.mute = False
        self.lock = threading.RLock()
        self._queue, self._buffer, self._paused = [], b"", False
        self._master, self._slave = pty.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        self.port = os.ttyname(self._slave)
        self._running = True
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.unplug()

    def unplug(self):
        if self._running:
            self._running = False
            self._thread.join()
            os.close(self._master)
            os.close(self._slave)

    @property
    def moving(self):
        return bool(self._queue) and not self._paused

    def say(self, *lines):
        if not self.mute:
            os.write(self._master, b"".join(line.encode("latin-1") + b"\r\n" for line in lines))

    def _enqueue(self, goal, feed_per_min):
        self.goals.append(goal)
        self._queue.append((goal, feed_per_min))

    def _run(self):
        before_s = time.monotonic()
        while self._running:
            readable = select.select([self._master], [], [], 0.004 if self._busy() else 0.05)[0]
            with self.lock:
                now_s = time.monotonic()
                self._advance((now_s - before_s) * self.speed)
                before_s = now_s
                data = os.read(self._master, 4096) if readable else b""
                self.received += data
                self._step(data)

    def _advance(self, elapsed_s):
        if not self.moving:
            return
        goal, feed_per_min = self._queue[0]
        length = math.dist(goal.values(), [self.machine[letter] for letter in goal])
        share = min(elapsed_s * feed_per_min / 60 / length, 1) if length else 1
        for letter, value in goal.items():
            change = (value - self.machine[letter]) * share
            if change:
                speed = abs(value - self.machine[letter]) / length * feed_per_min
                self.fastest[letter] = max(self.fastest[letter], speed)
            self.true[letter] += change
            self.machine[letter] = value if share == 1 else self.machine[letter] + change
        if share == 1:
            self._queue.pop(0)
            self.path.append(dict(self.true))

    def _busy(self):
        return self.moving

    def _step(self, data):
        raise NotImplementedError
