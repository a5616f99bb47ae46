from pathlib import Path

import pytest

from lab.plan import load_plan
from rigs.pose import Pose
from tests.lab.cli_runner import cli, count, spawn, wait_until, write_pairs

EXAMPLES = Path(__file__).parents[3] / "examples"


def test_the_demo_goes_on_after_a_kill_and_then_only_reprints(tmp_path):
    first = spawn("demo", "--lab", tmp_path)
    wait_until(lambda: count(tmp_path, "captures") >= 2, first)
    first.kill()
    first.communicate()
    done = cli("demo", "--lab", tmp_path)
    assert done.status == 0, done.err
    for part in ("SIMULATED", "Standard", "Left", "Right", "60°", "60 cm", "U-BER"):
        assert part in done.out
    assert "<table>" in (tmp_path / "reports" / "demo" / "index.html").read_text("utf-8")
    taken = count(tmp_path, "captures")
    again = cli("demo", "--json", "--lab", tmp_path).json
    assert count(tmp_path, "captures") == taken
    assert (again["simulated"], again["captured"], len(again["cells"])) == (True, 96, 8)
    assert again["ber"] < 15 < 45 < again["u_ber"] < 55


def test_a_users_own_run_of_that_name_is_left_alone(tmp_path):
    cli("import", write_pairs(tmp_path / "in", 1), "--name", "demo", "--lab", tmp_path)
    done = cli("demo", "--lab", tmp_path)
    assert (done.status, count(tmp_path, "shots")) == (2, 1)
    assert "--lab" in done.err


@pytest.mark.parametrize(("name", "poses"), [("poses", 8), ("tilt", 5), ("devices", 1)])
def test_the_plans_of_the_papers_protocol_are_within_reach(tmp_path, name, poses):
    path = EXAMPLES / f"paper-{name}.toml"
    done = cli("run", path, "--bench", "virtual", "--dry-run", "--json", "--lab", tmp_path)
    assert done.status == 0, done.err
    assert done.json["shots"] == 100 * poses * 9
    assert load_plan(path).plan.sweep.poses()[0] == Pose(0, 0, 30)
