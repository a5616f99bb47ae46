"""Measures the peak memory of `finetune` on a very large run. It needs Linux, and 7 GB of disk.

python -m benchmarks.finetune_scale [CAPTURES [STEPS]]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.large_lab import add_run, small_lab


def measure(folder: Path, captures: int = 50_000, steps: int = 200) -> str:
    lab = small_lab(folder)
    add_run(lab, "large", captures, distinct=True)
    options = "--name", "tuned", "--steps", str(steps), "--lab", lab, "--device", "cpu", "--json"
    began, out = time.perf_counter(), folder / "result.json"
    with out.open("w") as file:
        command = [sys.executable, "-m", "lab", "finetune", "large", *options]
        _, _, usage = os.wait4(subprocess.Popen(command, stdout=file).pid, 0)
    trained = json.loads(out.read_text())["parts"]["training"]["photos"]
    minutes = (time.perf_counter() - began) / 60
    peak_gb = usage.ru_maxrss * 1024 / 1e9
    return f"{trained:,} of {captures:,} captures train: {peak_gb:.2f} GB, {minutes:.1f} min"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(measure(Path(scratch), *map(int, sys.argv[1:])))
