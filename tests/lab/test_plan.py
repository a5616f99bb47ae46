import codecs
import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from captures.factors import Levels
from lab.plan import Sweep, load_plan
from lab.sweep.schedule import expand, pose_of, schedule
from rigs import Pose, SettingsError
from rigs.settings import read_toml
from rigs.virtual.covers import builtin_cover
from tests.lab.cli_runner import cli

PLAN = 'name = "Größe"\ncovers = "builtin"\nmethods = "pdq"\n[sweep]\npan_deg = [0, -30]\n'


def dry_run(tmp_path, text):
    (tmp_path / "plan.toml").write_text(text, "utf-8")
    return cli("run", tmp_path / "plan.toml", "--bench", "virtual", "--dry-run", "--json")


def test_one_at_a_time_varies_each_axis_from_the_standard_pose():
    sweep = Sweep(pan_deg=[10, -60], tilt_deg=[0, 30], distance_cm=[30, 40, 40])
    assert sweep.poses() == [Pose(10, 0, 30), Pose(-60, 0, 30), Pose(10, 30, 30), Pose(10, 0, 40)]


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + PLAN.encode(),
        PLAN.replace("\n", "\r\n").encode("utf-16"),
        PLAN.replace("\n", "\r").encode("cp1252"),
    ],
)
def test_plans_open_as_editors_save_them(tmp_path, data):
    (tmp_path / "plan.toml").write_bytes(data)
    assert load_plan(tmp_path / "plan.toml").plan.name == "Größe"


@pytest.mark.parametrize(
    ("name", "encoding", "named"),
    [
        ("角度实验", "gbk", "GB18030"),
        ("テスト", "cp932", "CP932"),
        *((name, "cp1252", "-1252") for name in ("Größe", "niño", "prøve", "città")),
    ],
)
def test_an_encoding_that_is_not_unicode_is_named(tmp_path, name, encoding, named):
    (tmp_path / "plan.toml").write_bytes(PLAN.replace("Größe", name).encode(encoding))
    done = cli("run", tmp_path / "plan.toml", "--bench", "virtual", "--dry-run", "--json")
    assert done.json["run"] == name
    assert "plan.toml is not Unicode" in done.err
    assert named in done.err


@given(
    st.text(st.characters(exclude_categories=["Cc", "Cs"], exclude_characters="'"), max_size=8)
    | st.sampled_from(["+AGEAYgBj-", "~{ab~}", "<meta charset=gbk>é", "<meta charset=utf-16>"]),
    st.sampled_from(["", "# coding: cp500\n", "# coding: utf-16\n", "#" * 300_000 + "\n"]),
)
def test_utf_8_is_always_read_as_utf_8(tmp_path, caplog, text, start):
    (tmp_path / "any.toml").write_bytes(f"{start}a='{text}'".encode())
    assert read_toml(tmp_path / "any.toml") == {"a": text}
    assert not caplog.records


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (PLAN + "tilt = [0]", "Did you mean 'tilt_deg'?"),
        ("cuont = 2\n" + PLAN, "Did you mean 'count'?"),
        (PLAN + "count = 2", "'count' belongs at the top of the file"),
        (PLAN + "tilt_deg = [0, 95]", "sweep.tilt_deg[1] = 95"),
        (PLAN + "tilt_deg = [nan]", "sweep.tilt_deg[0]"),
        (PLAN + "tilt_deg = []", "an axis has no value"),
        (PLAN + "distance_cm = [true]", "sweep.distance_cm[0]"),
        (PLAN + 'mode = "gird"', "'grid'"),
        (PLAN + "[frame]\nsize = -3", "width in cm"),
        (PLAN.replace("builtin", "C:\\Users\\me"), "single quotes"),
        (PLAN.replace("covers = ", "covers =\u00a0"), "no-break space"),
        (PLAN.replace(",", "\uff0c"), "full-width"),
        (f"```toml\n{PLAN}```", "Remove the lines"),
        (PLAN.replace("builtin", "missing"), "is not a folder"),
        (PLAN.replace("Größe", "../up"), "cannot be a name"),
        (PLAN.replace("pdq", "papre"), "Did you mean 'paper'?"),
        ('cameras = ["sim-fone"]\n' + PLAN, "Did you mean 'sim-phone'?"),
        ("repeats = 900000\n" + PLAN, "over the limit"),
        (PLAN + f'mode = "grid"\ndistance_cm = {list(range(1, 2000))}', "over the limit"),
        ("", "'name' is missing"),
    ],
)
def test_a_mistake_names_the_file_and_the_cure(tmp_path, text, wanted):
    done = dry_run(tmp_path, text)
    assert done.status == 2
    assert "plan.toml" in done.err
    assert wanted in done.err


