"""Fine-tuning the decoder of an embedding network on photos of its marks."""

import numpy as np
import pytest
from PIL import Image

import nimark.embedding
from lab import load_method
from rigs.virtual.covers import builtin_cover
from tests.lab.cli_runner import cli, query, write_bench, write_plan


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """Its photos are imported under the name `pimog`, and each is off by five pixels."""
    folder, pimog = tmp_path_factory.mktemp("decoder"), load_method("pimog", device="cpu")
    lines = ["photo,cover,corners,method,message"]
    for n, bits in enumerate(np.random.default_rng(0).integers(2, size=(10, 30), dtype=np.uint8)):
        cover = builtin_cover(n, 128)
        Image.fromarray(cover).save(folder / f"cover{n}.png")
        Image.fromarray(np.roll(pimog.embed(cover, bits), 5, 1)).save(folder / f"{n}.png")
        lines.append(f"{n}.png,cover{n}.png,whole,pimog,{''.join(map(str, bits))}")
    (folder / "pairs.csv").write_text("\n".join(lines))
    lab = folder / "lab"
    assert cli("import", folder / "pairs.csv", "--name", "r", "--lab", lab).status == 0
    options = "--method", "pimog", "--name", "new", "--steps", 6, "--device", "cpu", "--json"
    done = cli("finetune", "r", *options, "--lab", lab)
    assert done.status == 0, done.err
    return lab, done.json


def test_the_decoder_learns_and_the_encoder_does_not(tuned):
    result = tuned[1]
    assert result["validation_ber"]["after"] < result["validation_ber"]["before"]
    assert (result["key_hash"], result["after"]["psnr_db"], result["advice"]) == (None, None, [])
    base, new = (nimark.embedding.load(source) for source in ("pimog", result["path"]))
    assert (new.encoder_hash, new.hash == base.hash) == (base.encoder_hash, False)


def test_it_reads_the_photos_of_its_base_and_tables_say_what_it_is(tuned):
    lab, result = tuned
    summary = cli("decode", "r", "--method", "new", "--lab", lab, "--json").json
    assert (summary["n"], summary["left_out"], summary["ber"]) == (2, 8, result["after"]["ber"])
    table = cli("table", "r", "--kind", "methods", "--method", "new", "--lab", lab).out
    assert "its decoder was fine-tuned on photos" in " ".join(table.split())


def test_the_marks_of_a_sweep_train_it_at_their_strength(tmp_path):
    plan = write_plan(tmp_path, top="count = 6\nstrengths = [0.5]", methods='["pimog"]')
    bench = write_bench(tmp_path, display='model = "tn"', camera='model = "webcam"')
    lab = "--lab", tmp_path / "lab"
    assert cli("run", plan, "--bench", bench, *lab).status == 0
    marks = query(tmp_path / "lab", "SELECT sha256 FROM marks")
    options = "--method", "pimog@strength=0.5", "--name", "new", "--steps", 1, "--json"
    result = cli("finetune", "trial", *options, *lab).json
    assert (result["name"], result["after"]["n"]) == ("new@strength=0.5", 2)
    assert result["after"]["wrong_pairs"] == result["before"]["wrong_pairs"] > 2
    assert cli("decode", "trial", "--method", result["name"], *lab, "--json").json["n"] == 2
    assert query(tmp_path / "lab", "SELECT sha256 FROM marks") == marks
