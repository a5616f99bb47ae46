import shutil
import sys
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigs.cameras.files import is_complete, size_of
from rigs.contract import CameraContract
from rigs.errors import DeviceError, DeviceTimeout, SettingsError
from tests.captures.device_files import write_files
from tests.rigs.desk import Desk, encode, noise, shoot

PHOTO = encode(noise(64, 48))


@pytest.fixture
def desk(tmp_path):
    (tmp_path / "in/today").mkdir(parents=True)
    (tmp_path / "in/old.jpg").write_bytes(b"old")
    (tmp_path / "photo").write_bytes(PHOTO)
    return Desk(tmp_path)


def python(code, *arguments):
    return [sys.executable, "-c", f"import os, shutil, sys, time; {code}", *arguments]


def copy_to(*paths):
    return python("[shutil.copyfile('photo', path) for path in sys.argv[1:]]", *paths)


def opened(desk, **settings):
    camera = desk.build("camera", "folder", **{"folder": "in", "quiet_s": 0} | settings)
    camera.open()
    return camera


def test_the_command_gets_its_arguments_as_they_are_and_the_photo_stays(desk):
    name = "today/é $HOME; x.JPG"
    (file,) = shoot(opened(desk, trigger=copy_to(f"in/{name}")))
    assert (file.data, file.details["path"], file.details["width_px"]) == (PHOTO, name, 64)
    assert (desk.folder / "in" / name).exists()
    assert not desk.told


def test_without_a_command_the_operator_is_asked_and_earlier_photos_do_not_count(desk):
    camera = opened(desk)
    (desk.folder / "in/early.jpg").write_bytes(PHOTO)
    desk.tell = lambda message: (desk.folder / "in" / f"{message}.jpg").write_bytes(PHOTO)
    assert [file.name for file in shoot(camera)] == ["Take a photo with camera 'one' now..jpg"]


def test_a_slow_jpeg_is_awaited_and_put_before_its_raw(desk):
    camera = opened(desk, trigger=copy_to("in/a.CR3"), files_per_shot=2)
    camera.trigger()
    jpeg = desk.folder / "in/a.jpg"
    threading.Timer(0.2, jpeg.write_bytes, [PHOTO[:900]]).start()
    threading.Timer(0.6, jpeg.write_bytes, [PHOTO]).start()
    assert [(file.name, file.data) for file in camera.fetch()] == [
        ("a.jpg", PHOTO),
        ("a.CR3", PHOTO),
    ]


def by_hand(desk, *shots, **settings):
    """The names that each shot gives, when these files appear for it."""
    waiting = iter(shots)
    desk.tell = lambda _: write_files(desk.folder / "in", next(waiting))
    camera = opened(desk, **settings)
    return [[file.name for file in shoot(camera)] for _ in shots]


def test_a_late_raw_or_edit_is_not_given_to_a_later_shot(desk):
    shots = [["IMG_1.jpg"], ["img_1.nef", "b.jpg"], ["IMG_E1.jpg", "c.jpg"], ["today/IMG_1.jpg"]]
    names = by_hand(desk, *(dict.fromkeys(shot, PHOTO) for shot in shots))
    assert names == [["IMG_1.jpg"], ["b.jpg"], ["c.jpg"], ["IMG_1.jpg"]]


def test_the_original_comes_first_and_system_files_are_ignored(desk):
    name, small = "PXL_20300101_100000123", encode(noise(32, 24))
    files = {f"{name}.MP.jpg": PHOTO, f"{name}.COVER.jpg": small, f"{name}.A~2.jpg": PHOTO}
    files[f"today/{name}.RAW-02.ORIGINAL.dng"] = b"raw"
    thumbnails = {f"@eaDir/{name}.jpg/THUMB.jpg": small, "Thumbs/t.jpg": small}
    assert by_hand(desk, files | thumbnails) == [[path.split("/")[-1] for path in files]]


def test_a_video_in_place_of_a_photo_is_named(desk):
    with pytest.raises(DeviceTimeout, match=r"clip\.mp4 appeared, but is no photo"):
        by_hand(desk, {"clip.mp4": b"film"}, timeout_s=0.1)


def test_software_that_reuses_one_name(desk):
    camera = opened(desk, trigger=copy_to("in/old.jpg"))
    for seed in range(2):
        (desk.folder / "photo").write_bytes(photo := encode(noise(64, 48, seed)))
        assert shoot(camera)[0].data == photo


@pytest.mark.parametrize(
    ("settings", "error", "text"),
    [
        ({"folder": "typo"}, SettingsError, "there is no folder .*typo"),
        ({"trigger": "snap --now"}, SettingsError, "as a list"),
        ({"trigger": ["snap --now"]}, SettingsError, "each argument as its own item"),
        ({"trigger": python("print('no lens'); sys.exit(3)")}, DeviceError, "status 3: no lens"),
        ({"trigger": python("time.sleep(60)"), "timeout_s": 0.1}, DeviceTimeout, "did not end"),
        ({"timeout_s": 0.1}, DeviceTimeout, "no new photo.*saves into"),
    ],
)
def test_faults_are_explained(desk, settings, error, text):
    with pytest.raises(error, match=text):
        shoot(opened(desk, **settings))


def test_a_folder_that_vanishes_is_a_fault_of_the_device(desk):
    camera = opened(desk)
    shutil.rmtree(desk.folder / "in")
    with pytest.raises(DeviceError, match="is gone"):
        camera.trigger()


@given(st.integers(0, len(PHOTO) - 10))
def test_a_truncated_jpeg_is_not_complete(length):
    assert is_complete("a.jpg", PHOTO)
    assert not is_complete("a.jpg", PHOTO[:length])


@given(st.sampled_from([b"", b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n"]), st.binary(max_size=60))
def test_invalid_bytes_have_no_size(start, rest):
    assert not is_complete("a.png", start + rest)
    assert size_of(start + rest) == {}


class TestContract(CameraContract):
    @pytest.fixture
    def device(self, desk):
        trigger = python("shutil.copyfile('photo', f'in/{os.urandom(8).hex()}.jpg')")
        return desk.build("camera", "folder", folder="in", quiet_s=0, trigger=trigger)
