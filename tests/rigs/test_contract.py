from dataclasses import replace

import pytest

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
