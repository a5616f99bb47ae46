import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

import nimark
from captures.calibration import chart_colours, fit_response, render_chart
from captures.catalog import Catalog
from captures.catalog.calibrations import add_calibration
from captures.catalog.runs import get_run
from lab.errors import LabError
from lab.methods import load_method
from lab.training.finetune.run import finetune
from lab.training.finetune.trainable import load_trainable
from rigs.virtual.covers import builtin_cover
from tests.lab.cli_runner import cli, query, spawn, wait_until

COVERS = 12
STEPS = 20


def photograph(pixels, camera):
    """Both cameras bend the tones and put a ripple of shading on them, in opposite senses."""
    sense = {"left": 1, "right": -1}[camera]
    y, x = np.mgrid[0 : 1 : len(pixels) * 1j, 0 : 1 : len(pixels) * 1j]
    light = 0.75 + 0.2 * sense * (np.abs(6 * x % 2 - 1) + np.abs(6 * y % 2 - 1) - 1)
    return (255 * (pixels / 255) ** (1 + 0.3 * sense) * light[..., None]).astype(np.uint8)


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imported")
    lines = ["photo,cover,corners,display,camera,simulated"]
    for n in range(COVERS):
        cover = Image.fromarray(builtin_cover(n, 128))
        for camera, side_px in (("left", 128), ("right", 160)):
            # Each camera's covers are copies at another size, which must count as one picture.
            cover.resize((side_px, side_px)).save(folder / f"cover-{camera}{n}.png")
            Image.fromarray(photograph(np.array(cover), camera)).save(folder / f"{camera}{n}.png")
            lines.append(f"{camera}{n}.png,cover-{camera}{n}.png,whole,screen,{camera},true")
    (folder / "pairs.csv").write_text("\n".join(lines))
    assert cli("import", folder / "pairs.csv", "--name", "r", "--lab", folder / "lab").status == 0
    return folder / "lab"


@pytest.fixture
def lab(imported, tmp_path):
    return shutil.copytree(imported, tmp_path / "lab")


def command(lab, *more, name="new", steps=STEPS):
    options = "--name", name, "--steps", str(steps), "--lab", str(lab), "--device", "cpu"
    return ["finetune", "r", *options, *more]


def held_out(lab):
    return command(lab, "--hold-out-camera", "right", "--json")


@pytest.fixture(scope="module")
def tuned(imported, tmp_path_factory):
    lab = shutil.copytree(imported, tmp_path_factory.mktemp("tuned") / "lab")
    done = cli(*held_out(lab))
    assert done.status == 0, done.err
    return lab, done.json


def calibrate(lab, swapped=False):
    charts = list(chart_colours().values())
    with Catalog(lab) as catalog:
        for camera, other in (("left", "right"), ("right", "left")):
            taken_by = other if swapped else camera
            photos = [photograph(render_chart(cells, (128, 128)), taken_by) for cells in charts]
            data = fit_response(charts, photos, (100, 100))[0].to_json()
            pair = {"camera": camera, "display": "screen", "simulated": True}
            add_calibration(catalog, "response", data, **pair)


def test_it_lowers_ber_on_untouched_covers_and_keeps_binding(tuned):
    result = tuned[1]
    before, after = result["before"], result["after"]
    assert result["better"]
    assert result["difference"]["mean"] == pytest.approx(after["ber"] - before["ber"])
    assert after["ber_low"] <= after["ber"] <= after["ber_high"]
    assert 40 < after["u_ber"] < 60
    assert after["closest_wrong"] > after["threshold"]
    assert after["psnr_db"] > 10
    assert 0.5 < after["ms_ssim"] < 1
    assert [(group["held_out"], group["after"]["n"]) for group in result["groups"]] == [
        (False, 2),
        (True, 2),
    ]
    assert Image.open(result["sheet"]).width > 1000
    assert list(result["error_causes"]) == ["clipping", "glare", "moire", "alignment", "tone"]


def test_the_new_method_decodes_to_the_printed_results_and_leaves_its_covers_out(tuned):
    lab, result = tuned
    summary = cli("decode", "r", "--method", "new", "--lab", lab, "--json").json
    assert summary["method_hash"] == result["method_hash"]
    assert (summary["n"], summary["left_out"]) == (4, 2 * (COVERS - 2))
    assert summary["ber"] == pytest.approx(np.mean([g["after"]["ber"] for g in result["groups"]]))
    assert summary["photometric_correction"] == []


