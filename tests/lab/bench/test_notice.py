from contextlib import closing

import cv2
import pytest

from lab.bench.notice import render_notice
from rigs import DeviceError
from tests.rigs.desk import Desk


def test_a_phone_can_scan_its_code_from_the_only_screen(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    desk = Desk(tmp_path)
    with (
        closing(desk.build("camera", "phone", port=0, join_s=0.01)) as camera,
        pytest.raises(DeviceError),
    ):
        camera.open()
    invitation = next(message for message in desk.told if "scan this code" in message)
    scanned = cv2.QRCodeDetector().detectAndDecode(render_notice(invitation, 1280, 720))[0]
    assert scanned == desk.next_url()
