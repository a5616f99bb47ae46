"""A width in centimetres is never applied to other pixels than those that it was measured at."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lab.bench.screen_size import ScreenSize
from lab.bench.station import open_station
from rigs import DeviceError, load_bench
from tests.lab.cli_runner import cli, count, query, write_plan
from tests.lab.troubled_devices import Tablet

LYING, UPRIGHT = "1024 576", "576 1024"


class Bench:
    def __init__(self, folder):
        self.folder, self.lab, self.path = folder, folder / "lab", folder / "bench.toml"
        self.measure("width_cm = 25.6")

    def measure(self, width):
        self.path.write_text(
            f'[displays.tablet]\ndriver = "{Tablet.__module__}:Tablet"\nsettle_s = 0\n{width}\n'
            '[cameras.cam]\ndriver = "virtual"\nmodel = "webcam"\n[stage]\ndriver = "virtual"\n'
        )

    def turn(self, *sizes):
        (self.folder / "size").write_text("\n".join(sizes))

    def start(self, command, *more, name="trial"):
        plan = write_plan(self.folder, name=name)
        return cli(command, plan, "--bench", self.path, "--lab", self.lab, *more)

    def pixels_mm(self):
        layouts = [json.loads(row["layout"]) for row in query(self.lab, "SELECT * FROM showings")]
        return {layout["screen_width_mm"] / layout["screen_px"][0] for layout in layouts}


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setattr("lab.bench.operator.BenchOperator.confirm", lambda *_: None)
    return Bench(tmp_path)


@pytest.mark.parametrize("other", [UPRIGHT, "800 450"])
def test_a_run_waits_until_the_display_is_as_it_was(bench, other):
    bench.turn(LYING, other)
    for done in bench.start("run"), cli("resume", "trial", "--lab", bench.lab):
        assert done.status == 1
        assert f"is {other.replace(' ', '×')} pixels, but was 1024×576" in done.err
        assert count(bench.lab, "captures") == 1
    bench.turn(LYING)
    assert cli("resume", "trial", "--lab", bench.lab).status == 0
    assert bench.pixels_mm() == {0.25}


def test_a_new_run_needs_a_new_width_for_a_turned_display(bench):
    bench.turn(LYING)
    assert bench.start("run").status == 0
    bench.turn(UPRIGHT)
    assert "1024×576 in the run 'trial'" in bench.start("run", name="second").err
    assert "in the run 'trial'" in cli("check", "--bench", bench.path, "--lab", bench.lab).out
    bench.measure("width_cm = 14.4")
    bench.start("slideshow", "--every", 0.01, name="third")
    assert query(bench.lab, "SELECT 1 FROM showings WHERE layout LIKE '%[576, 1024]%'")
    assert bench.pixels_mm() == {0.25}


def test_a_slideshow_goes_on_only_with_a_true_width(bench):
    bench.turn(LYING, UPRIGHT)
    assert bench.start("slideshow", "--every", 0.01).status == 1
    refused = bench.start("slideshow", "--every", 0.01)
    assert (refused.status, "but was 1024×576" in refused.err) == (1, True)
    bench.measure("width_cm = 14.4")
    assert bench.start("slideshow", "--every", 0.01).status == 0
    assert bench.pixels_mm() == {0.25}


def test_a_width_that_equals_the_monitors_reported_height_is_refused(bench):
    bench.turn(f"{UPRIGHT} 144")
    assert "25.6 cm is its height" in cli("check", "--bench", bench.path, "--lab", bench.lab).out


def test_the_clearance_covers_a_display_that_has_failed_or_turned(bench):
    bench.measure("width_cm = 14.4")
    bench.turn(UPRIGHT)
    with open_station(load_bench(bench.path)) as station:
        station.open_display("tablet").close()
        room = station.clearance("tablet")
        assert (room.width_cm, room.height_cm) == pytest.approx((17.4, 28.6))
        bench.turn(LYING)
        with pytest.raises(DeviceError, match="Turn it back"):
            station.open_display("tablet")
        room = station.clearance("tablet")
        assert (room.width_cm, room.height_cm) == pytest.approx((28.6, 28.6))


@given(*[st.integers(100, 8192)] * 4, st.floats(20, 2000))
def test_an_unchanged_width_is_accepted_only_with_unchanged_pixels(a, b, c, d, width_mm):
    before = ScreenSize(a, b, width_mm)
    assert ScreenSize(c, d, width_mm).can_follow(before) == (a == c)
    assert ScreenSize(b, a, before.height_mm).can_follow(before)