def test_a_folder_of_covers_skips_clutter_and_refuses_a_broken_picture(tmp_path):
    covers = tmp_path / "my covers"
    covers.mkdir()
    for seed, name in enumerate(["10.png", "2.JPG", "no extension"]):
        Image.fromarray(builtin_cover(seed, 64)).save(covers / name, "PNG")
    for clutter in ("Thumbs.db", "._2.JPG", "notes.txt"):
        (covers / clutter).write_text("not a picture")
    text = PLAN.replace("builtin", "my covers/")
    assert dry_run(tmp_path, text).json["shots"] == 3 * 2 * 9
    assert "holds 3 pictures" in dry_run(tmp_path, "count = 4\n" + text).err
    (covers / "3.jpg").write_bytes(b"")
    assert "3.jpg is empty" in dry_run(tmp_path, "count = 2\n" + text).err


VALUES = st.sampled_from(
    ["0", "-1", "1e400", "true", '"x"', "[]", "[[1]]", "[0, 0.5]", "{a = 1}", "[{}]", "1979-05-27"]
)
KEYS = st.sampled_from(
    [
        "count",
        "seed",
        "repeats",
        "cameras",
        "methods",
        "sweep",
        "frame.size",
        "sweep.pan_deg",
        "sweep.mode",
        "checks",
    ]
)


@given(st.binary(max_size=60) | st.dictionaries(KEYS, VALUES, max_size=3))
def test_any_plan_loads_or_is_refused_clearly(tmp_path, content):
    if isinstance(content, dict):
        lines = "".join(f"{key} = {value}\n" for key, value in content.items())
        content = f'name = "a"\ncovers = "builtin"\n{lines}'.encode()
    (tmp_path / "plan.toml").write_bytes(content)
    with contextlib.suppress(SettingsError):
        assert load_plan(tmp_path / "plan.toml").plan.sweep.poses()


@given(
    st.integers(1, 3),
    st.lists(st.sampled_from(["left", "right", None]), min_size=1, max_size=5),
    st.lists(st.integers(-60, 60), min_size=1, max_size=4, unique=True),
)
def test_the_schedule_has_every_shot_once_and_fewest_setups(displays, places, pans):
    mounts = {f"camera {i}": place for i, place in enumerate(places)}
    pictures = [(1, None), (1, "marked"), (2, None)]
    levels = [Levels(d, c, pan, 0, 30) for d in "abc"[:displays] for c in mounts for pan in pans]
    shots = list(expand(pictures, levels, 2))
    setups = schedule(shots, mounts)
    ordered = [
        (setup, stop, group, shot)
        for setup in setups
        for stop in setup.stops
        for group in stop.groups
        for shot in group
    ]
    assert sorted(shot.id for *_, shot in ordered) == list(range(len(shots)))
    for setup, stop, group, shot in ordered:
        assert (shot.display, pose_of(shot.levels)) == (setup.display, stop.pose)
        assert (shot.cover_id, shot.marked_by) == (group[0].cover_id, group[0].marked_by)
    assert len(setups) == displays * max(places.count("left"), places.count("right"), 1)
    assert all(len(setup.stops) == len(pans) for setup in setups)
