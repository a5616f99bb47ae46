"""Calibrates the virtual bench, sweeps it, and prints each camera's largest pose error."""

import subprocess
import sys
import tempfile
from pathlib import Path

from captures.catalog import Catalog

PLAN = """
name = "poses"
covers = "builtin"
count = 2
methods = ["pdq"]
[sweep]
pan_deg = [0, -60, -30, 30, 60]
tilt_deg = [0, -45, 45]
distance_cm = [30, 40, 50, 60]
"""
WORST = """
SELECT camera, count(*), count(*) FILTER (WHERE verdict != 'accepted'),
    max(max(abs(measured_pan_deg - pan_deg), abs(measured_tilt_deg - tilt_deg))),
    max(100 * abs(measured_distance_cm / distance_cm - 1))
FROM capture_list GROUP BY camera
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        (plan := Path(folder) / "plan.toml").write_text(PLAN)
        for command in (["calibrate"], ["run", str(plan)]):
            options = ["--bench", "virtual", "--lab", folder]
            subprocess.run([sys.executable, "-m", "lab", *command, *options], check=False)
        with Catalog(folder) as catalog:
            for camera, captures, rejected, off_deg, off_percent in catalog.rows(WORST):
                print(
                    f"{camera}: {captures} simulated captures, {rejected} rejected, "
                    f"at most {off_deg:.2f}° and {off_percent:.2f}% off"
                )


if __name__ == "__main__":
    main()
