"""The installed product, away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]

DEMO_WITHOUT_NETWORK = """
import runpy, sys
import lab
def refuse(event, args):
    assert event not in ("socket.connect", "socket.getaddrinfo"), args
sys.addaudithook(refuse)
assert lab.__file__.startswith(sys.argv[1]), lab.__file__
sys.argv = [sys.argv[1] + "/bin/nimark-lab", "demo"]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_the_demo_offline_from_another_folder(tmp_path, program, source):
    if source == "wheel":
        subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, ROOT], check=True)
        package = next(tmp_path.glob("*.whl"))
    else:
        program("git")
        if not (ROOT / ".git").exists():
            pytest.skip("this is not a git checkout")
        package = f"git+{ROOT.as_uri()}"
    site = tmp_path / "site"
    subprocess.run([*PIP, "install", *OFFLINE, "--target", site, package], check=True)
    demo = subprocess.run(
        [sys.executable, "-c", DEMO_WITHOUT_NETWORK, site],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site), "NIMARK_LAB": "lab-folder"},
        capture_output=True,
        text=True,
    )
    assert demo.returncode == 0, demo.stderr
    assert "U-BER" in demo.stdout
    assert (tmp_path / "lab-folder" / "reports" / "demo" / "index.html").is_file()


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "lab", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "demo" in done.stdout
    assert "typer" in imported
    assert not imported & {"torch", "cv2", "numpy", "matplotlib"}
