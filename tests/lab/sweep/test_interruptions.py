"""Real controller processes, ended at any moment."""

import hashlib
import random
import signal
import subprocess
import sys

import pytest

from tests.lab.cli_runner import cli, count, query, spawn, wait_until, write_bench, write_plan

SHOTS = 24


@pytest.fixture
def begin(tmp_path):
    plan = write_plan(tmp_path, top="count = 6", sweep="pan_deg = [0, -30, 30, 45]")
    bench = write_bench(tmp_path, camera="download_s = 0.05", stage="move_s = 0.05")
    return "run", plan, "--bench", bench, "--lab", tmp_path / "lab"


def stored_photos(lab):
    return {path.stem for path in (lab / "photos").glob("*/[!.]*")}


def assert_every_shot_once(lab):
    accepted = query(lab, "SELECT * FROM capture_list WHERE verdict = 'accepted'")
    assert len({(row["cover"], row["pan_deg"]) for row in accepted}) == len(accepted) == SHOTS
    assert count(lab, "captures") == SHOTS
    assert {row["sha256"] for row in query(lab, "SELECT sha256 FROM captures")} == stored_photos(
        lab
    )
    assert cli("catalog", "check", "--lab", lab).status == 0
    assert cli("decode", "trial", "--lab", lab, "--json").json["false_rejects"] == 0


def test_resume_after_kills_takes_every_shot_once_and_loses_no_photo(tmp_path, begin):
    lab, chance, seen = tmp_path / "lab", random.Random(7), set()
    command = begin
    for _ in range(5):
        goal = min(len(seen) + chance.randint(1, 3), SHOTS)
        with spawn(*command) as process:
            wait_until(lambda goal=goal: len(stored_photos(lab)) >= goal, process)
            process.kill()
        seen |= stored_photos(lab)
        command = "resume", "trial", "--lab", lab
    assert cli(*command).status == 0
    assert seen <= stored_photos(lab)
    assert_every_shot_once(lab)


@pytest.mark.posix("signals")
def test_ctrl_c_stops_cleanly_and_a_second_controller_is_refused(tmp_path, begin):
    lab = tmp_path / "lab"
    write_bench(tmp_path, camera="exposure_s = 1.0")
    with spawn(*begin) as process:
        wait_until(lambda: count(lab, "captures"), process)
        second = cli("resume", "trial", "--lab", lab)
        process.send_signal(signal.SIGINT)
        _, err = process.communicate()
    assert second.status == 2
    assert "another process" in second.err
    assert process.returncode == 1
    assert "nimark-lab resume trial" in err
    assert "Traceback" not in err
    assert not query(lab, "SELECT * FROM captures WHERE verdict = 'unchecked'")
    assert cli("resume", "trial", "--bench", write_bench(tmp_path), "--lab", lab).status == 0
    assert_every_shot_once(lab)


def test_a_photo_that_was_stored_without_its_row_is_recovered(tmp_path, begin):
    lab = tmp_path / "lab"
    die_after_the_first_photo = """
import os, sys
from lab.cli import main
def replace(source, target, real=os.replace):
    real(source, target)
    if "photos" in str(target):
        os._exit(9)
os.replace = replace
main(sys.argv[1:])
"""
    killed = subprocess.run([sys.executable, "-c", die_after_the_first_photo, *map(str, begin)])
    assert killed.returncode == 9
    orphans = list((lab / "photos").glob("*/[!.]*"))
    assert orphans
    assert count(lab, "captures") == 0
    assert cli("catalog", "check", "--lab", lab, "--json").json["unlisted"]

    assert cli("resume", "trial", "--lab", lab).status == 0
    digest = hashlib.sha256(orphans[0].read_bytes()).hexdigest()
    assert query(lab, "SELECT verdict FROM captures WHERE sha256 = ?", digest) == [
        {"verdict": "accepted"}
    ]
    assert_every_shot_once(lab)
