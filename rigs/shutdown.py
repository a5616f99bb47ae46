"""Ending a program that drives devices: cleanly on request, and by force if a device hangs."""

import ctypes
import math
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from typing import Any, Self

import psutil

_GRACE_S = 10.0
_CLEANUP_S = 4.0
_STORE_TIMEOUT_S = 20.0
# Windows ends a process five seconds after its console was closed.
_CONSOLE_GRACE_S, _CONSOLE_LIMIT_S = 2.0, 4.5
_CTRL_C_EVENT, _CTRL_BREAK_EVENT = 0, 1
# Ctrl-Z is among them because a suspended program could not stop a move.
_SIGNALS = ("SIGINT", "SIGTERM", "SIGBREAK", "SIGHUP", "SIGQUIT", "SIGTSTP")


class Shutdown:
    """While it is entered, any request to end the program calls `stop`, which must not block.

    A second request calls `give_up`, which should end all waiting for devices. So does a timer,
    unless the request was Ctrl-C: only that comes from a person who can repeat it. If the block
    is still not left some seconds later, the process exits with status 1. In either case, the
    child processes that were started within the block are killed.
    """

    def __init__(
        self, stop: Callable[[], None], give_up: Callable[[], None] = lambda: None
    ) -> None:
        self.requested = False
        self._stop, self._give_up = stop, give_up
        # Each item is a grace period in seconds. Unlike an event, this is safe in a signal handler.
        self._requests: queue.SimpleQueue[float | None] = queue.SimpleQueue()
        self._finished = threading.Event()
        self._storing: set[Future[Any]] = set()
        self._earlier_children: set[psutil.Process] = set()
        self._handlers = ExitStack()

    def __enter__(self) -> Self:
        self._earlier_children = set(psutil.Process().children())
        threading.Thread(target=self._watch, name="shutdown", daemon=True).start()
        if threading.current_thread() is threading.main_thread():
            for name in _SIGNALS:
                self._install_handler(name)
        if sys.platform == "win32":
            routine = ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_ulong)(self._on_console_event)
            ctypes.windll.kernel32.SetConsoleCtrlHandler(routine, True)
            self._handlers.callback(ctypes.windll.kernel32.SetConsoleCtrlHandler, routine, False)
        return self

    def __exit__(self, *_: object) -> None:
        with self._handlers:
            if self.requested:
                self._kill_children()
            self._finished.set()
            self._requests.put(None)

    def force(self) -> None:
        """Act as a second Ctrl-C does."""
        self._request(0.0)

    def wait_for(self, storing: Future[Any]) -> None:
        """Delay a forced exit until this work is done, within a limit."""
        self._storing.add(storing)
        storing.add_done_callback(self._storing.discard)

    def _request(self, grace_s: float) -> None:
        self.requested = True
        self._requests.put(grace_s)

    def _install_handler(self, name: str) -> None:
        number = getattr(signal, name, None)
        if number is None or (name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN):
            return  # This system lacks the signal, or nohup has disabled it.
        before = signal.signal(number, lambda *_: self._on_signal(name))
        self._handlers.callback(signal.signal, number, signal.SIG_DFL if before is None else before)

    def _on_signal(self, name: str) -> None:
        # One closed terminal may send SIGHUP twice: from the shell and from the system.
        if self.requested and name != "SIGHUP":
            self.force()
        else:
            self._request(math.inf if name == "SIGINT" else _GRACE_S)

    def _on_console_event(self, event: int) -> bool:
        """Handle a console event. Windows calls this on its own thread, even if ours waits."""
        if event in (_CTRL_C_EVENT, _CTRL_BREAK_EVENT):
            self._on_signal("SIGINT" if event == _CTRL_C_EVENT else "SIGBREAK")
        else:  # Close, logoff or shutdown: the process ends as soon as this returns.
            self._request(_CONSOLE_GRACE_S)
            self._finished.wait(_CONSOLE_LIMIT_S)
        return True

    def _watch(self) -> None:
        grace_s = self._requests.get()
        if grace_s is None:
            return
        self._stop()
        deadline_s = time.monotonic() + grace_s
        while time.monotonic() < deadline_s:
            with suppress(queue.Empty):
                if (grace_s := self._requests.get(timeout=0.1)) is None:
                    return
                deadline_s = min(deadline_s, time.monotonic() + grace_s)
        self._give_up()
        if self._finished.wait(_CLEANUP_S):
            return
        wait(self._storing.copy(), _STORE_TIMEOUT_S)
        if not self._finished.is_set():
            self._kill_children()
            os._exit(1)

    def _kill_children(self) -> None:
        started = set(psutil.Process().children()) - self._earlier_children
        for child in list(started):
            with suppress(psutil.Error):
                started.update(child.children(recursive=True))
        for child in started:
            with suppress(psutil.Error):
                child.kill()
        psutil.wait_procs(started, timeout=0.5)
