"""A soak test: one sweep with kills, hangs, faulty devices and a full disk. Needs Linux.

python -m benchmarks.soak [--shots 2000] [--kills 100] [--seed 0]

The seed fixes the order and kind of the faults. Their timing also depends on the scheduler.
"""

import argparse
import json
import random
import resource
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from benchmarks.soak_audit import audit, stored_photos

ROOT = Path(__file__).parents[1]
PANS = [0, -30, 30, 45]
KILLS = ["kill controller", "kill camera", "kill controller", "kill rig", "kill controller"]
OTHER_FAULTS = ["full disk", "hang camera"]
_TIMEOUT_S = 300
_HANG_S = 12


class Process:
    """A `nimark-lab` command that can be started again. Its output collects in a log."""

    def __init__(self, log: Path) -> None:
        self._log, self._reader = log, None
        self.popen: subprocess.Popen | None = None

    def start(self, *args: object) -> None:
        self.kill()
        command = [sys.executable, "-m", "lab", *map(str, args)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        self.popen = subprocess.Popen(command, cwd=ROOT, stderr=subprocess.STDOUT, **pipes)
        # Through a pipe, so that the log is still written when this process's disk is full.
        self._reader = threading.Thread(target=self._copy, args=[self.popen.stdout])
        self._reader.start()

    def _copy(self, output) -> None:
        with output, self._log.open("ab", buffering=0) as log:
            log.writelines(output)

    def running(self) -> bool:
        return self.popen is not None and self.popen.poll() is None

    def kill(self) -> None:
        if self.popen:
            self.popen.kill()
            self.popen.wait()
            self._reader.join()


class Soak:
    def __init__(self, folder: Path, shots: int, seed: int) -> None:
        self.folder, self.lab, self.shots = folder, folder / "lab", shots
        self.faults: Counter[str] = Counter()
        self.seen: set[str] = set()
        self.tables_read, self.bad_reads = 0, []
        self._random = random.Random(seed)
        self._stop = threading.Event()
        self._ports = {"rig": _free_port(), "camera": _free_port()}
        names = ("controller", "rig", "camera")
        self._processes = {name: Process(folder / f"{name}.log") for name in names}
        self._write_files(seed)

    def _write_files(self, seed: int) -> None:
        driver = 'driver = "benchmarks.soak_devices:Soak{}"\n'.format
        rig, camera = (f'agent = "tcp://127.0.0.1:{port}"\n' for port in self._ports.values())
        files = {
            "rig": f"[displays.screen]\n{driver('Display')}seed = {seed}\n"
            f"[stage]\n{driver('Stage')}",
            "camera": f"[cameras.cam]\n{driver('Camera')}seed = {seed}\n",
            "bench": f"[displays.screen]\n{rig}settle_s = 0\nwidth_cm = 34\n[cameras.cam]\n{camera}"
            f"[stage]\n{rig}settle_s = 0\n",
            "plan": f'name = "soak"\ncovers = "builtin"\ncount = {self.shots // len(PANS)}\n'
            f'methods = ["pdq"]\nsweep.pan_deg = {PANS}\nchecks.retry_wait_s = 0.2\n',
        }
        for name, text in files.items():
            (self.folder / f"{name}.toml").write_text(text)

    def run(self, kills: int) -> None:
        faults = [KILLS[n % len(KILLS)] for n in range(kills)] + OTHER_FAULTS * (1 + kills // 20)
        self._random.shuffle(faults)
        thresholds = sorted(self._random.randrange(1, int(0.8 * self.shots)) for _ in faults)
        reader = threading.Thread(target=self._read_tables)
        with ExitStack() as teardown:
            for process in self._processes.values():
                teardown.callback(process.kill)
            self._run_until(lambda: bool(stored_photos(self.lab)))
            reader.start()
            teardown.callback(reader.join)
            teardown.callback(self._stop.set)
            for fault, threshold in zip(faults, thresholds, strict=True):
                self._run_until(lambda threshold=threshold: len(self.seen) >= threshold)
                time.sleep(self._random.uniform(0, 0.3))
                self._inject(fault)
            self._run_until(self._finished)

    def _finished(self) -> bool:
        controller = self._processes["controller"].popen
        return controller is not None and controller.poll() == 0

    def _run_until(self, reached) -> None:
        """Restart whatever has died, as a person or a service manager would."""
        deadline = time.monotonic() + _TIMEOUT_S
        while True:
            if new := stored_photos(self.lab) - self.seen:
                self.seen |= new
                deadline = time.monotonic() + _TIMEOUT_S
            if self._finished():
                return
            self._restart_dead()
            if reached():
                return
            assert time.monotonic() < deadline, f"no progress; see the logs in {self.folder}"
            time.sleep(0.1)

    def _restart_dead(self) -> None:
        for name, port in self._ports.items():
            if not self._processes[name].running():
                address = f"tcp://127.0.0.1:{port}"
                self._processes[name].start(
                    "agent", self.folder / f"{name}.toml", "--listen", address
                )
        if not (self._processes["controller"].running() or self._finished()):
            begin = "run", self.folder / "plan.toml", "--bench", self.folder / "bench.toml"
            command = ("resume", "soak", "--retry-failed") if self.seen else begin
            self._processes["controller"].start(*command, "--lab", self.lab)

    def _inject(self, fault: str) -> None:
        process = self._processes["controller" if fault == "full disk" else fault.split()[1]]
        if not process.running():
            return
        self.faults[fault] += 1
        if fault == "full disk":
            # Writes now fail part of the way, both to photos and to the database.
            resource.prlimit(process.popen.pid, resource.RLIMIT_FSIZE, (50_000, 50_000))
            process.popen.wait(_TIMEOUT_S)
        elif fault == "hang camera":
            process.popen.send_signal(signal.SIGSTOP)
            time.sleep(_HANG_S)
            process.popen.send_signal(signal.SIGCONT)
        else:
            process.kill()

    def _read_tables(self) -> None:
        command = [sys.executable, "-m", "lab", "table", "soak", "--json", "--lab", self.lab]
        while True:
            done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
            self.tables_read += 1
            if done.returncode or not json.loads(done.stdout):
                self.bad_reads.append(done.stderr)
            if self._stop.wait(2 + len(self.seen) / 100):
                return


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def soak(folder: Path, shots: int, kills: int, seed: int) -> dict:
    """Run the test. Return what was done, and under "violations" every failed check."""
    run = Soak(folder, shots, seed)
    run.run(kills)
    found = audit(folder, run.lab, shots, run.seen)
    found["violations"] += [f"a table failed: {error}" for error in run.bad_reads]
    return {"faults": dict(run.faults), "tables read": run.tables_read, **found}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for option, default in (("--shots", 2000), ("--kills", 100), ("--seed", 0)):
        parser.add_argument(option, type=int, default=default)
    scratch = tempfile.mkdtemp(prefix="soak-")
    print(f"The lab and the logs are kept in {scratch}", flush=True)
    outcome = soak(Path(scratch), **vars(parser.parse_args()))
    print(json.dumps(outcome, indent=2))
    sys.exit(bool(outcome["violations"]))
