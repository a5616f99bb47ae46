"""A real Chromium that can reach nothing but loopback."""

import contextlib
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import sync_playwright

from tests.rigs.xvfb import no_desktop

_OFFLINE = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@contextlib.contextmanager
def running_chromium(program, folder, arguments=()):
    """Headless, and worked through Playwright."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program("chromium"),
            args=[*_OFFLINE, *arguments],
            env=os.environ | no_desktop(folder) | {"XDG_CONFIG_HOME": str(folder)},
            timeout=120_000,
        )
        yield browser
        browser.close()


@contextlib.contextmanager
def chromium_window(program, xvfb, folder, url, arguments=()):
    """As a person starts it. Under Playwright, a page's full screen would stay within its tab."""
    quiet = ["--no-first-run", "--disable-background-networking", "--disable-component-update"]
    plain = ["--no-sandbox", "--test-type", "--disable-gpu", "--password-store=basic"]
    process = subprocess.Popen(
        [program("chromium"), *_OFFLINE, *quiet, *plain, *arguments, url],
        env=os.environ | xvfb.env | {"HOME": str(folder), "XDG_CONFIG_HOME": str(folder)},
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def open_with(desk, device, visit):
    """Open the device, and meanwhile hand the address in its invitation to `visit`."""
    with ThreadPoolExecutor() as pool:
        opening = pool.submit(device.open)
        try:
            visit(desk.next_url())
            return opening.result()
        except BaseException:
            device.close()
            raise
