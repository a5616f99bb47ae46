import os
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from hatchling.builders.wheel import WheelBuilder

from rigs.bench import load_bench
from rigs.contract import Assistant, CameraContract, DisplayContract, StageContract
from rigs.drivers import Context


def virtual(kind, name):
    return load_bench("virtual").build(kind, name, Context("", Assistant()))


class TestVirtualDisplay(DisplayContract):
    @pytest.fixture
    def device(self):
        return virtual("display", "sim-tn")


class TestVirtualStage(StageContract):
    @pytest.fixture
    def device(self):
        return virtual("stage", "stage")


class TestVirtualCamera(CameraContract):
    @pytest.fixture
    def device(self):
        return virtual("camera", "sim-webcam")


def test_the_contract_catches_a_stage_that_clamps_instead_of_refusing():
    stage = virtual("stage", "stage")
    move, low = stage.move, stage.limits().pan_deg.low
    stage.move = lambda pose: move(replace(pose, pan_deg=max(pose.pan_deg, low)))
    with pytest.raises(pytest.fail.Exception, match="DID NOT RAISE"):
        StageContract().test_refuses_a_pose_beyond_its_limits_and_stays_put(stage)


def test_a_third_partys_driver_loads_by_entry_point_and_passes_the_contract(tmp_path):
    example = Path(__file__).parents[2] / "examples" / "command-camera"
    wheel = next(WheelBuilder(str(example)).build(directory=str(tmp_path), versions=["standard"]))
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    shutil.copy(example / "test_command_camera.py", tmp_path)
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "test_command_camera.py"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": "site", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        errors="replace",
    )
    assert "2 passed" in result.stdout, result.stdout


def test_the_example_camera_names_a_program_beside_its_bench_file_in_full(tmp_path, monkeypatch):
    """Windows looks for a relative program in our working folder, and not in the child's."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples" / "command-camera")
    (tmp_path / "bench.toml").write_text(
        '[cameras.c]\ndriver = "command_camera:CommandCamera"\ncommand = ["./shoot.exe"]\n'
    )
    started = []
    monkeypatch.setattr(
        subprocess,
        "run",
        lambda command, **_: started.append(command) or SimpleNamespace(stdout=b""),
    )
    camera = load_bench(tmp_path / "bench.toml").build("camera", "c", Context("c", Assistant()))
    camera.open()
    camera.trigger()
    assert started == [[str(tmp_path.resolve() / "shoot.exe")]]
