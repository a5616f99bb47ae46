import ctypes
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest

from rigs.shutdown import Shutdown

CTRL_C, CTRL_BREAK, CLOSE, LOGOFF, SHUTDOWN = 0, 1, 2, 5, 6


@pytest.fixture
def console(monkeypatch):
    """The handlers that are registered with a stand-in for Windows."""
    handlers = []

    def register(routine, add):
        (handlers.append if add else handlers.remove)(routine)

    windll = SimpleNamespace(kernel32=SimpleNamespace(SetConsoleCtrlHandler=register))
    monkeypatch.setattr(ctypes, "windll", windll, raising=False)
    monkeypatch.setattr(ctypes, "WINFUNCTYPE", ctypes.CFUNCTYPE, raising=False)
    monkeypatch.setattr(sys, "platform", "win32")
    return handlers


@pytest.mark.parametrize("event", [CLOSE, LOGOFF, SHUTDOWN])
def test_windows_is_kept_from_ending_the_process_until_the_work_has_stopped(console, event):
    stopped, order = threading.Event(), []
    with Shutdown(stopped.set):
        (handler,) = console
        windows = threading.Thread(target=lambda: handler(event) and order.append("returned"))
        windows.start()
        assert stopped.wait(60)
        order.append("held")
    windows.join()
    assert (order, console) == (["held", "returned"], [])


@pytest.mark.parametrize("first", [CTRL_C, CTRL_BREAK])
def test_on_windows_one_key_stops_and_the_next_gives_up(console, first):
    stopped, given_up = threading.Event(), threading.Event()
    with Shutdown(stopped.set, given_up.set):
        assert console[0](first)
        assert stopped.wait(60)
        assert not given_up.is_set()
        assert console[0](CTRL_C)
        assert given_up.wait(60)


@pytest.mark.posix("signals")
def test_one_sigterm_ends_a_program_that_hangs_anywhere_once_its_photo_is_stored():
    program = """
import signal, threading, time
from concurrent.futures import Future
from rigs import shutdown
shutdown._GRACE_S = shutdown._CLEANUP_S = 0.05
storing = Future()
def store():
    time.sleep(0.5)
    print("stored", flush=True)
    storing.set_result(None)
give_up = threading.Thread(target=store).start
with shutdown.Shutdown(lambda: print("held", flush=True), give_up) as ending:
    ending.wait_for(storing)
    signal.raise_signal(signal.SIGTERM)
    time.sleep(300)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout.split(), done.stderr) == (1, ["held", "stored"], "")
