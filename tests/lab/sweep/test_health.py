"""The fault policy, without devices."""

from lab.plan import Checks
from lab.sweep.health import Health

CAMERA, OTHER = ("camera", "a"), ("display", "a")


def waits_after_each_fault(health, faults):
    waits = []
    for _ in range(faults):
        health.record_fault(CAMERA)
        waits.append(health.wait_s(CAMERA))
    return waits


def test_the_wait_doubles_from_the_second_fault_up_to_a_minute():
    health = Health(Checks(retry_wait_s=5))
    assert health.wait_s(CAMERA) == 0
    assert waits_after_each_fault(health, 7) == [0, 5, 10, 20, 40, 60, 60]
    assert waits_after_each_fault(health, 2000)[-1] == 60
    assert health.wait_s(OTHER) == 0


def test_only_faults_in_a_row_of_one_device_suspend_it():
    health = Health(Checks(suspend_after=3))
    assert [health.record_fault(device) for device in (CAMERA, CAMERA, OTHER)] == [False] * 3
    health.record_success(CAMERA)
    assert health.wait_s(CAMERA) == 0
    assert [health.record_fault(CAMERA) for _ in range(3)] == [False, False, True]
    assert not health.record_fault(OTHER)


def test_each_shot_gets_its_own_retakes():
    health = Health(Checks(retakes=2))
    assert [health.may_retake(7) for _ in range(3)] == [True, True, False]
    assert health.may_retake(8)
    assert not Health(Checks(retakes=0)).may_retake(7)
