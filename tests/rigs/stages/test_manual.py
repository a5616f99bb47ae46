import pytest

from rigs.contract import Assistant, StageContract
from rigs.drivers import Context
from rigs.errors import Stopped
from rigs.pose import Pose
from rigs.stages.manual import ManualStage

GOAL = Pose(-30, 0, 40)


def guided(*measurements):
    operator, found = Assistant(), iter(measurements)
    context = Context("stage", operator, measure_pose=lambda: next(found))
    stage = ManualStage(ManualStage.Settings(), context)
    stage.open()
    assert stage.move(GOAL) == GOAL
    return operator


class TestContract(StageContract):
    @pytest.fixture
    def device(self):
        return ManualStage(ManualStage.Settings(), Context("stage", Assistant()))


def test_the_measured_pose_gives_the_direction_to_move():
    operator = guided(Pose(-22, 3, 45), Pose(-29.5, -0.04, 40.2))
    assert "34.6 cm in front of the screen and 20.0 cm left of" in operator.asked[0]
    assert "Move the camera 8.0° left, 3.0° down, 5.0 cm closer" in operator.asked[1]
    assert operator.told == ["Measured pan -29.5°, tilt 0°, distance 40.2 cm: good."]


def test_leaving_the_camera_where_it_is_goes_on_with_a_warning():
    operator = guided(Pose(-22, 0, 40), Pose(-22.1, 0, 40))
    assert len(operator.asked) == 2
    assert "off the planned pose" in operator.told[0]


def test_missing_markers_are_reported_and_not_taken_for_a_measurement():
    assert "could not be measured" in guided(None).told[0]


def test_an_abandoned_prompt_leaves_the_position_unknown():
    operator = Assistant()
    stage = ManualStage(ManualStage.Settings(), Context("stage", operator))
    stage.open()
    stage.move(GOAL)

    def refuse(message):
        raise Stopped(message)

    operator.confirm = refuse
    with pytest.raises(Stopped):
        stage.move(Pose(0, 0, 30))
    assert stage.position() is None
