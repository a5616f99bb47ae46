import pytest
import serial
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from rigs.bench import load_bench
from rigs.contract import Assistant
from rigs.drivers import Context
from rigs.errors import SettingsError
from rigs.pose import Pose
from rigs.stages import discover

PAN = 'pan_deg = { letter = "X", limits = [-60, 60]'


def limits_of(tmp_path, text):
    (tmp_path / "bench.toml").write_text(text, encoding="utf-8")
    bench = load_bench(tmp_path / "bench.toml")
    return bench.build("stage", "stage", Context("", Assistant())).limits()


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("", "no axis has a letter"),
        ('pan_deg = { letter = "X" }', "stage.pan_deg.limits' is missing"),
        ("pan_deg = { limits = [-60, 60] }", "letter"),
        ('pan_deg = "X"', "give a fixed number"),
        (PAN + ", home = 70 }", r"home \(70\) within them"),
        (PAN + ", sacle = 2 }", "Did you mean 'scale'"),
        (PAN + ", scale = nan }", "scale"),
        (PAN + ", offset = 3 }", 'needs homing = "switches"'),
        (PAN + " }\ndistance_cm = 0", "above 0"),
        (PAN + ' }\ntilt_deg = { letter = "x", limits = [0, 9] }', "a letter of its own"),
        ('pan_deg = { letter = "X\\n$X", limits = [0, 9] }', "letter"),
        (PAN + ' }\ndistance_cm = { letter = "Y", limits = [9, 90] }', "home' is missing"),
    ],
)
def test_a_wrong_stage_table_is_explained(tmp_path, lines, words):
    with pytest.raises(SettingsError, match=words):
        limits_of(tmp_path, f'[stage]\ndriver = "grbl"\nport = "COM3"\n{lines}\n')


def test_discovery_opens_no_port_and_its_lines_can_be_pasted(tmp_path, monkeypatch):
    port = ListPortInfo(r"\\.\COM12", skip_link_detection=True)
    port.description, port.hwid, port.vid = "Arduino Uno", "USB VID:PID=2341:0043", 0x2341
    monkeypatch.setattr(list_ports, "comports", lambda: [port])
    monkeypatch.delattr(serial.Serial, "open")
    ((description, lines),) = discover()
    assert "Arduino Uno" in description
    assert limits_of(tmp_path, lines).home == Pose(0, 0, 30)
