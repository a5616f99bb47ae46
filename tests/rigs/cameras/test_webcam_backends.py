"""Webcams on Windows and macOS, against stand-ins that behave as OpenCV's source reads."""

import contextlib
import time
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from rigs.cameras import webcam, webcam_backends
from rigs.errors import DeviceError, DeviceTimeout, SettingsError
from tests.rigs.desk import Desk, decode, shoot
from tests.rigs.waiting import until

WIDTH, HEIGHT, FOURCC = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FOURCC


class Capture:
    def __init__(self, room):
        self.room, self.values, self.frames = room, {}, 0

    def isOpened(self):
        self.room.refusals -= 1
        return self.room.refusals < 0

    def getBackendName(self):
        return type(self).__name__

    def release(self):
        pass

    def set(self, code, value):
        self.values[code] = value
        return True

    def get(self, code):
        return self.values.get(code, -1.0)

    def arrives(self):
        time.sleep(0.002)
        self.room.silent_waits -= 1
        self.frames += 1
        return self.room.silent_waits < 0

    def grab(self):
        return self.arrives()

    def retrieve(self):
        return True, np.full((48, 64, 3), self.room.scene, np.uint8)


class DSHOW(Capture):
    kept = 0

    def grab(self):
        return True

    def retrieve(self):
        """Gives the first frame since the call before."""
        arrived = self.arrives()
        scene, self.kept = self.kept, self.room.scene
        return arrived, np.full((48, 64, 3), scene, np.uint8)

    def set(self, code, value):
        if code in (WIDTH, HEIGHT):
            self.values[FOURCC] = cv2.VideoWriter.fourcc(*"YUY2")
        if code == cv2.CAP_PROP_AUTOFOCUS:
            value = 1 if value == 1 else 2
        if code == cv2.CAP_PROP_ZOOM and value > 500:
            return True
        return code != cv2.CAP_PROP_WB_TEMPERATURE and super().set(code, value)

    def get(self, code):
        fixed = {cv2.CAP_PROP_AUTO_EXPOSURE: -1.0, cv2.CAP_PROP_ZOOM: 100.0}
        return fixed.get(code, super().get(code))


class MSMF(Capture):
    def set(self, code, value):
        refused = cv2.CAP_PROP_WB_TEMPERATURE, cv2.CAP_PROP_AUTO_WB, FOURCC
        return code not in refused and super().set(code, value)

    def get(self, code):
        return 30.0 if code == cv2.CAP_PROP_FPS else 128.0


class AVFOUNDATION(Capture):
    def set(self, code, value):
        return code in (WIDTH, HEIGHT)

    def get(self, code):
        return 30.0 if code == cv2.CAP_PROP_FPS else 0.0


@pytest.fixture
def room():
    return SimpleNamespace(scene=0, refusals=0, silent_waits=0, capture=None)


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.fixture
def opened(desk, room, monkeypatch):
    kinds = {cv2.CAP_DSHOW: DSHOW, cv2.CAP_MSMF: MSMF, cv2.CAP_AVFOUNDATION: AVFOUNDATION}

    def connect(source, api):
        room.capture = kinds.get(api, Capture)(room)
        return room.capture

    monkeypatch.setattr(cv2, "VideoCapture", connect)
    monkeypatch.setattr(webcam, "_ASK_AGAIN_S", 0.01)
    with contextlib.ExitStack() as stack:

        def build(system, **settings):
            monkeypatch.setattr(webcam_backends, "sys", SimpleNamespace(platform=system))
            camera = desk.build("camera", "webcam", **{"warmup_s": 0} | settings)
            stack.callback(camera.close)
            camera.details = camera.open().details
            return camera

        yield build


def test_directshow_gives_the_present_scene_in_mjpg(opened, room):
    camera = opened("win32", skip_frames=1)
    for room.scene in (10, 20, 30):
        assert decode(shoot(camera)[0].data)[0, 0, 0] == room.scene
    assert (camera.details["backend"], camera.details["codec"]) == ("DSHOW", "MJPG")
    frames = room.capture.frames
    until(lambda: room.capture.frames > frames + 3)


@pytest.mark.parametrize(
    ("written", "linux", "windows"), [(False, 1, 0), (1, 1, 0), (True, 3, 1), (3, 3, 1), (0, 0, 0)]
)
def test_auto_exposure_means_the_same_on_linux_and_windows(opened, room, written, linux, windows):
    for system, sent in (("linux", linux), ("win32", windows)):
        opened(system, controls={"auto_exposure": written})
        assert room.capture.values[cv2.CAP_PROP_AUTO_EXPOSURE] == sent


def test_directshow_records_only_what_it_can_read_and_names_an_ignored_value(opened, desk):
    controls = {"exposure": -6, "autofocus": 0, "white_balance_k": 5000}
    details = opened("win32", controls=controls | {"auto_exposure": 1, "zoom": 900}).details
    known = {name: value for name, value in details["controls"].items() if value is not None}
    assert (known, details["fps"]) == (controls | {"zoom": 100}, None)
    (warning,) = desk.told
    assert "zoom is 100, not 900" in warning
    assert "v4l2" not in warning


def test_media_foundation_sets_values_and_records_no_default_as_one(opened, room):
    controls = {"auto_exposure": 1, "exposure": -6, "auto_white_balance": 0}
    details = opened("win32", backend="msmf", controls=controls | {"white_balance_k": 5000}).details
    sent = {code: value for code, value in room.capture.values.items() if value != 10_000}
    assert sent == {cv2.CAP_PROP_EXPOSURE: -6, cv2.CAP_PROP_TEMPERATURE: 5000}
    assert (set(details["controls"].values()), details["fps"]) == ({None}, 30)


def test_macos_waits_for_permission_and_a_slow_start_and_records_no_zeros(opened, room, desk):
    room.refusals, room.silent_waits = 3, 2
    details = opened("darwin").details
    assert (details["backend"], set(details["controls"].values())) == ("AVFOUNDATION", {None})
    assert ["allow it" in message for message in desk.told] == [True]


@pytest.mark.parametrize(
    ("system", "hint"),
    [
        ("darwin", "System Settings"),
        ("win32", "allow desktop apps"),
        ("linux", "`video`"),
    ],
)
def test_a_webcam_that_does_not_open_gets_its_systems_advice(opened, room, system, hint):
    room.refusals = 10**9
    with pytest.raises(DeviceError, match=hint):
        opened(system, timeout_s=0.3)


def test_directshow_without_frames_gives_no_old_one(opened, room):
    room.silent_waits = 10**9
    with pytest.raises(DeviceTimeout, match="no frames"):
        opened("win32", timeout_s=0.2)


@pytest.mark.parametrize(
    ("system", "settings", "text"),
    [
        ("darwin", {"controls": {"focus": 30}}, r"on macOS \(focus\)\. Remove"),
        ("win32", {"controls": {"exposure": 166}}, "Linux's 166 is -6 there"),
        ("win32", {"controls": {"autofocus": 0}, "backend": "msmf"}, "with focus set too"),
    ],
)
def test_controls_that_cannot_work_are_refused_before_opening(opened, room, system, settings, text):
    with pytest.raises(SettingsError, match=text):
        opened(system, **settings)
    assert room.capture is None
