import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Tests run in parallel, and busy thread pools would slow each other down.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
    os.environ.setdefault(variable, "1")

# No test, and no process that one starts, may reach the desktop's buses or its power settings.
# A test of those sets up its own bus, and changes these variables with `monkeypatch`.
NO_BUS = f"unix:path={os.devnull}"
os.environ.update(
    DBUS_SESSION_BUS_ADDRESS=NO_BUS, DBUS_SYSTEM_BUS_ADDRESS=NO_BUS, WAKEPY_FAKE_SUCCESS="1"
)

# `nohup` and a script's `&` ignore some signals, and the processes that tests start would too.
# A handler that does nothing has the same effect here, but is not inherited.
if os.name == "posix":
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=50,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real photos."""
    folder = os.environ.get("NIMARK_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("NIMARK_TEST_DATA does not name the folder of real photos")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def program():
    """A function that finds a system program, or skips the test."""

    def find(name):
        return shutil.which(name) or pytest.skip(f"{name} is not installed")

    return find


def pytest_collection_modifyitems(items):
    """Skip the tests marked `posix("what it needs")` or `linux(...)` on other systems."""
    available = {"posix": os.name == "posix", "linux": sys.platform == "linux"}
    for item in items:
        for system, present in available.items():
            if marker := item.get_closest_marker(system):
                item.add_marker(pytest.mark.skipif(not present, reason=f"needs {marker.args[0]}"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("NIMARK_NO_SKIPS") and not item.get_closest_marker("gpu"):
        report.outcome = "failed"
        report.longrepr = f"Only GPU tests may skip in CI: {report.longrepr}"
    return report


def pytest_collectreport(report):
    if report.skipped and os.environ.get("NIMARK_NO_SKIPS"):
        raise pytest.UsageError(f"Only GPU tests may skip in CI: {report.longrepr}")
