"""The manual's bench files and plans load, and it describes every driver's settings."""

from pathlib import Path

import pytest

from lab.plan import load_plan
from rigs.bench import load_bench
from rigs.contract import Assistant
from rigs.drivers import Context, find_driver
from rigs.motion import Clearance, check_route
from rigs.pose import Pose
from tests.docs.pages import DOCS, blocks


def toml_blocks(name):
    return [block.code for block in blocks(DOCS / name, "toml")]


def saved(text):
    Path("example.toml").write_text(text, "utf-8")
    return Path("example.toml")


def test_the_bench_files_load():
    examples = toml_blocks("bench.md")
    assert examples
    assert all(load_bench(saved(example)).data for example in examples)


def test_the_plan_loads():
    (example,) = toml_blocks("runs.md")
    assert load_plan(saved(example))


@pytest.mark.parametrize("kind", ["display", "camera"])
def test_the_devices_load_and_every_setting_is_documented(kind):
    bench = load_bench(saved("\n".join(toml_blocks("devices.md"))))
    specs = getattr(bench, f"{kind}s").values()
    keys = {key for spec in specs for key in find_driver(kind, spec.driver).Settings.model_fields}
    page = (DOCS / "devices.md").read_text("utf-8")
    assert keys
    assert [key for key in keys if f"`{key}" not in page] == []


def test_the_rigs_reach_the_papers_angles():
    examples = [example for example in toml_blocks("rig.md") if example.startswith("[stage]")]
    assert len(examples) >= 2
    poses = [Pose(-60, 0, 30), Pose(60, 0, 30), Pose(0, 0, 60)]
    for example in examples:
        stage = load_bench(saved(example)).build("stage", "stage", Context("", Assistant()))
        assert check_route(poses, stage.limits(), Clearance(38, 25, 5)) == []
