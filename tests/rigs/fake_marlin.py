"""Marlin 2 on a pty, as its documentation describes it."""

import re
import time

from tests.rigs.fake_board import FakeBoard


class FakeMarlin(FakeBoard):
    def __init__(self, *, speed=1000.0, emergency_parser=True, has_switches=True):
        super().__init__("XYZ", speed)
        self.emergency_parser, self.has_switches = emergency_parser, has_switches
        self.unknown = {"G21"}
        self.halted = self._homed = False
        self._planned = dict(self.machine)
        self._waiting, self._chatted_s = None, 0

    def reboot(self):
        with self.lock:
            self._queue.clear()
            self.machine = dict.fromkeys(self.letters, 0.0)
            self._planned, self._waiting, self.halted = dict(self.machine), None, False
            self.say("\xfestart", "echo:Marlin 2.1.2", "echo:SD init fail")

    def _step(self, data):
        if self.halted:
            return
        self._buffer += data
        if self.emergency_parser and (urgent := re.search(rb"M410|M112", data)):
            self._stop(urgent[0].decode())
        if self._waiting and time.monotonic() - self._chatted_s > 0.05:
            self._chatted_s = time.monotonic()
            self.say("echo:busy: processing", " T:21.30 /0.00 B:20.95 /0.00 @:0 B@:0")
        while not self.halted:
            if self._waiting and not self._queue:
                if self._waiting == "G28":
                    self.machine = dict.fromkeys(self.letters, 0.0)
                    self._planned, self._homed = dict(self.machine), True
                self._waiting = None
                self.say("ok")
            if self._waiting or b"\n" not in self._buffer:
                break
            line, _, self._buffer = self._buffer.partition(b"\n")
            if text := line.decode().partition(";")[0].strip():
                self.lines.append(text)
                self._execute(*text.split())

    def _stop(self, code):
        self._queue.clear()
        self._planned = dict(self.machine)
        if code == "M112":
            self.halted = True
            self.say("Error:Printer halted. kill() called!")

    def _execute(self, code, *words):
        if code in self.unknown:
            self.say(f'echo:Unknown command: "{code}"')
        elif code == "M115":
            self.say("FIRMWARE_NAME:Marlin 2.1.2 (Jan  1 2024) PROTOCOL_VERSION:1.0")
            self.say(f"Cap:EMERGENCY_PARSER:{int(self.emergency_parser)}")
        elif code == "M114":
            planned = " ".join(f"{k}:{v:.2f}" for k, v in self._planned.items())
            counts = " ".join(f"{k}:{round(v * 80)}" for k, v in self.machine.items())
            self.say(f"{planned} E:0.00 Count {counts}")
        elif code in ("M410", "M112") or (code == "G28" and not self.has_switches):
            self._stop("M410" if code == "M410" else "M112")
        elif code == "G28":
            self._queue.append(({k: self.machine[k] - 5 - self.true[k] for k in words}, 500))
        elif code == "G1":
            goal = {word[0]: float(word[1:]) for word in words}
            feed = goal.pop("F")
            if self._homed:
                goal = {letter: min(max(value, 0), 200) for letter, value in goal.items()}
            self._planned |= goal
            self._enqueue(goal, feed)
        if code in ("G28", "M400") and code not in self.unknown:
            self._waiting = code
        elif not self.halted:
            self.say("ok P15 B3")
