"""The installed product, away from the checkout."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
CONSTRAINTS = ROOT / ".ci" / "constraints.txt"
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation", "--constraint", CONSTRAINTS]

DEMO_WITHOUT_NETWORK = """
import pathlib, runpy, sys
import lab
def refuse(event, args):
    assert event not in ("socket.connect", "socket.getaddrinfo"), args
sys.addaudithook(refuse)
assert lab.__file__.startswith(sys.argv[1]), lab.__file__
(script,) = pathlib.Path(sys.argv[1]).glob("*/nimark-lab*")  # on Windows, a zip file in an .exe
sys.argv = [str(script), "demo"]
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
        encoding="utf-8",
    )
    assert demo.returncode == 0, demo.stderr
    assert "U-BER" in demo.stdout
    assert (tmp_path / "lab-folder" / "reports" / "demo" / "index.html").is_file()


def requirements_in(lines):
    return [Requirement(line.partition("#")[0].strip()) for line in lines if line[:1].isalpha()]


def test_every_dependency_has_a_range_and_an_exact_version_within_it():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [line for lines in project["optional-dependencies"].values() for line in lines]
    agent = (ROOT / "examples" / "agent-requirements.txt").read_text("utf-8").splitlines()
    pins = requirements_in(CONSTRAINTS.read_text("utf-8").splitlines())
    assert set(requirements_in(agent)) <= set(requirements_in(project["dependencies"]))
    for wanted in requirements_in(project["dependencies"] + extras):
        name = canonicalize_name(wanted.name)
        exact = [str(pin.specifier)[2:] for pin in pins if canonicalize_name(pin.name) == name]
        assert exact or name == "nimark-lab", f"{name} is missing from {CONSTRAINTS.name}"
        assert all(version in wanted.specifier for version in exact), wanted
        assert "==" not in str(wanted.specifier), "a pin would replace the user's own version"


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "lab", "--help"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "demo" in done.stdout
    assert "typer" in imported
    assert not imported & {"torch", "cv2", "numpy", "matplotlib"}