def test_the_model_records_its_captures_and_keeps_every_key(tuned):
    lab, result = tuned
    base, model = nimark.load("paper"), nimark.load(result["path"])
    assert (model.key_hash, model.info.threshold) == (base.key_hash, base.info.threshold)
    assert model.hash != base.hash
    assert model.info.simulated
    assert set(model.info.seen_covers) > set(base.info.seen_covers)
    rows = query(lab, "SELECT uid, camera FROM captures JOIN shots ON shots.id = shot_id")
    cameras = {row["uid"]: row["camera"] for row in rows}
    parts = [model.info.provenance[f"{part}_captures"] for part in ("training", "validation")]
    assert [[cameras[uid] for uid in part] for part in parts] == [["left"] * 8, ["left"] * 2]

    cover = torch.from_numpy(builtin_cover(99, 128)).permute(2, 0, 1)[None]
    message = torch.randint(2, (1, 1024), generator=torch.Generator().manual_seed(0))
    bits = model.decode(base.register(cover, message), cover)
    assert (bits != message).float().mean() < base.info.threshold


def test_after_a_kill_the_same_command_ends_with_the_same_weights(tuned, lab):
    state = lab / "models" / "new.safetensors.resume-0"
    with spawn(*held_out(lab)) as process:
        wait_until(state.exists, process)
        process.kill()
    other = cli(*command(lab))
    assert (other.status, "unfinished fine-tuning" in other.err) == (2, True)
    done = cli(*held_out(lab))
    assert "Resuming" in done.err
    assert done.json["method_hash"] == tuned[1]["method_hash"]
    assert not state.exists()


