import csv
import io

import numpy as np
import pytest
from PIL import Image

from captures.fingerprint import fingerprint
from rigs.virtual.covers import builtin_cover
from tests.lab.cli_runner import cli


class LowestBits:
    """Embeds into the lowest bit of 64 pixels, which no attack spares."""

    name = hash = "lowest-bits"
    message_bits = 64
    threshold = 0.1
    simulated = False
    seen_covers = ()

    def embed(self, cover, message):
        cover[0, :64, 1] = cover[0, :64, 1] & 254 | message
        return cover

    def register(self, covers, messages):
        return np.zeros((len(covers), 0))

    def features(self, photos):
        return photos[:, 0, :64, 1] & 1

    def read(self, keys, features):
        return features


class Unbound:
    """Its key is the message, whatever the picture. It has seen two covers."""

    name = hash = "unbound"
    message_bits = 16
    threshold = 0.1
    simulated = True

    @property
    def seen_covers(self):
        return [fingerprint(builtin_cover(seed, 200)) for seed in (0, 1)]

    def register(self, covers, messages):
        return messages

    def features(self, photos):
        return np.zeros((len(photos), 0))

    def read(self, keys, features):
        return keys


@pytest.fixture(scope="module")
def covers(tmp_path_factory):
    """Nine pictures, and a smaller copy of one of them."""
    folder = tmp_path_factory.mktemp("covers")
    for seed in range(9):
        Image.fromarray(builtin_cover(seed)).save(folder / f"{seed}.jpg")
    Image.fromarray(builtin_cover(2, 300)).save(folder / "copy.png")
    return folder


def test_ber_comes_with_its_companions_and_a_copy_is_no_wrong_image(covers):
    clean, turned = cli(
        "evaluate", covers, "--method=pdq", "--attack=none", "--attack=rotate:30", "--json"
    ).json
    assert (clean["n"], clean["ber"], clean["false_rejects"]) == (10, 0, 0)
    assert (clean["wrong_pairs"], clean["u_ber_k"], clean["false_accepts"]) == (88, 8, 0)
    assert 30 < clean["closest_wrong"] < 45 < clean["u_ber"] < 55
    assert (turned["attack"], turned["strength"], turned["false_rejects"]) == ("rotate", 30, 100)


def test_an_embedding_method_is_attacked_in_its_marked_pictures(covers):
    method = f"--method={__name__}:LowestBits"
    options = ["--count=3", "--attack=none", "--attack=noise:0.1", "--json"]
    clean, noisy = cli("evaluate", covers, method, *options).json
    assert clean["ber"] == 0
    assert 35 < noisy["ber"] < 65
    assert 80 < clean["psnr_db"] < 100
    assert cli("evaluate", covers, method, *options).json == [clean, noisy]
    assert cli("evaluate", covers, method, *options, "--seed=1").json != [clean, noisy]


def test_seen_covers_are_left_out_and_weak_binding_shows(covers):
    command = ["evaluate", covers, f"--method={__name__}:Unbound", "--attack=none"]
    (row,) = cli(*command, "--json").json
    assert (row["n"], row["left_out"], row["u_ber"], row["false_accepts"]) == (8, 2, 0, 100)
    assert "SIMULATED" in cli(*command).out
    refused = cli(*command, "--count=2")
    assert refused.status == 2
    assert "--include-seen" in refused.err
    assert cli(*command, "--count=2", "--include-seen", "--json").json[0]["n"] == 2


def test_methods_stand_side_by_side_and_one_cover_has_no_u_ber(covers):
    options = ["--method=paper", "--method=rhfm", "--attack=blur", "--count=1", "--format=csv"]
    rows = list(csv.DictReader(io.StringIO(cli("evaluate", covers, *options).out)))
    assert [(row["attack"], row["method"], row["U-BER"]) for row in rows] == [
        (attack, method, "") for attack in ("blur:1", "blur:3") for method in ("paper", "rhfm")
    ]


def test_bad_input_is_named(covers, tmp_path):
    def refusal(*args):
        output = cli("evaluate", "--method=pdq", *args)
        assert (output.status, output.out) == (2, "")
        return output.err

    assert "not a folder with pictures" in refusal(tmp_path)
    assert "from 1 to 100" in refusal(covers, "--attack=jpeg:500")
    (tmp_path / "half.jpg").write_bytes((covers / "0.jpg").read_bytes()[:5000])
    assert "half.jpg" in refusal(tmp_path)
