"""What the virtual camera cannot do, against a stand-in for the library."""

import os
import shutil
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rigs.cameras import gphoto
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
    return SimpleNamespace(
        get_type=lambda: TEXT,
        get_name=lambda: name,
        get_value=lambda: value,
        get_readonly=lambda: False,
        set_value=lambda value: None,
    )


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
        GP_WIDGET_TEXT=TEXT,
        GP_WIDGET_RADIO=None,
        GP_WIDGET_MENU=None,
        GP_EVENT_TIMEOUT=TIMEOUT,
        GP_EVENT_FILE_ADDED=FILE_ADDED,
        GP_ERROR_CAMERA_BUSY=-110,
        GP_CAPTURE_IMAGE=0,
        GP_FILE_TYPE_NORMAL=1,
        GP_LOG_ERROR=0,
        gp_log_add_func=lambda level, func: [setattr(body, "log", func) for body in bodies],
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
    with pytest.raises(DeviceError, match=r"gio mount -s gphoto2.*ptpcamerad"):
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


def test_endless_camera_events_do_not_delay_the_shot(opened):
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


@pytest.mark.parametrize(
    ("message", "advice"),
    [
        ("PTP Store Read Only", "Look at the camera's screen"),
        ("PTP Store Full", "Change the card"),
        ("Capture failed: No focus.", "Focus by hand"),
    ],
)
def test_an_error_without_a_code_is_explained_by_the_librarys_message(opened, message, advice):
    camera = opened(body := Body())

    def capture(kind):
        body.log(0, "camera_capture [library.c:1]", "'ptp_initiatecapture ()' failed")
        body.log(0, "gp_context_error", message)
        raise GPhoto2Error(-1)

    body.capture = capture
    with pytest.raises(DeviceError, match=rf"\({message.rstrip('.')}\)\..*{advice}") as caught:
        camera.trigger()
    assert ("focus" in str(caught.value).lower()) == ("focus" in message)


def test_a_setting_that_shows_late_is_waited_for(opened, monkeypatch):
    body, pauses = Body(), []
    body.values["iso"], body.set_config = "100", lambda tree: None
    monkeypatch.setattr(time, "sleep", pauses.append)
    with pytest.raises(DeviceError, match="iso stays '100', not '400'"):
        opened(body, config={"iso": "400"})
    assert sum(pauses) >= 2.9
    values = iter(["100", "100", "400"])
    monkeypatch.setattr(time, "sleep", lambda seconds: body.values.update(iso=next(values)))
    assert opened(body, config={"iso": "400"}).info.details["settings"]["iso"] == "400"


class Slow(Body):
    """Set to RAW+JPEG, on its own clock. Each shot's RAW comes after `delays_s`, or never."""

    def __init__(self, monkeypatch, delays_s, names="{shot}.{suffix}", exif=False):
        super().__init__()
        self.values["imagequality"] = "RAW+JPEG"
        self.delays_s, self.names, self.exif = delays_s, names, exif
        self.now_s, self.coming, self.sent, self.data = 0.0, [], 0, {}
        monkeypatch.setattr(gphoto, "time", SimpleNamespace(monotonic=lambda: self.now_s))

    def send(self, shot, suffix):
        self.sent += 1
        name = self.names.format(shot=shot, file=self.sent, suffix=suffix)
        taken = f"2024:01:01 12:00:{shot:02}" if self.exif else ""
        self.data[name] = JPEG + f"{taken} {shot}.{suffix}".encode()
        return self.path(name)

    def capture(self, kind):
        self.exposures += 1
        self.now_s += 1
        if (delay_s := self.delays_s[self.exposures - 1]) is not None:
            self.coming = sorted([*self.coming, (self.now_s + delay_s, self.exposures)])
        return self.send(self.exposures, "JPG")

    def wait_for_event(self, timeout_ms):
        self.now_s += timeout_ms / 1000
        if self.coming and self.coming[0][0] <= self.now_s:
            return FILE_ADDED, self.send(self.coming.pop(0)[1], "ARW")
        return TIMEOUT, None

    def file_get(self, folder, name, kind):
        return SimpleNamespace(get_data_and_size=lambda: self.data[name])


def content(data):
    return data.rsplit(b" ", 1)[1].decode()


def late_files(desk):
    return sorted(content(path.read_bytes()) for path in desk.folder.glob("late-photos/*"))


@pytest.mark.parametrize(
    ("delays_s", "settings", "waits"),
    [
        ([None] * 5, {}, [True, False, False, False, False]),
        ([None] * 2, {"files_per_shot": 2}, [True, True]),
        ([2, None, 2, None, None, None, None], {}, [False, True, False, True, True, True, False]),
    ],
)
def test_a_raw_that_is_never_sent_is_not_waited_for_again(
    opened, monkeypatch, delays_s, settings, waits
):
    camera = opened(body := Slow(monkeypatch, delays_s), **settings)
    for delay_s, waited in zip(delays_s, waits, strict=True):
        began_s = body.now_s
        assert len(shoot(camera)) == (1 if delay_s is None else 2)
        assert (body.now_s - began_s > 10) == waited


@pytest.mark.parametrize(
    ("names", "exif"),
    [
        ("DSC_{shot}.{suffix}", False),
        ("DSC_{shot}.{suffix}", True),
        ("capt{file}.{suffix}", True),
        ("capt0.{suffix}", True),
    ],
)
@given(st.lists(st.none() | st.floats(0, 3) | st.floats(14, 20), min_size=1, max_size=6))
@settings(max_examples=25, deadline=None, suppress_health_check=list(HealthCheck))
def test_a_late_raw_is_never_lost_or_given_to_another_shot(
    opened, desk, monkeypatch, names, exif, delays_s
):
    shutil.rmtree(desk.folder / "late-photos", ignore_errors=True)
    camera, fetched = opened(body := Slow(monkeypatch, delays_s, names, exif)), []
    for shot in range(1, len(delays_s) + 1):
        files = [content(file.data) for file in shoot(camera)]
        assert files in ([f"{shot}.JPG"], [f"{shot}.JPG", f"{shot}.ARW"])
        fetched += files[1:]
    body.now_s += 60
    camera.close()
    sent = [f"{shot}.ARW" for shot, delay_s in enumerate(delays_s, 1) if delay_s is not None]
    assert sorted(fetched + late_files(desk)) == sent


def test_a_late_raw_makes_later_shots_wait_again(opened, desk, monkeypatch):
    camera = opened(body := Slow(monkeypatch, [None, 2, 2]))
    counts = [len(shoot(camera)) for _ in range(2)]
    body.now_s += 5
    assert [*counts, len(shoot(camera))] == [1, 1, 2]
    assert late_files(desk) == ["2.ARW"]
    assert "2.ARW came too late to be stored with 2.JPG" in desk.told[-1]


def test_a_late_raw_in_place_of_the_new_photo_is_set_aside(opened, desk, monkeypatch):
    camera = opened(body := Slow(monkeypatch, [None]))
    shoot(camera)
    body.capture = lambda kind: body.send(1, "ARW")
    with pytest.raises(DeviceError, match="only a file of an earlier shot"):
        shoot(camera)
    assert late_files(desk) == ["1.ARW"]


def test_the_raw_is_awaited_although_the_settings_cannot_be_read(opened, monkeypatch):
    camera = opened(body := Slow(monkeypatch, [2]))

    def busy():
        raise GPhoto2Error(-110)

    body.get_config = busy
    assert [file.name for file in shoot(camera)] == ["1.JPG", "1.ARW"]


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