@pytest.mark.posix("a torch that is built with libuv, for torchrun")
def test_two_processes_train_the_model_that_one_does(tuned, lab):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    loopback = [
        "--rdzv-backend",
        "c10d",
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    done = subprocess.run(
        [*torchrun, *loopback, "-m", "lab", *held_out(lab)], capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count('"key_hash"') == 1
    one, two = (
        nimark.load(source).photo_restorer.last.weight  # It starts at zero.
        for source in (tuned[1]["path"], lab / "models" / "new.safetensors")
    )
    assert (two - one).norm() < 0.1 * one.norm()


def test_a_calibration_that_helps_is_kept_marked_and_frozen_into_the_method(lab):
    calibrate(lab)
    result = cli(*command(lab, "--json", steps=2)).json
    assert result["photometry"]["kept"]
    assert result["photometry"]["ber_with"] < result["photometry"]["ber_without"]
    assert result["after"]["ber"] < result["before"]["ber"] * 0.8
    assert result["method_hash"] != nimark.load(result["path"]).hash
    marked = "photometric correction of left on screen, right on screen"
    options = "r", "--method", "new", "--lab", lab
    assert marked in cli("decode", *options).out
    table = "table", *options, "--kind", "cross-device"
    assert marked in cli(*table, "--format", "markdown").out
    assert all(cell["corrected"] for cell in cli(*table, "--json").json["cells"])

    calibrate(lab, swapped=True)
    assert load_method("new", lab).hash == result["method_hash"]
    with Catalog(lab) as catalog:
        catalog.execute("DELETE FROM features")
        catalog.execute("DELETE FROM results")
    assert cli("decode", *options, "--json").json["ber"] == result["after"]["ber"]


def test_a_calibration_that_harms_is_dropped(lab):
    calibrate(lab, swapped=True)
    done = cli(*command(lab, steps=2))
    assert "calibration is not kept" in done.out
    assert not load_method("new", lab).corrections


def test_an_excluded_test_photo_is_disclosed_with_the_rates_that_include_it(tuned, lab):
    used = nimark.load(tuned[1]["path"]).info.provenance
    rows = query(
        lab,
        "SELECT shot_id, uid FROM captures JOIN shots ON shots.id = shot_id WHERE camera = 'left'",
    )
    others = {*used["training_captures"], *used["validation_captures"]}
    shot = next(row["shot_id"] for row in rows if row["uid"] not in others)
    assert cli("exclude", "r", "--shot", shot, "--reason", "blurred", "--lab", lab).status == 0
    before = cli(*command(lab, "--json", steps=1)).json["before"]
    assert (before["n"], before["excluded"]) == (3, 1)
    whole = np.mean([group["before"]["ber"] for group in tuned[1]["groups"]])
    assert before["ber_with_excluded"] == pytest.approx(whole)


def test_a_time_limit_sets_the_number_of_steps(lab):
    done = cli("finetune", "r", "--name", "new", "--minutes", 0.01, "--lab", lab, "--json")
    assert 2 <= done.json["steps"] < 1500


def test_without_a_limit_the_steps_grow_with_the_photos(lab):
    restorer, decoder = (load_trainable(lab, name, "cpu") for name in ("paper", "pimog"))
    assert [restorer.default_steps(n) for n in (70, 1800, 50_000)] == [1500, 9000, 50_000]
    assert [decoder.default_steps(n) for n in (70, 50_000)] == [200, 1000]


def test_a_fine_tuned_model_goes_on_from_its_weights_and_gains_the_new_setups(tuned, lab):
    shutil.copy(tuned[1]["path"], lab / "first.safetensors")
    done = cli(*command(lab, "--method", lab / "first.safetensors", "--json", steps=4))
    first, second = (nimark.load(result["path"]) for result in (tuned[1], done.json))
    assert [len(model.shape["setups"]) for model in (first, second)] == [1, 2]
    old, new = (model.photo_restorer.last.weight for model in (first, second))
    assert (new - old).norm() < 0.5 * old.norm()
    assert second.key_hash == nimark.load("paper").key_hash


def test_a_disk_without_room_for_the_pairs_is_refused_at_the_first_photo(lab, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1_000_000))
    done = cli(*command(lab))
    assert (done.status, "for a temporary file" in done.err) == (2, True), done.err


@pytest.mark.parametrize("minutes", [0, -1, "nan", "inf"])
def test_minutes_must_be_a_time(imported, minutes):
    done = cli(*command(imported, "--minutes", minutes))
    assert (done.status, "Give a number above 0" in done.err) == (2, True)


@pytest.mark.parametrize("wrong", [{"steps": 0}, {"steps": 2.5}, {"seed": "a"}])
def test_the_function_checks_its_numbers(imported, wrong):
    with Catalog(imported) as catalog, pytest.raises(LabError, match="whole number"):
        finetune(catalog, [get_run(catalog, "r")], name="new", selection={}, **wrong)


def test_wide_can_be_tuned_on_one_camera(lab):
    done = cli(*command(lab, "--method", "wide", "--camera", "right", steps=2))
    assert "8 covers, 8 photos" in done.out
    assert "not the paper's model" in done.out
    assert load_method("new", lab).model.key_hash == nimark.load("wide").key_hash


def test_it_says_when_it_is_no_better_and_when_the_base_has_seen_the_test_covers(
    imported, tmp_path
):
    rows = [f"{path},{path},whole" for path in sorted(imported.parent.glob("cover-left*"))[:6]]
    (tmp_path / "clean.csv").write_text("\n".join(["photo,cover,corners", *rows]), "utf-8")
    lab = tmp_path / "lab"
    assert cli("import", tmp_path / "clean.csv", "--name", "r", "--lab", lab).status == 0
    base = nimark.load("paper")
    seen = tuple(row["fingerprint"] for row in query(lab, "SELECT fingerprint FROM covers"))
    base.info = base.info.model_copy(update={"seen_covers": seen})
    nimark.save(base, lab / "models" / "old.safetensors")

    done = cli(*command(lab, "--method", "old", steps=40))
    assert done.status == 0
    assert "None of 16 steps did better" in done.out
    assert "new is no better than old" in done.out
    assert "These covers trained or selected old" in done.out
    assert "SIMULATED" not in done.out


@pytest.mark.parametrize(
    ("more", "words"),
    [
        (["--name", "paper"], "method 'paper' already"),
        (["--name", "PDQ"], "method 'PDQ' already"),
        (["--name", "new"], "method 'new' already"),
        (["--name", "../x"], "cannot be a name"),
        (["--method", "pdq"], "no restorer"),
        (["--method", "rhfm"], "no restorer"),
        (["--method", "pimog"], "no chosen photo shows a mark of 'pimog'"),
        (["--hold-out-camera", "rigth"], "Did you mean 'right'?"),
        (["--hold-out-display", "screen"], "at least 6 different covers, and there are 0"),
        (["--camera", "middle"], "no shot has the camera"),
    ],
)
def test_refusals_leave_the_models_as_they_were(tuned, more, words):
    def models():
        return {path.name: path.read_bytes() for path in (tuned[0] / "models").glob("[!.]*")}

    before = models()
    done = cli(*command(tuned[0], *more, name="other"))
    assert (done.status, words in done.err) == (2, True), done.err
    assert models() == before
