"""Keeping the screen lit and the computer awake. Each block also ends when this process dies."""

import contextlib
import ctypes
import os
import subprocess
import sys
import time

_REASON = "A sweep is using the screen"
_BUS = "nimark-lab-awake"
_ES_CONTINUOUS, _ES_SYSTEM_REQUIRED, _ES_DISPLAY_REQUIRED = 0x80000000, 0x1, 0x2
_NUDGE_EVERY_S = 0.4


class Awake:
    """Blocks sleep by every means that this system offers, and lists them in `means`."""

    def __init__(self, x11: bool) -> None:
        self.means: list[str] = []
        self._child: subprocess.Popen[bytes] | None = None
        self._x11: tuple[ctypes.CDLL, ctypes.c_void_p] | None = None
        self._nudged = 0.0
        system: str = sys.platform
        if system == "win32":
            if _execution_state(_ES_CONTINUOUS | _ES_SYSTEM_REQUIRED | _ES_DISPLAY_REQUIRED):
                self.means.append("SetThreadExecutionState")
        elif system == "darwin":
            self._hold(["caffeinate", "-d", "-i", "cat"])
        else:
            self._hold(["systemd-inhibit", "--what=idle:sleep", f"--why={_REASON}", "cat"])
            self._ask_desktop()
            if x11:
                self._connect_x11()

    def nudge(self) -> None:
        """Restart X11's idle timer, which runs both its screen saver and its power saving."""
        if self._x11 and time.monotonic() - self._nudged > _NUDGE_EVERY_S:
            library, display = self._x11
            library.XResetScreenSaver(display)
            library.XFlush(display)
            self._nudged = time.monotonic()

    def release(self) -> None:
        if self._child:
            self._child.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._child.communicate(timeout=2)
        if self._x11:
            self._x11[0].XCloseDisplay(self._x11[1])
        if "SetThreadExecutionState" in self.means:
            _execution_state(_ES_CONTINUOUS)
        if "org.freedesktop.ScreenSaver" in self.means:
            from PySide6.QtDBus import QDBusConnection

            QDBusConnection.disconnectFromBus(_BUS)
        self._child, self._x11, self.means = None, None, []

    def _hold(self, command: list[str]) -> None:
        """The block lasts while `cat` runs, and `cat` runs while our end of its pipe is open."""
        try:
            self._child = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
            self._child.wait(timeout=0.15)
        except subprocess.TimeoutExpired:
            self.means.append(command[0])
        except OSError:
            pass

    def _ask_desktop(self) -> None:
        """GNOME and KDE keep their own idle timers, and lift this block when we disconnect."""
        if not os.environ.get("DBUS_SESSION_BUS_ADDRESS"):
            return
        try:
            from PySide6.QtDBus import QDBus, QDBusConnection, QDBusMessage
        except ImportError:
            return
        service = "org.freedesktop.ScreenSaver"
        bus = QDBusConnection.connectToBus(QDBusConnection.BusType.SessionBus, _BUS)
        call = QDBusMessage.createMethodCall(
            service, "/org/freedesktop/ScreenSaver", service, "Inhibit"
        )
        call.setArguments(["nimark-lab", _REASON])
        if bus.call(call, QDBus.CallMode.Block, 2000).type() == call.MessageType.ReplyMessage:
            self.means.append(service)
        else:
            QDBusConnection.disconnectFromBus(_BUS)

    def _connect_x11(self) -> None:
        try:
            library = ctypes.CDLL("libX11.so.6")
        except OSError:
            return
        library.XOpenDisplay.restype = ctypes.c_void_p
        if display := library.XOpenDisplay(None):
            self._x11 = library, ctypes.c_void_p(display)
            self.means.append("XResetScreenSaver")
            self.nudge()


def _execution_state(flags: int) -> bool:
    kernel = vars(ctypes)["windll"].kernel32
    return bool(kernel.SetThreadExecutionState(ctypes.c_uint(flags)))
