import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import nimark
from captures.photo import encode_png
from captures.photo.crops import Cropper, crop_source
from lab.plan import load_plan
from tests.docs.pages import ROOT
from tests.lab.cli_runner import cli, query, write_bench, write_plan

PICTURES = 6


@given(st.integers(16, 200), st.integers(16, 200), st.integers(0, 2**63 - 1), st.integers(1, 999))
def test_a_crop_is_a_seeded_part_of_its_source_in_the_same_shape(width, height, seed, number):
    y, x = np.mgrid[:height, :width]
    source = encode_png(np.stack([x, y, 0 * x], 2).astype(np.uint8))
    data = Cropper(source, "a.png").crop(seed, number)
    assert data == Cropper(source, "renamed.png").crop(seed, number)
    crop = np.array(Image.open(io.BytesIO(data))).astype(int)
    assert (abs(np.diff(crop[..., 0], axis=1)) == 1).all()
    assert (abs(np.diff(crop[..., 1], axis=0)) == 1).all()
    assert crop.shape[0] / height == pytest.approx(crop.shape[1] / width, abs=1 / 16)
    assert crop.shape[0] >= 0.6 * height
    assert crop_source(source) is None
    assert crop_source(Cropper(data, "crop.png").crop(0, 1)) == crop_source(data) is not None


def test_the_crops_of_a_large_picture_are_distinct_and_small():
    cropper = Cropper(
        encode_png(np.random.default_rng(0).integers(0, 9, (40, 3000, 3), np.uint8)), ""
    )
    crops = {cropper.crop(0, number) for number in range(20)}
    assert len(crops) == 20
    assert {Image.open(io.BytesIO(crop)).width for crop in crops} == {1024}


def run(folder, crops, *more):
    plan = write_plan(folder, top=f"count = {PICTURES}\ncrops = {crops}")
    bench = write_bench(folder, display='model = "tn"', camera='model = "webcam"')
    return cli("run", plan, "--bench", bench, "--lab", folder / "lab", "--json", *more)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crops")
    assert run(folder, 1).json["captured"] == 2 * PICTURES
    assert run(folder, 2, "--extend").json["captured"] == 3 * PICTURES
    return folder / "lab"


def families(lab):
    rows = query(lab, "SELECT group_concat(name) AS names FROM covers GROUP BY picture_id")
    return sorted(sorted(row["names"].split(",")) for row in rows)


FAMILIES = [
    [f"builtin-{n}{end}.png" for end in ("-crop-1", "-crop-2", "")] for n in range(PICTURES)
]


def test_crops_count_as_their_source_and_are_no_wrong_pairs_of_it(lab):
    assert families(lab) == FAMILIES
    summary = cli("decode", "trial", "--lab", lab, "--json").json
    assert (summary["n"], summary["wrong_pairs"]) == (18, 18 * 15)
    assert summary["ber"] < 15


def test_they_still_do_after_a_merge_or_an_export(lab, tmp_path):
    assert cli("catalog", "merge", lab, "--lab", tmp_path / "merged").status == 0
    assert cli("export", "trial", "--out", tmp_path / "out", "--lab", lab).status == 0
    assert (
        cli("import", tmp_path / "out/pairs.csv", "--name", "r", "--lab", tmp_path / "new").status
        == 0
    )
    assert families(tmp_path / "merged") == families(tmp_path / "new") == FAMILIES


def test_a_model_is_tested_on_no_crop_of_a_picture_that_trained_it(lab):
    result = cli("finetune", "trial", "--name", "new", "--steps", 1, "--lab", lab, "--json").json
    assert list(result["parts"].values()) == [{"covers": 2, "photos": 6}] * 3
    seen = {*nimark.load(result["path"]).info.seen_covers} - {
        *nimark.load("paper").info.seen_covers
    }
    assert len(seen) == 4
    summary = cli("decode", "trial", "--method", "new", "--lab", lab, "--json").json
    assert (summary["n"], summary["left_out"]) == (6, 12)


def test_an_extension_cannot_have_fewer_crops(lab):
    done = run(lab.parent, 1, "--extend")
    assert (done.status, "`crops`: builtin-0-crop-2.png" in done.err) == (2, True), done.err


@pytest.mark.parametrize("top", ["crops = -1", "crops = 1.5", "crops = 9999\ncount = 9999"])
def test_a_wrong_number_of_crops_is_refused(tmp_path, top):
    done = cli("run", write_plan(tmp_path, top=top), "--bench", "virtual", "--dry-run")
    assert (done.status, "crops" in done.err) == (2, True)


def test_the_plan_for_a_training_night_has_2000_shots():
    plan = load_plan(ROOT / "examples" / "training-night.toml").plan
    assert plan.count * (1 + plan.crops) * len(plan.combinations()) == 2000
