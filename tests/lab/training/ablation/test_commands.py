import csv
import io
import shutil

import pytest
from PIL import Image

import nimark
from captures.fingerprint import fingerprint
from captures.photo import read_photo
from nimark.noise.fitted import load_fitted
from rigs.virtual.covers import builtin_cover
from tests.lab.cli_runner import cli, query, spawn, wait_until, write_pairs

RECIPE = """
batch = 2
augment = false
[key]
order = 4
directions = 32
[restorer]
channels = [2]
[stage1]
start = "random"
epochs = 50
learning_rate = 0.05
[stage2]
epochs = 2
"""


def succeed(*args):
    output = cli(*args)
    assert output.status == 0, output.err
    return output


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Of the run `shots`, the camera `sim` is simulated, and the layer `bench` is fitted to it."""
    home = tmp_path_factory.mktemp("ablation")
    for name, seeds in {"covers": (20, 21), "val": (24, 25, 26)}.items():
        (home / name).mkdir()
        for seed in seeds:
            Image.fromarray(builtin_cover(seed, 128)).save(home / name / f"{seed}.png")
    (home / "recipe.toml").write_text(RECIPE)
    head = "photo,cover,corners,camera,simulated"
    real = write_pairs(home / "real", 4, head, "{photo},{cover},whole,real,false")
    sim = write_pairs(home / "sim", 1, head, "{photo},{cover},whole,sim,true")
    Image.open(home / "sim" / "cover0.png").save(home / "sim" / "photo0.jpg")
    for run, pairs in (("shots", sim), ("shots", real), ("real", real)):
        succeed("import", pairs, "--name", run, "--lab", home / "lab")
    succeed(*fit(home, "bench.safetensors"), "--camera", "sim")
    shutil.copytree(home / "lab", home / "fresh")
    return home


def fit(home, out):
    return ["fit-noise", "shots", "--lab", home / "lab", "--device", "cpu", "--out", home / out]


def inputs(home, recipe="recipe.toml"):
    return [home / "covers", "--val", home / "val", "--recipe", home / recipe, "--device", "cpu"]


def ablate(home, *more, lab="lab", run="real"):
    layer = home / "bench.safetensors"
    return ["ablate", *inputs(home), "--run", run, "--noise", layer, "--lab", home / lab, *more]


@pytest.fixture(scope="module")
def whole(home):
    return succeed(*ablate(home, "--seeds", 2, "--json"))


def cell(output, variant):
    return next(cell for cell in output.json["cells"] if cell["variant"] == variant)


def model(output, variant, seed=0):
    return next(m for m in output.json["models"] if (m["variant"], m["seed"]) == (variant, seed))


def test_a_layer_records_only_the_chosen_captures(home):
    origin = load_fitted(home / "bench.safetensors").origin
    uids = query(home / "lab", "SELECT uid FROM captures WHERE simulated")
    assert origin.captures == (uids[0]["uid"],)
    assert origin.seen_covers == (fingerprint(read_photo(home / "sim" / "cover0.png").pixels),)
    assert origin.simulated


def test_real_captures_give_a_real_layer_that_imitates_them(home):
    made = succeed(*fit(home, "real.safetensors"), "--camera", "real", "--count", 2, "--json").json
    assert (made["captures"], made["covers"], made["simulated"]) == (2, 2, False)
    assert made["fitted_psnr_db"] > made["cover_psnr_db"] + 5


@pytest.mark.parametrize(("out", "words"), [("bench.safetensors", "exists"), ("x.pt", "End it in")])
def test_fit_noise_refuses_a_file_that_is_taken_or_that_no_recipe_could_name(home, out, words):
    output = cli(*fit(home, out))
    assert output.status == 2
    assert words in output.err


def test_cat_conv_takes_the_shortcut_and_is_not_called_better(whole):
    shortcut, reference = cell(whole, "cat-conv"), cell(whole, "reference")
    assert (shortcut["ber"], shortcut["u_ber"], shortcut["verdict"]) == (0, 0, "not bound")
    assert reference["ber"] < 10 < 40 < reference["u_ber"]


def test_a_difference_is_that_of_the_means_over_seeds(whole):
    joint, reference = cell(whole, "joint"), cell(whole, "reference")
    assert joint["ber"] == pytest.approx(sum(model(whole, "joint", s)["ber"] for s in (0, 1)) / 2)
    assert joint["difference"] == pytest.approx(joint["ber"] - reference["ber"])
    assert joint["difference_low"] < joint["difference"] < joint["difference_high"]


def test_every_variant_and_seed_is_a_model_of_its_own_and_stage_1_is_shared(whole):
    assert len({model["method_hash"] for model in whole.json["models"]}) == 20
    assert whole.err.count(": Stage 1\n") == 2 * 3


def test_a_cover_that_one_layer_saw_is_left_out_for_all(whole):
    assert {(cell["n"], cell["left_out"]) for cell in whole.json["cells"]} == {(3, 1)}
    assert [c["variant"] for c in whole.json["cells"] if c["simulated"]] == ["fitted:bench"]
    assert [table["simulated"] for table in whole.json["tables"]] == [True, False]


def test_train_gives_the_same_model_without_sharing_and_it_inherits_from_the_layer(home, whole):
    (home / "fitted.toml").write_text(f'noise = "bench.safetensors"\n{RECIPE}')
    succeed("train", *inputs(home, "fitted.toml"), "--out", home / "alone.safetensors")
    layer = load_fitted(home / "bench.safetensors")
    shared = nimark.load(model(whole, "fitted:bench")["path"])
    alone = nimark.load(home / "alone.safetensors")
    assert alone.hash == shared.hash
    for info in (alone.info, shared.info):
        assert info.simulated
        assert set(layer.origin.seen_covers) < set(info.seen_covers)
        assert info.provenance["noise_layers"][0]["captures"] == list(layer.origin.captures)


@pytest.mark.parametrize("format", ["text", "markdown", "latex"])
def test_a_repeated_command_trains_nothing_and_prints_both_tables(home, whole, format):
    only = ("--only", "joint", "--only", "fitted")
    output = succeed(*ablate(home, "--seeds", 2, "--format", format, *only))
    assert "Stage" not in output.err
    words = " ".join(output.out.split())
    for part in ("Table 4", "Table 5", "SIMULATED", "not S2R", "U-BER", "closest wrong", "n = 3"):
        assert part in words


def test_real_and_simulated_photos_are_never_pooled(home, whole):
    options = ("--seeds", 1, "--only", "ste", "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(succeed(*ablate(home, *options, run="shots")).out)))
    found = {(row["simulated"], row["n"], row["verdict"]) for row in rows if row["reference"]}
    assert found == {("true", "1", "unknown"), ("false", "4", "unknown")}


def test_a_dry_run_counts_what_is_left(home, whole):
    left = succeed(*ablate(home, "--seeds", 3, "--only", "joint", "--dry-run", "--json")).json
    assert (left["variants"], left["missing"]) == (["joint", "reference"], 2)
    assert left["total_s"] > 0


def test_after_a_kill_it_ends_with_the_same_models(home, whole):
    command = ablate(home, "--seeds", 1, "--only", "joint", "--json", lab="fresh")
    with spawn(*command) as process:
        try:
            wait_until(lambda: any((home / "fresh").glob("ablations/*.resume")), process)
        finally:
            process.kill()
    resumed = succeed(*command)
    assert "resumed" in resumed.err
    for variant in ("joint", "reference"):
        assert model(resumed, variant)["method_hash"] == model(whole, variant)["method_hash"]


def test_a_run_of_training_covers_is_refused_before_any_training(home):
    output = cli(
        "ablate", home / "real", "--val", home / "val", "--run", "real", "--lab", home / "lab"
    )
    assert output.status == 2
    assert "Score on a run of other covers" in output.err
    assert "Stage" not in output.err
