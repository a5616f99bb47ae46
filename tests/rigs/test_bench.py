import contextlib
import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigs import Bench, Pose, SettingsError, load_bench

CAMERA = '[cameras.a]\ndriver = "virtual"\n'


def load(tmp_path, text):
    (tmp_path / "bench.toml").write_text(text, "utf-8")
    return load_bench(tmp_path / "bench.toml")


def test_a_bench_without_a_stage_is_moved_by_hand_and_never_simulated(tmp_path):
    assert load(tmp_path, CAMERA).stage.driver == "manual"


def test_a_snapshot_gives_the_same_bench(tmp_path):
    bench = load(tmp_path, CAMERA + 'mount = "side"\n[mounts.side]\nright_cm = 4')
    assert bench.cameras["a"].offset_cm == (4, 0, 0)
    assert Bench.from_snapshot(json.loads(json.dumps(bench.snapshot()))) == bench


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (CAMERA + "setle_s = 1", "Did you mean 'settle_s'"),
        (CAMERA + "modle = 'phone'", "Did you mean 'model'"),
        (CAMERA + "faults.stael = 1.0", "Did you mean 'stale'"),
        (CAMERA + "mount = 'side'", r"no \[mounts.side\]"),
        (CAMERA + "agent = 'tcp://127.0.0.1:1'", "either driver"),
        (CAMERA.replace("virtual", "gphoto"), "Did you mean 'gphoto2'"),
        (CAMERA.replace("cameras", "camera"), "Did you mean 'cameras'"),
        ("[mounts.side]\nrigth_cm = 1", "Did you mean 'right_cm'"),
    ],
)
def test_a_mistake_names_the_file_and_the_fix(tmp_path, text, wanted):
    with pytest.raises(SettingsError, match=f"bench.toml.*{wanted}"):
        load(tmp_path, text)


@given(
    st.sampled_from(["cameras.a", "displays.a", "stage", "mounts.a", "clearance", "cameras"]),
    st.dictionaries(
        st.sampled_from(["driver", "agent", "width_cm", "mount", "model", "faults", "port", "pan"]),
        st.sampled_from(["'virtual'", "'grbl'", "'a:b'", "':'", "-1", "inf", "[]", "{}", "''"]),
    ),
)
def test_any_bench_file_loads_or_is_refused_clearly(tmp_path, table, keys):
    lines = "".join(f"{key} = {value}\n" for key, value in keys.items())
    with contextlib.suppress(SettingsError):
        assert load(tmp_path, f"[{table}]\n{lines}").stage.kind == "stage"


@given(st.floats(-60, 60), st.floats(-60, 60), st.tuples(*[st.floats(-8, 8)] * 3))
def test_a_mount_moves_the_lens_by_its_offset(pan, tilt, offset):
    pose = Pose(pan, tilt, 40)
    moved = math.dist(pose.lens_cm(), pose.shifted(*offset).lens_cm())
    assert moved == pytest.approx(math.hypot(*offset), abs=1e-6)


def test_right_and_up_are_positive_pan_and_tilt():
    assert Pose(0, 0, 30).shifted(30, 0, 0).pan_deg == pytest.approx(45)
    assert Pose(0, 0, 20).shifted(0, 30, 10).tilt_deg == pytest.approx(45)
