"""What the virtual camera cannot do, against a stand-in for the library."""

import os
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from rigs.cameras.gphoto import GphotoCamera
from rigs.errors import DeviceError, DeviceTimeout, SettingsError
from rigs.remote import spawn
from tests.rigs.desk import Desk, encode, noise, shoot

JPEG = encode(noise(64, 48))
WINDOW, SECTION, TEXT, BUTTON = range(4)
TIMEOUT, FILE_ADDED, COMPLETE = 1, 2, 4


class GPhoto2Error(Exception):
    def __init__(self, code):
        super().__init__(f"[{code}]")
        self.code = code


def widget(name, value):
    return SimpleNamespace(get_type=lambda: TEXT, get_name=lambda: name, get_value=lambda: value)


class Body:
    """One camera. `faults` are raised by the next captures; `events` wait to be collected."""

    def __init__(self, serial="0042"):
        self.values = {"serialnumber": serial, "imagequality": "JPEG"}
        self.folder = "/store/DCIM"
        self.faults, self.events, self.deleted = [], [], []
        self.claimed = False
        self.exposures = 0

    def init(self):
        if self.claimed:
            raise GPhoto2Error(-53)

    def exit(self):
        pass

    def get_config(self):
        children = [widget(*item) for item in self.values.items()]
        return SimpleNamespace(get_type=lambda: WINDOW, get_children=lambda: children)

    def path(self, name):
        return SimpleNamespace(folder=self.folder, name=name)

    def capture(self, kind):
        if self.faults:
            raise GPhoto2Error(self.faults.pop(0))
        if self.events:  # a leftover is handed out in place of the new photo
            return self.events.pop(0)[1]
        self.exposures += 1
        if "+" not in self.values["imagequality"]:
            return self.path(f"{self.exposures}.JPG")
        second = FILE_ADDED, self.path(f"{self.exposures}.JPG")
        self.events = [(COMPLETE, None), (TIMEOUT, None), (TIMEOUT, None), second]
        return self.path(f"{self.exposures}.NEF")

    def wait_for_event(self, timeout_ms):
        return self.events.pop(0) if self.events else (TIMEOUT, None)

    def file_get(self, folder, name, kind):
        if self.faults and name.endswith("JPG"):
            raise GPhoto2Error(self.faults.pop(0))
        return SimpleNamespace(get_data_and_size=lambda: JPEG + name.encode())

    def file_delete(self, folder, name):
        self.deleted.append(name)


def library(bodies):
    class Camera:
        @staticmethod
        def autodetect():
            return SimpleNamespace(
                count=lambda: len(bodies), get_name=lambda i: "Body", get_value=lambda i: f"usb:{i}"
            )

        def set_port_info(self, body):
            self.body = body

        def __getattr__(self, name):
            return getattr(self.body, name)

    class PortInfoList(list):
        def load(self):
            self.extend(bodies)

        def lookup_path(self, port):
            return int(port[4:])

    return SimpleNamespace(
        Camera=Camera,
        PortInfoList=PortInfoList,
        GPhoto2Error=GPhoto2Error,
        GP_WIDGET_WINDOW=WINDOW,
        GP_WIDGET_SECTION=SECTION,
        GP_WIDGET_BUTTON=BUTTON,
        GP_EVENT_TIMEOUT=TIMEOUT,
        GP_EVENT_FILE_ADDED=FILE_ADDED,
        GP_ERROR_CAMERA_BUSY=-110,
        GP_CAPTURE_IMAGE=0,
        GP_FILE_TYPE_NORMAL=1,
    )


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.fixture
def opened(desk, monkeypatch):
    def build(*bodies, **settings):
        monkeypatch.setitem(sys.modules, "gphoto2", library(bodies))
        camera = desk.build("camera", "gphoto2", **settings)
        camera.info = camera.open()
        return camera

    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    return build


def test_a_camera_is_found_by_serial_past_one_that_is_in_use(opened):
    bodies = Body("1"), Body("2"), Body("0042")
    bodies[0].claimed = True
    camera = opened(*bodies, serial="42")
    shoot(camera)
    assert [body.exposures for body in bodies] == [0, 0, 1]
    assert not camera.info.simulated
    with pytest.raises(SettingsError, match="3 cameras are connected"):
        opened(*bodies)
    with pytest.raises(DeviceError, match="gio mount -s gphoto2"):
        opened(bodies[0])


def test_a_busy_camera_is_tried_three_times_then_manual_focus_is_advised(opened):
    camera = opened(body := Body())
    body.faults = [-110] * 2
    assert shoot(camera)[0].name == "1.JPG"
    body.faults = [-110] * 5
    with pytest.raises(DeviceError, match="Focus by hand"):
        camera.trigger()
    assert (len(body.faults), body.exposures) == (2, 1)


def test_raw_and_a_slow_jpeg_come_together_and_stay_on_the_card(opened):
    camera = opened(body := Body())
    body.values["imagequality"] = "NEF+Fine"
    names = [file.name for _ in range(2) for file in shoot(camera)]
    assert names == ["1.JPG", "1.NEF", "2.JPG", "2.NEF"]
    assert not body.deleted


def test_a_camera_that_never_falls_quiet_is_not_waited_out(opened):
    camera, events = opened(body := Body(), timeout_s=60), []
    body.wait_for_event = lambda ms: events.append(threading.Event().wait(0.1)) or (0, "metering")
    assert shoot(camera)[0].name == "1.JPG"
    assert len(events) < 30


def test_the_raw_is_kept_when_the_jpeg_fails(opened, desk):
    camera = opened(body := Body())
    body.values["imagequality"] = "NEF+Fine"
    camera.trigger()
    body.faults = [-7]
    assert [file.name for file in camera.fetch()] == ["1.NEF"]
    assert "may be missing" in desk.told[0]


def test_a_leftover_photo_does_not_put_every_shot_one_behind(opened, desk):
    camera = opened(body := Body())
    body.events = [(FILE_ADDED, body.path("leftover.JPG"))]
    assert shoot(camera)[0].name == "1.JPG"
    assert "leftover.JPG" in desk.told[0]
    assert not body.deleted


@pytest.mark.parametrize(("folder", "settings"), [("/store/DCIM", {"delete": True}), ("/", {})])
def test_deleting_and_freeing_memory_wait_for_the_next_shot(opened, folder, settings):
    camera = opened(body := Body(), **settings)
    body.folder = folder
    shoot(camera)
    assert not body.deleted
    shoot(camera)
    assert body.deleted == ["1.JPG"]


class FreezesOnce(GphotoCamera):
    def open(self):
        sys.modules["gphoto2"] = library([body := Body()])
        if not (mark := Path(os.environ["FROZEN"])).exists():
            mark.touch()
            body.capture = lambda kind: time.sleep(600)
        return super().open()


def test_a_frozen_camera_misses_its_deadline_and_works_after_reopening(desk, monkeypatch):
    monkeypatch.setenv("FROZEN", str(desk.folder / "frozen"))
    camera = spawn("camera", f"{__name__}:FreezesOnce", {"timeout_s": 0.75}, desk.context())
    try:
        camera.open()
        with pytest.raises(DeviceTimeout):
            camera.trigger()
        camera.close()
        camera.open()
        assert shoot(camera)[0].name == "1.JPG"
    finally:
        camera.close()
