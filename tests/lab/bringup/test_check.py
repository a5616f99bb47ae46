import io
import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFilter

from captures.frame import lay_out, render_frame
from captures.locate import locate
from lab.bringup.advice import advise
from rigs import Pose, load_bench
from rigs.virtual.covers import builtin_cover
from rigs.virtual.optics import photograph
from tests.lab.bringup.studio import ROOT, Turntable, write
from tests.lab.cli_runner import cli, spawn, write_bench
from tests.rigs.desk import encode
from tests.rigs.xvfb import no_desktop

SCREEN = '[displays.screen]\ndriver = "virtual"\nmodel = "tn"'
CAMERA = '[cameras.phone]\ndriver = "virtual"\n'


def check(bench, *options):
    done = cli("check", "--bench", bench, "--lab", bench.parent / "lab", "--json", *options)
    return done.status, {finding["subject"]: finding for finding in done.json["checks"]}


@pytest.mark.linux("a process without a screen")
def test_devices_works_with_nothing_attached_and_no_torch(tmp_path):
    program = "import sys; sys.modules['torch'] = None; from lab.cli import main; main()"
    env = {"PATH": str(tmp_path), "HOME": str(tmp_path), "PYTHONPATH": str(ROOT)}
    env |= no_desktop(tmp_path)
    done = subprocess.run(
        [sys.executable, "-c", program, "devices", "--json"],
        env=env,
        capture_output=True,
        check=True,
    )
    found = json.loads(done.stdout)
    assert set(found) == {"displays", "stages", "cameras"}
    assert "no screen" in found["displays"][0]["description"]
    lines = [entry["toml"] or "" for entry in found["displays"] + found["cameras"]]
    bench = load_bench(write(tmp_path, *lines))
    assert (bench.displays["tablet"].driver, bench.cameras["phone"].driver) == ("browser", "phone")


def test_all_that_devices_prints_can_be_pasted(monkeypatch):
    monkeypatch.setattr("rigs.displays.discover", lambda: [("Two\nlines", "[displays.a]\nx = 1\n")])
    monkeypatch.setattr("rigs.stages.discover", list)
    monkeypatch.setattr("rigs.cameras.discover", lambda: [("A hint", "")])
    assert tomllib.loads(cli("devices").out) == {"displays": {"a": {"x": 1}}}


def test_check_saves_a_photo_with_the_picture_outlined(tmp_path):
    status, found = check(write_bench(tmp_path))
    assert status == 0
    assert list(found) == ["stage", "camera phone", "display screen", "phone on screen"]
    assert "from about pan 0°, tilt 0°, 30 cm" in found["phone on screen"]["summary"]
    pixels = np.asarray(Image.open(found["phone on screen"]["photo"]), int)
    assert (np.abs(pixels - (0, 230, 90)).max(axis=2) < 60).sum() > 3000


def test_check_goes_on_after_each_failure(tmp_path):
    bench = write(
        tmp_path,
        f"notify = [{json.dumps(sys.executable)}, '-c', 'raise SystemExit(3)']",
        SCREEN,
        '[cameras.unplugged]\ndriver = "folder"\nfolder = "no/such"',
        '[cameras.torn]\ndriver = "virtual"\nfaults = { half_file = 1.0 }',
        CAMERA,
        '[stage]\ndriver = "grbl"\nport = "./no-port"\npan_deg = { letter = "X", limits = [0, 9] }',
    )
    status, found = check(bench)
    assert status == 1
    failed = [subject for subject, finding in found.items() if not finding["ok"]]
    assert failed == ["stage", "notify", "camera unplugged", "torn on screen"]
    assert found["phone on screen"]["ok"]


def test_check_names_a_size_that_is_in_view_from_near(tmp_path):
    status, found = check(write(tmp_path, SCREEN, CAMERA + "distance_cm = 12"))
    assert status == 0
    assert "under [frame] in the plan" in found["phone on screen"]["advice"][-1]


def test_a_camera_that_sees_nothing_still_gives_its_photo(tmp_path):
    status, found = check(write(tmp_path, SCREEN, CAMERA + "distance_cm = 3"))
    assert status == 1
    assert "step back" in found["phone on screen"]["summary"]
    assert Path(found["phone on screen"]["photo"]).is_file()


@pytest.mark.parametrize(("table", "last"), [(SCREEN, "display screen"), (CAMERA, "phone alone")])
def test_half_a_bench_can_be_checked(tmp_path, table, last):
    status, found = check(write(tmp_path, table))
    assert (status, list(found)[-1]) == (0, last)


def test_check_neither_homes_nor_moves(tmp_path):
    with Turntable(tmp_path, settings={22: 1}) as board:
        status, found = check(write(tmp_path, SCREEN, board.table + 'homing = "switches"'))
    assert status == 0
    assert "pan -70 to 70°" in found["stage"]["summary"]
    assert not board.goals
    assert not {"$H", "$X"} & set(board.lines)


def test_an_unknown_camera_is_bad_input(tmp_path):
    done = cli("check", "--bench", write_bench(tmp_path), "--camera", "fone", "--lab", tmp_path)
    assert done.status == 2
    assert "phone" in done.err


@pytest.mark.parametrize(
    ("spoil", "advice"),
    [
        (lambda photo: photo, None),
        (lambda photo: photo.rotate(0, translate=(200, 0)), "Turn the camera to the right."),
        (lambda photo: photo.rotate(0, translate=(0, -160)), "Turn the camera up."),
        (lambda photo: photo.rotate(-10, Image.Resampling.BICUBIC), "° clockwise"),
        (lambda photo: photo.point(lambda level: level // 4), "dark"),
        (lambda photo: photo.point(lambda level: level * 2), "clipped"),
        (lambda photo: photo.filter(ImageFilter.GaussianBlur(2.5)), "soft"),
    ],
)
def test_advice_names_the_one_thing_to_change(aimed, spoil, advice):
    photo, layout = aimed
    given = advise(locate(encode(np.asarray(spoil(photo))), [layout]))
    assert [advice in line for line in given] == ([True] if advice else [])


@pytest.fixture(scope="module")
def aimed():
    layout = lay_out((1366, 768), 256, (512, 512))
    frame = render_frame(builtin_cover(0) // 2 + 64, layout, 1)
    return Image.open(io.BytesIO(photograph(frame, "tn", "phone", Pose(0, 0, 28)))), layout


def test_each_camera_gets_a_photo_of_its_own_whatever_its_name(tmp_path):
    names = ["a b", "A-b", "相" * 100]
    cameras = [f'[cameras."{name}"]\ndriver = "virtual"\nmodel = "webcam"' for name in names]
    found = check(write(tmp_path, *cameras))[1]
    photos = [Path(found[f"{name} alone"]["photo"]) for name in names]
    assert len({photo.name.lower() for photo in photos if photo.is_file()}) == 3


@pytest.mark.posix("a pty")
def test_at_a_terminal_check_waits_until_a_real_camera_is_aimed(tmp_path):
    import pty

    (tmp_path / "in").mkdir()
    bench = write(tmp_path, SCREEN, '[cameras.c]\ndriver = "folder"\nfolder = "in"')
    keyboard, tty = pty.openpty()
    with spawn("check", "--bench", bench, "--lab", tmp_path / "lab", stdin=tty) as running:
        try:
            assert "Put 'c' in place" in running.stderr.readline()
            assert "Press Enter" in running.stderr.readline()
            os.write(keyboard, b"\n")
            assert "Take a photo" in running.stderr.readline()
        finally:
            running.kill()
            os.close(keyboard)
            os.close(tty)
