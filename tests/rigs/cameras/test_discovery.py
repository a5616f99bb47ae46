import sys
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigs import cameras
from rigs.bench import load_bench
from rigs.cameras import discovery
from rigs.settings import toml_table
from tests.rigs.cameras.fake_adb import FakePhone
from tests.rigs.cameras.vcamera import Scene


@pytest.mark.linux("its names for webcams")
def test_the_lines_of_all_cameras_make_a_bench_file(tmp_path, monkeypatch):
    Scene(tmp_path, monkeypatch, b"")
    phone = FakePhone(tmp_path / "phone", b"", monkeypatch)
    phone.plug("A1 device", "B2 unauthorized")
    links = {
        "by-id/usb-Cam-video-index0": "video0",
        "by-id/usb-Cam-video-index1": "video1",
        "by-path/usb-0:1-video-index0": "video0",
        "by-path/usb-0:2-video-index0": "video2",
    }
    for name, device in links.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).symlink_to(tmp_path / device)
    monkeypatch.setattr(discovery, "V4L_FOLDER", tmp_path)

    found = cameras.discover()
    (tmp_path / "bench.toml").write_text("\n".join(lines for _, lines in found))
    specs = load_bench(tmp_path / "bench.toml").cameras.values()
    assert [(spec.driver, *spec.settings.values()) for spec in specs] == [
        ("gphoto2", "0.1"),
        ("webcam", str(tmp_path / "by-id/usb-Cam-video-index0")),
        ("webcam", str(tmp_path / "by-path/usb-0:2-video-index0")),
        ("adb", "A1"),
        ("adb", "B2"),
        ("phone", "lan"),
    ]
    assert "B2 is unauthorized" in found[4][0]
    assert phone.calls() == ["devices -l"]


def test_what_is_not_installed_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "gphoto2", None)
    monkeypatch.setenv("PATH", str(tmp_path))
    hints = " ".join(description for description, lines in cameras.discover() if not lines)
    assert ("folder" if sys.platform == "win32" else "pip install gphoto2") in hints
    assert "apt install adb" in hints


@given(st.text(min_size=1))
def test_any_name_is_valid_toml(name):
    read = tomllib.loads(toml_table("stage", name=name))["stage"]["name"]
    assert read == name or not name.isprintable()
