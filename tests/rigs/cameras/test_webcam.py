import contextlib
import threading
import time
from types import SimpleNamespace
from typing import ClassVar

import cv2
import numpy as np
import pytest

from rigs.cameras import webcam_backends
from rigs.contract import CameraContract
from rigs.errors import DeviceError, SettingsError
from tests.rigs.cameras.mjpeg import MjpegServer
from tests.rigs.desk import Desk, decode, encode, noise, shoot

SCENES = [encode(noise(64, 48, seed)) for seed in range(4)]


@pytest.fixture
def server():
    with contextlib.closing(MjpegServer(SCENES[0])) as server:
        yield server


@pytest.fixture
def opened(tmp_path):
    with contextlib.ExitStack() as stack:

        def build(**settings):
            camera = Desk(tmp_path).build("camera", "webcam", **{"warmup_s": 0} | settings)
            stack.callback(camera.close)
            camera.info = camera.open()
            return camera

        yield build


def test_a_stream_gives_the_present_scene_in_its_own_bytes_also_after_a_pause(server, opened):
    camera = opened(source=server.url.replace("//", "//me:secret@") + "?key=secret")
    assert (camera.info.route, camera.info.details["source"]) == ("stream", server.url)
    for pause_s, scene in zip((0, 1, 0), SCENES[1:], strict=True):
        time.sleep(pause_s)
        server.jpeg = scene
        camera.trigger()
        server.jpeg = SCENES[0]
        (file,) = camera.fetch()
        assert (file.name, file.data, file.details["width_px"]) == ("frame.jpg", scene, 64)


def test_frames_that_a_stalled_network_delivers_late_are_skipped(server, opened):
    camera = opened(source=server.url)
    server.stalled = True
    time.sleep(0.1)
    server.jpeg, server.backlog = SCENES[1], [SCENES[0]] * 40
    threading.Timer(0.2, setattr, [server, "stalled", False]).start()
    assert shoot(camera)[0].data == SCENES[1]


def test_a_camera_that_lags_is_waited_for(server, opened):
    camera = opened(source=server.url, latency_s=1.2)
    threading.Timer(0.5, setattr, [server, "jpeg", SCENES[1]]).start()
    assert shoot(camera)[0].data == SCENES[1]


def test_a_frozen_stream_gives_an_error_and_no_old_frame_until_it_is_reopened(server, opened):
    camera = opened(source=server.url, timeout_s=3)
    server.stalled = True
    with pytest.raises(DeviceError, match="frames"):
        camera.trigger()
    with pytest.raises(DeviceError, match="no photo"):
        camera.fetch()
    server.jpeg, server.stalled = SCENES[1], False
    camera.open()
    assert shoot(camera)[0].data == SCENES[1]


def test_a_dead_address_and_a_wrong_size_are_explained(server, opened):
    with pytest.raises(SettingsError, match="gives 64x48 pixels, not 1920x1080"):
        opened(source=server.url, width_px=1920, height_px=1080)
    server.close()
    with pytest.raises(DeviceError, match=r"cannot open http://127.0.0.1:\d+/video\. "):
        opened(source=server.url.replace("//", "//me:secret@"))


class UsbCapture:
    """OpenCV's capture of a webcam that queues four frames, on a bus with room for one webcam."""

    on_bus: ClassVar[list] = []
    scene = 0

    def __init__(self, source, backend):
        self.values = {}
        self.queue = [self.scene] * 4
        self.has_room = not self.on_bus
        self.source = source
        self.on_bus.append(self)

    def isOpened(self):
        return True

    def getBackendName(self):
        return "V4L2"

    def set(self, code, value):
        self.values[code] = value
        return code != cv2.CAP_PROP_ZOOM

    def get(self, code):
        return self.values.get(code, -1.0)

    def grab(self):
        time.sleep(0.005)
        self.queue.append(self.scene)
        self.grabbed = self.queue.pop(0)
        return self.has_room

    def retrieve(self):
        return True, np.full((48, 64, 3), (0, 0, self.grabbed), np.uint8)

    def release(self):
        self.on_bus.remove(self)


@pytest.fixture
def usb(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", UsbCapture)
    monkeypatch.setattr(UsbCapture, "scene", 0)
    monkeypatch.setattr(webcam_backends, "sys", SimpleNamespace(platform="linux"))


@pytest.mark.posix("a device file")
def test_a_webcam_by_its_stable_name_is_asked_for_mjpg_and_read_back(usb, opened, tmp_path):
    (name := tmp_path / "usb-Cam-video-index0").symlink_to("/dev/null")
    camera = opened(source=str(name), controls={"exposure": 150, "auto_exposure": 1})
    assert UsbCapture.on_bus[0].source == "/dev/null"
    UsbCapture.scene = 200
    (file,) = shoot(camera)
    assert tuple(decode(file.data)[0, 0]) == (200, 0, 0)
    assert (file.details["codec"], file.details["controls"]["exposure"]) == ("MJPG", 150)
    assert file.details["controls"]["focus"] is file.details["fps"] is None


def test_a_full_usb_bus_is_explained_and_webcams_can_take_turns(usb, opened):
    first = opened(source=0)
    with pytest.raises(DeviceError, match=r"USB bus is full.*one_at_a_time"):
        opened(source=1)
    first.close()
    cameras = [opened(source=number, one_at_a_time=True) for number in (0, 1)]
    assert [len(shoot(camera)) for camera in cameras] == [1, 1]


@pytest.mark.parametrize(
    ("settings", "error", "text"),
    [
        ({"source": "film.mp4"}, SettingsError, "write a number"),
        ({"source": "/"}, SettingsError, "is no camera"),
        ({"source": "/dev/v4l/by-id/none"}, DeviceError, "Plug it in"),
        ({"controls": {"exposur": 1}}, SettingsError, "Did you mean 'exposure'"),
        ({"controls": {"zoom": 2}}, SettingsError, "refuses zoom = 2"),
    ],
)
def test_bad_settings_are_explained(usb, opened, settings, error, text):
    with pytest.raises(error, match=text):
        opened(**settings)


class TestContract(CameraContract):
    @pytest.fixture
    def device(self, tmp_path, server):
        return Desk(tmp_path).build("camera", "webcam", source=server.url, warmup_s=0)
