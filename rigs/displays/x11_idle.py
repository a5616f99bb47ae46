"""Restarting the X server's own idle timer, which runs its screen saver and its power saving.

wakepy asks the desktop. A kiosk with a bare window manager has none, and the server blanks it.
"""

import ctypes
import time

_RESET_EVERY_S = 0.4


class IdleTimer:
    def __init__(self) -> None:
        self._x11 = ctypes.CDLL("libX11.so.6")  # Qt's xcb plugin has already loaded it.
        self._x11.XOpenDisplay.restype = ctypes.c_void_p
        self._display = ctypes.c_void_p(self._x11.XOpenDisplay(None))
        self._reset_s = 0.0

    def reset(self) -> None:
        if self._display and time.monotonic() - self._reset_s > _RESET_EVERY_S:
            self._x11.XResetScreenSaver(self._display)
            self._x11.XFlush(self._display)
            self._reset_s = time.monotonic()

    def close(self) -> None:
        if self._display:
            self._x11.XCloseDisplay(self._display)
            self._display = ctypes.c_void_p()
