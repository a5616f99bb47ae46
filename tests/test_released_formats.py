"""What users stored with a release opens in every later one. Never regenerate these fixtures."""

import json
import shutil
from pathlib import Path

import pytest

import nimark
from captures.catalog import Catalog
from nimark.noise import noise_layer
from tests.lab.cli_runner import cli

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text("utf-8"))


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(FIXTURES, tmp_path / "moved")


@pytest.mark.parametrize("name", ["paper", "wide"])
def test_the_shipped_names_mean_the_same_weights(name):
    model = nimark.load(name)
    assert [model.hash, model.key_hash] == EXPECTED["shipped"][name]


@pytest.mark.parametrize("name", ["paper", "wide"])
def test_a_key_gives_its_text(name):
    photo, key = FIXTURES / "covers" / "0.png", FIXTURES / f"{name}.key"
    found = cli("verify", photo, "--key", key, "--corners", "whole", "--json").json
    assert (found["match"], found["text"]) == (True, "format one")
    assert found["ber"] < 0.2


def test_the_lab_is_whole_and_reprints_its_frozen_table(stored):
    lab = "--lab", stored / "lab"
    assert cli("catalog", "check", *lab).status == 0
    runs = cli("runs", *lab, "--json").json
    assert {run["run"]: run["captured"] for run in runs} == {"angles": 2, "old": 6}
    table = cli("table", "--frozen", "first", "--format", "markdown", *lab).out
    assert table == (FIXTURES / "first.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("run", "method"), [("angles", "paper"), ("old", "small"), ("old", "tuned")]
)
def test_photos_and_checkpoints_decode_as_they_did(stored, run, method):
    command = "decode", run, "--method", method, "--include-seen", "--lab", stored / "lab", "--json"
    assert cli(*command).json["ber"] == EXPECTED["ber"][method]
    with Catalog(stored / "lab") as catalog:
        catalog.execute("DELETE FROM features")
        catalog.execute("DELETE FROM results")
    # Another processor may round a rare bit the other way.
    assert cli(*command).json["ber"] == pytest.approx(EXPECTED["ber"][method], abs=0.2)


def test_its_plan_and_bench_file_run_again(stored):
    files = stored / "plan.toml", "--bench", stored / "bench.toml"
    done = cli("run", *files, "--name", "again", "--lab", stored / "lab", "--json")
    assert (done.status, done.json["captured"]) == (0, 2)


def test_its_fitted_noise_layer_loads():
    assert len(noise_layer(str(FIXTURES / "noise.safetensors")).origin.captures) == 6
