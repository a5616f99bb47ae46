"""What a sweep and `check` make of a mirroring camera, and of a lack of memory."""

import pytest

from captures.photo import NotEnoughMemory, read_photo
from lab.sweep import checks
from rigs.virtual import camera
from tests.captures.pinhole import encode
from tests.lab.cli_runner import cli, query, write_bench, write_plan


@pytest.fixture
def run(tmp_path):
    plan = write_plan(tmp_path, top="count = 1")
    return lambda: cli("run", plan, "--bench", write_bench(tmp_path), "--lab", tmp_path / "lab")


def test_a_mirroring_camera_is_named(tmp_path, run, monkeypatch):
    photograph = camera.photograph

    def mirrored(*args, **options):
        return encode(read_photo(photograph(*args, **options)).pixels[:, ::-1])

    monkeypatch.setattr(camera, "photograph", mirrored)
    assert "is mirrored" in run().err
    assert query(tmp_path / "lab", "SELECT DISTINCT reason FROM captures") == [
        {"reason": "mirrored"}
    ]
    checked = cli("check", "--bench", write_bench(tmp_path), "--lab", tmp_path / "lab")
    assert (checked.status, "is mirrored" in checked.out) == (1, True)


def test_lack_of_memory_leaves_the_photo_to_be_checked_on_resuming(tmp_path, run, monkeypatch):
    def locate(data, layouts, name, intrinsics):
        raise NotEnoughMemory(name)

    with monkeypatch.context() as patch:
        patch.setattr(checks, "locate", locate)
        assert "needs more memory" in run().err
    verdicts = "SELECT verdict, state FROM captures JOIN shots ON shots.id = shot_id"
    assert query(tmp_path / "lab", verdicts) == [{"verdict": "unchecked", "state": "pending"}]
    assert cli("resume", "trial", "--lab", tmp_path / "lab").status == 0
    assert query(tmp_path / "lab", verdicts) == [{"verdict": "accepted", "state": "captured"}]
