"""A slideshow on a benchmark's own display, which saves a photo of each frame."""

import subprocess
import sys
from pathlib import Path


def show_slides(folder: Path, name: str, count: int, driver: str) -> None:
    """Show built-in covers as the run `name` of the lab `folder`/lab."""
    plan, bench = folder / "plan.toml", folder / "bench.toml"
    plan.write_text(f'name = "{name}"\ncovers = "builtin"\ncount = {count}\n')
    bench.write_text(f'[displays.screen]\ndriver = "{driver}"\n')
    options = ["--bench", bench, "--lab", folder / "lab", "--every", "0.01"]
    command = [sys.executable, "-m", "lab", "slideshow", plan, *options]
    subprocess.run(command, input=b"\n", capture_output=True, check=True)
