import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

from rigs import errors
from rigs.bench import load_bench
from rigs.contract import Assistant, CameraContract, DisplayContract, StageContract
from rigs.drivers import Context
from rigs.errors import DeviceError, DeviceTimeout, PositionLost, SettingsError, Stopped
from rigs.pose import Pose
from rigs.protocols import DisplayInfo, PhotoFile
from rigs.remote import wire
from rigs.stages.grbl import GrblStage
from tests.rigs.fake_grbl import FakeGrbl
from tests.rigs.remote.fake_devices import FakeCamera, FakeStage
from tests.rigs.waiting import until

GOAL = Pose(20, 0, 40)


def in_background(call, *arguments):
    return ThreadPoolExecutor(1).submit(call, *arguments)


def opened(network, kind, *, relayed=False, context=None, patience_s=10, **options):
    """The device, the controller's view of it, and the relay between them or else the agent."""
    agent = network.serve(kind, FakeCamera if kind == "camera" else FakeStage, **options)
    via = network.relay(agent) if relayed else agent
    proxy = network.connect(kind, via.address, context, patience_s=patience_s)
    proxy.open()
    if kind == "stage":
        proxy.home()
    return agent.device, proxy, via


class Screen:
    def open(self):
        return DisplayInfo(route="probe", width_px=64, height_px=48, details={"n": np.int64(1)})

    def show(self, frame):
        if frame.shape != (48, 64, 3):
            raise DeviceError("wrong size")
        self.frame = frame

    def close(self):
        pass


class TestRemoteDisplay(DisplayContract):
    @pytest.fixture
    def device(self, network):
        self.agent = network.serve("display", lambda context: Screen())
        return network.connect("display", self.agent.address)

    def shown(self, device):
        return self.agent.device.frame


class TestRemoteCamera(CameraContract):
    @pytest.fixture
    def device(self, network):
        build = partial(load_bench("virtual").build, "camera", "sim-webcam")
        return network.connect("camera", network.serve("camera", build).address)


class TestRemoteGrblStage(StageContract):
    @pytest.fixture
    def device(self, network):
        with FakeGrbl() as board:
            pan = {"letter": "X", "limits": [-60, 60]}
            settings = GrblStage.Settings(port=board.port, boot_s=0, pan_deg=pan)
            agent = network.serve("stage", partial(GrblStage, settings))
            yield network.connect("stage", agent.address)


def test_device_info_and_files_arrive_unchanged(network):
    _, camera, agent = opened(network, "camera")
    info = camera.open()
    assert (info.route, info.simulated) == ("probe", True)
    assert info.details == {"lens": "50 mm", "agent": agent.address}
    camera.trigger()
    assert camera.fetch() == [PhotoFile("é.jpg", b"1"), PhotoFile("é.nef", b"raw", {"iso": 100})]


def test_errors_keep_their_class_and_a_drivers_bug_becomes_a_device_error(network):
    device, camera, _ = opened(network, "camera")
    for error in (SettingsError, DeviceTimeout, PositionLost, Stopped, KeyError):

        def fail(error=error):
            raise error("the reason \udcff")

        device.on_trigger = fail
        with pytest.raises(errors.RigError, match="the reason") as caught:
            camera.trigger()
        assert caught.type is (DeviceError if error is KeyError else error)


def test_prompts_and_measurements_run_on_the_callers_thread_without_a_deadline(network):
    operator, threads, measured = Assistant(), [], []

    def measure():
        threads.append(threading.current_thread())
        time.sleep(1.2)
        return GOAL

    def build(context):
        device = FakeCamera(context)
        device.deadline_s = 1
        device.on_trigger = lambda: (
            context.operator.tell("Scan this."),
            context.operator.confirm("Ready?"),
            measured.append(context.measure_pose()),
        )
        return device

    agent = network.serve("camera", build)
    camera = network.connect("camera", agent.address, Context("a", operator, measure_pose=measure))
    camera.open()
    camera.trigger()
    assert (operator.told, operator.asked, measured) == (["Scan this."], ["Ready?"], [GOAL])
    assert threads == [threading.current_thread()]


@pytest.mark.parametrize("error", [Stopped, KeyboardInterrupt])
def test_an_operator_who_stops_releases_the_waiting_driver(network, error):
    operator = Assistant()
    device, camera, _ = opened(network, "camera", context=Context("a", operator))

    def refuse(message):
        raise error(message)

    operator.confirm = refuse
    device.on_trigger = lambda: device.context.operator.confirm("Ready?")
    with pytest.raises(error):
        camera.trigger()
    with pytest.raises(DeviceError, match="no photo"):
        camera.fetch()


def test_keys_arrive_once_each_between_calls_even_over_a_lossy_network(network):
    keys, lost = [], []
    context = Context("a", Assistant(), on_key=keys.append)
    device, camera, relay = opened(network, "camera", relayed=True, context=context)
    relay.rule = lambda message, data: (
        lost.append(message) if getattr(message, "events", ()) and len(lost) < 2 else data
    )
    device.context.on_key("space")
    device.context.on_key("escape")
    until(lambda: len(keys) >= 2)
    camera.trigger()
    assert keys == ["space", "escape"]


