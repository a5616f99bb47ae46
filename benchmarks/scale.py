"""Whole commands, start-up included, on labs of 10,000 and 100,000 captures. Needs Linux.

python -m benchmarks.scale [CAPTURES ...]
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.large_lab import add_run, small_lab
from captures.catalog import Catalog
from captures.catalog.retakes import request_retakes
from captures.catalog.runs import get_run


def measure(lab: Path, *args: str) -> tuple[float, float]:
    """Run a command. Return its wall time in seconds and its peak memory in megabytes."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "lab", *args, "--lab", lab]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, args
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def resume_s(lab: Path, pending: int) -> float:
    """Time `resume` from its start to its first stored photo, with that many pending shots."""
    newest = "SELECT taken_at FROM captures WHERE id > ? ORDER BY id"
    with Catalog(lab) as catalog:
        shots = catalog.rows("SELECT id FROM shots ORDER BY id DESC LIMIT ?", [pending])
        request_retakes(catalog, get_run(catalog, "large"), [row[0] for row in shots])
        before, began = catalog.value("SELECT max(id) FROM captures"), datetime.now(UTC)
        command = [sys.executable, "-m", "lab", "resume", "large", "--lab", lab]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
            while not (taken_at := catalog.value(newest, [before])):
                assert run.poll() is None
                time.sleep(0.1)
            run.terminate()
    return (datetime.fromisoformat(taken_at) - began).total_seconds()


def report(seed: Path, captures: int) -> None:
    lab = shutil.copytree(seed, seed.with_name(f"lab-{captures}"))
    add_run(lab, "large", captures)
    print(f"{captures:,} captures")
    seconds, megabytes = measure(lab, "decode", "large")
    each = f"{1e3 * seconds / captures:.2f} ms and {1e3 * megabytes / captures:.1f} kB a capture"
    print(f"  decode, with wrong pairs     {seconds:7.2f} s {megabytes:5.0f} MB  ({each})")
    with Catalog(lab) as catalog:
        catalog.execute("DELETE FROM wrong_pairs")
    for title, args in {
        "wrong pairs alone": ["decode", "large"],
        "runs": ["runs"],
        "table": ["table", "large"],
        "table, cross-device": ["table", "large", "--kind", "cross-device"],
    }.items():
        seconds, megabytes = measure(lab, *args)
        print(f"  {title:28} {seconds:7.2f} s {megabytes:5.0f} MB", flush=True)
    for title, pending in (("1,000", 1000), ("all", captures)):
        print(f"  {f'resume, {title} pending':28} {resume_s(lab, pending):7.2f} s", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        seed_lab = small_lab(Path(scratch))
        for count in map(int, sys.argv[1:] or (10_000, 100_000)):
            report(seed_lab, count)
