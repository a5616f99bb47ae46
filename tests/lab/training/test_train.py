import subprocess
import sys

import pytest
import torch
from PIL import Image

import nimark
from captures.fingerprint import fingerprint
from captures.photo import read_photo
from lab.methods import load_method
from lab.training.recipes import read_recipe
from nimark.recipe import shipped_recipe
from rigs.virtual.covers import builtin_cover
from tests.lab.cli_runner import cli, spawn, wait_until

RECIPE = """
base = "ablation"
batch = 6
[key]
order = 6
directions = 32
[restorer]
channels = [4, 4]
[stage1]
epochs = 100
[stage2]
epochs = 20
feature_weight = 1
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    for name, seeds in {"covers": range(6), "val": range(5, 10)}.items():
        (folder / name).mkdir()
        for seed in seeds:
            cover = Image.fromarray(builtin_cover(seed, 128)).resize((128, 90 + 10 * seed))
            cover.save(folder / name / f"{seed}.png")
    (folder / "covers" / "notes.txt").write_text("not a picture")
    (folder / "covers" / "broken.jpg").write_bytes(b"\xff\xd8\xff")
    (folder / "recipe.toml").write_text(RECIPE)
    return folder


def command(folder, out):
    inputs = ["--val", folder / "val", "--recipe", folder / "recipe.toml", "--device", "cpu"]
    return [str(part) for part in ("train", folder / "covers", *inputs, "--out", out, "--json")]


@pytest.fixture(scope="module")
def trained(folder):
    output = cli(*command(folder, folder / "whole.safetensors"))
    assert output.status == 0, output.err
    return output


def test_what_train_writes_is_a_method_that_knows_its_covers(folder, trained):
    method = load_method(trained.json["path"], device="cpu")
    assert method.hash == trained.json["hash"]
    assert trained.json["clean_ber"] == 0
    assert 100 * method.threshold == pytest.approx(trained.json["closest_wrong"] * 2 / 3)
    covers = {fingerprint(read_photo(path).pixels) for path in folder.glob("*/*.png")}
    assert set(method.seen_covers) == covers
    assert [path.name for path in folder.glob("*whole*")] == ["whole.safetensors"]


def test_broken_files_and_repeated_covers_are_reported(trained):
    assert "broken.jpg" in trained.err
    assert "Left out 1 validation" in trained.err
    assert trained.json["wrong_pairs"] == 4 * 3
    assert "Stage 2: 20 steps done" in trained.err


def test_finished_weights_are_never_overwritten(folder, trained):
    again = cli(*command(folder, trained.json["path"]))
    assert again.status == 2
    assert "Choose another --out" in again.err


def test_the_same_command_finishes_a_killed_training(folder, trained, tmp_path):
    out = tmp_path / "model.safetensors"
    with spawn(*command(folder, out)) as process:
        wait_until((tmp_path / "model.safetensors.resume").exists, process)
        process.kill()
    resumed = cli(*command(folder, out))
    assert "Resuming" in resumed.err
    assert resumed.json["hash"] == trained.json["hash"]


@pytest.mark.posix("a torch that is built with libuv, for torchrun")
def test_two_processes_train_the_model_that_one_does(folder, trained, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    loopback = [
        "--rdzv-backend",
        "c10d",
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    out = tmp_path / "two.safetensors"
    done = subprocess.run(
        [*torchrun, *loopback, "-m", "lab", *command(folder, out)],
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count('"key_hash"') == 1
    one, two = nimark.load(trained.json["path"]), nimark.load(out)
    torch.testing.assert_close(two.state_dict(), one.state_dict(), atol=0.01, rtol=0)


def test_a_dry_run_estimates_and_writes_nothing(folder, tmp_path):
    estimate = cli(*command(folder, tmp_path / "model.safetensors"), "--dry-run").json
    assert estimate["total_s"] > estimate["stages_s"]["Stage 2"] > 0
    assert not list(tmp_path.iterdir())


def test_a_recipe_file_changes_only_what_it_names(tmp_path):
    (tmp_path / "r.toml").write_text('base = "wide"\nnoise = "pimog"\n[key]\ndirections = 64')
    recipe, wide = read_recipe(str(tmp_path / "r.toml"), seed=7), shipped_recipe("wide")
    assert (recipe.noise, recipe.seed, recipe.key.directions) == (("pimog",), 7, 64)
    assert (recipe.key.candidates, recipe.stage2) == (8, wide.stage2)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[stage2]\nepoch = 3", "Did you mean 'epochs'?"),
        ('noise = "pimgo"', "Did you mean 'pimog'?"),
        ('noise = "gone.safetensors"', "no such noise layer"),
        ('base = "papr"', "Did you mean 'paper'?"),
        ("[key]\norder = 4", "Raise the order"),
        ("[restorer]\nsize_px = 128", "raise noise_px"),
        ("generated_covers = 100000\nnoise_px = 512", "8 GB"),
    ],
)
def test_a_bad_recipe_is_explained(folder, tmp_path, text, words):
    (tmp_path / "r.toml").write_text(text, "utf-8")
    output = cli("train", folder / "covers", "--recipe", tmp_path / "r.toml", "--dry-run")
    assert output.status == 2
    assert words in output.err


def test_a_folder_without_pictures_is_refused(tmp_path):
    output = cli("train", tmp_path, "--out", tmp_path / "model.safetensors")
    assert output.status == 2
    assert "holds no pictures" in output.err