@pytest.mark.parametrize("victim", [wire.Call, wire.Reply])
@pytest.mark.parametrize("harm", [lambda data: None, lambda data: data[:-40] + b"?" + data[-39:]])
def test_a_lost_or_damaged_message_costs_no_photo_and_fires_no_second_one(network, victim, harm):
    device, camera, relay = opened(network, "camera", relayed=True)
    harmed = set()

    def rule(message, data):
        if not isinstance(message, victim) or message.number in harmed:
            return data
        harmed.add(message.number)
        return harm(data)

    relay.rule = rule
    camera.trigger()
    assert camera.fetch()[0].data == b"1"
    assert (device.shots, len(harmed)) == (1, 2)


def test_a_repeated_move_runs_once(network):
    device, stage, relay = opened(network, "stage", relayed=True)
    relay.rule = lambda message, data: (
        relay.to_agent.put(data) or data if message.type == "call" else data
    )
    device.arrived.set()
    stage.move(GOAL)
    assert stage.position() == GOAL
    assert device.moves == [GOAL]


def test_a_photo_is_kept_after_a_fetch_timed_out(network):
    device, camera, relay = opened(network, "camera", relayed=True, patience_s=2)
    camera.trigger()
    device.on_fetch = lambda: setattr(relay, "rule", lambda message, data: None)
    with pytest.raises(DeviceTimeout, match="does not answer"):
        camera.fetch()
    relay.rule = lambda message, data: data
    camera.open()
    assert camera.fetch()[0].data == b"1"
    for _ in range(2):
        with pytest.raises(DeviceError, match="no photo"):
            camera.fetch()


def test_a_command_that_arrives_after_its_controller_gave_up_never_runs(network):
    device, camera, relay = opened(network, "camera", relayed=True, patience_s=2)
    delayed, replies = [], []

    def cut_off(message, data):
        if isinstance(message, wire.Call):
            delayed.append(data)
        if isinstance(message, wire.Reply):
            replies.append(message)
        return None if delayed else data

    relay.rule = cut_off
    with pytest.raises(DeviceTimeout):
        camera.trigger()
    relay.to_agent.put(delayed[0])
    assert "too late" in until(lambda: replies)[0].failure.text
    assert device.shots == 0
    relay.rule = lambda message, data: data


def test_a_restarted_agent_does_not_fire_a_retried_trigger(network):
    device, camera, agent = opened(network, "camera")
    device.on_trigger = agent.stop
    trigger = in_background(camera.trigger)
    until(lambda: device.shots)
    agent.end()
    reborn = network.serve("camera", FakeCamera, agent.address).device
    with pytest.raises(DeviceError, match="restarted"):
        trigger.result()
    assert (reborn.shots, device.is_open) == (0, False)
    camera.open()
    camera.trigger()
    assert reborn.shots == 1
    camera.close()


def test_a_restarted_agent_makes_the_position_unknown(network):
    device, stage, agent = opened(network, "stage")
    move = in_background(stage.move, GOAL)
    until(lambda: device.moving)
    agent.end()
    assert not device.moving
    reborn = network.serve("stage", FakeStage, agent.address).device
    with pytest.raises(PositionLost, match="restarted"):
        move.result()
    assert stage.position() is None
    assert reborn.moves == []


@pytest.mark.parametrize("moment", ["during the move", "just before the driver begins"])
def test_a_hold_reaches_the_stage(network, moment):
    device, stage, _ = opened(network, "stage")
    reached, go_on = threading.Event(), threading.Event()
    if moment != "during the move":
        device.before_move = lambda: (reached.set(), go_on.wait())
    move = in_background(stage.move, GOAL)
    until(lambda: device.moving or reached.is_set())
    stage.hold()
    go_on.set()
    with pytest.raises(Stopped):
        move.result()


def test_a_stage_stops_when_its_controller_vanishes(network):
    device, stage, relay = opened(network, "stage", relayed=True, lease_s=1)
    move = in_background(stage.move, GOAL)
    until(lambda: device.moving)
    relay.rule = lambda message, data: None
    until(lambda: not device.moving)
    relay.rule = lambda message, data: data
    with pytest.raises(DeviceError, match="heard nothing"):
        move.result()
    assert device.moves == [GOAL]


def test_one_controller_at_a_time(network):
    agent = network.serve("stage", FakeStage)
    first, second = (network.connect("stage", agent.address, patience_s=2) for _ in range(2))
    first.open()
    first.home()
    assert second.limits() == first.limits()
    with pytest.raises(DeviceError, match="in use by another controller"):
        second.open()
    assert first.position() == Pose(0, 0, 30)
    first.close()
    second.open()
    assert second.position() is None


def test_a_controller_that_was_replaced_while_silent_cannot_act(network):
    agent = network.serve("camera", FakeCamera, lease_s=0.5)
    relay = network.relay(agent)
    first = network.connect("camera", relay.address)
    first.open()
    relay.rule = lambda message, data: None
    network.connect("camera", agent.address).open()
    relay.rule = lambda message, data: data
    with pytest.raises(DeviceError, match="no longer open"):
        first.trigger()
    assert agent.device.shots == 0


def test_a_wrong_device_name_lists_the_right_one(network):
    agent = network.serve("camera", FakeCamera)
    with pytest.raises(SettingsError, match=r"no camera 'prob'\. Did you mean 'probe'"):
        network.connect("camera", agent.address, device="prob").open()


def test_a_photo_too_large_to_send_is_an_error_and_not_silence(network, monkeypatch):
    device, camera, _ = opened(network, "camera")
    monkeypatch.setattr(wire, "MAX_MESSAGE_BYTES", 10_000)
    device.fetch = lambda: [PhotoFile("big.nef", bytes(10_000))]
    with pytest.raises(DeviceError, match="too large"):
        camera.fetch()
    camera.trigger()
