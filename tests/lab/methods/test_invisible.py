import sys

import numpy as np
import pytest
from PIL import Image

from lab import LabError, load_method
from rigs.virtual.covers import builtin_cover
from tests.lab.cli_runner import cli
from tests.nimark.embedding.seeded import golden_folder


@pytest.mark.parametrize("name", ["rivagan", "dwtdctsvd"])
def test_it_gives_what_the_package_gives_for_rgb_pictures(data, name):
    golden, method = np.load(golden_folder(data) / f"{name}.npz"), load_method(name)
    marked = method.embed(golden["picture"], golden["message"].astype(np.uint8))
    assert np.abs(marked.astype(int) - golden["marked"]).mean() < 0.01
    bits = method.features(np.stack([golden["marked"], golden["jpeg60"]]))
    assert bits.tolist() == [golden["bits"].tolist(), golden["jpeg60_bits"].tolist()]


@pytest.mark.parametrize("size_px", [(300, 260), (700, 400)])
def test_a_photo_is_read_at_the_size_at_which_its_cover_was_marked(tmp_path, size_px):
    Image.fromarray(builtin_cover(1) // 2 + 64).resize(size_px).save(tmp_path / "cover.png")
    message = np.random.default_rng(0).integers(0, 2, 32, np.uint8)
    marked = load_method("dwtdctsvd").embed(np.array(Image.open(tmp_path / "cover.png")), message)
    Image.fromarray(marked).save(tmp_path / "marked.png")
    row = f"marked.png,cover.png,whole,{''.join(map(str, message))},marked.png"
    (tmp_path / "photos.csv").write_text(f"photo,cover,corners,message,marked\n{row}")
    lab = "--lab", tmp_path / "lab"
    cli("import", tmp_path / "photos.csv", "--name", "r", *lab)
    assert cli("decode", "r", "--method", "dwtdctsvd", "--json", *lab).json["ber"] == 0


def test_a_small_cover_and_a_missing_package_get_a_cure(monkeypatch):
    with pytest.raises(LabError, match="256×256 or more"):
        load_method("dwtdctsvd").embed(builtin_cover(0, 128), np.ones(32, np.uint8))
    monkeypatch.setitem(sys.modules, "imwatermark", None)
    with pytest.raises(LabError, match="--no-deps invisible-watermark"):
        load_method("rivagan")


def test_evaluate_reads_clean_marks_and_says_how_they_were_made(tmp_path):
    for number in range(2):
        Image.fromarray(builtin_cover(number)[:300, :400] // 2 + 64).save(
            tmp_path / f"{number}.png"
        )
    options = "evaluate", tmp_path, "--method", "dwtdctsvd", "--attack", "none"
    assert cli(*options, "--json").json[0]["ber"] == 0
    assert "dwtdctsvd: from the package" in cli(*options).out
