import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

import nimark
from nimark import tensor_files
from nimark.header import WEIGHTS

PAPER = (WEIGHTS / "paper.safetensors").read_bytes()


def test_a_saved_model_comes_back_the_same(tmp_path):
    model = nimark.load("paper")
    model.restorer.response.tone += 0.1
    model.info = model.info.model_copy(update={"simulated": True, "provenance": {"runs": ["ü"]}})
    nimark.save(model, tmp_path / "new" / "model.safetensors")
    again = nimark.load(tmp_path / "new" / "model.safetensors")
    assert (again.hash, again.info, again.recipe) == (model.hash, model.info, model.recipe)
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["model.safetensors"]


def test_loading_leaves_the_callers_random_numbers_alone():
    before = torch.get_rng_state()
    nimark.load("paper")
    assert torch.equal(torch.get_rng_state(), before)


def test_diverged_weights_do_not_replace_a_good_file(tmp_path):
    path = tmp_path / "model.safetensors"
    path.write_bytes(PAPER)
    model = nimark.load(path)
    model.restorer.response.tone += torch.nan
    with pytest.raises(nimark.NimarkError, match="NaN"):
        nimark.save(model, path)
    assert path.read_bytes() == PAPER


@given(st.integers(0, len(PAPER) - 1))
def test_a_truncated_file_is_refused_by_name(tmp_path, length):
    (tmp_path / "cut").write_bytes(PAPER[:length])
    with pytest.raises(nimark.NimarkError, match=r"cut.*damaged"):
        nimark.load(tmp_path / "cut")


def test_one_changed_bit_of_a_weight_is_noticed(tmp_path):
    (tmp_path / "worn").write_bytes(PAPER[:-1] + bytes([PAPER[-1] ^ 1]))
    with pytest.raises(nimark.NimarkError, match="damaged"):
        nimark.load(tmp_path / "worn")


def test_other_files_and_names_are_refused(tmp_path):
    safetensors.torch.save_file({"weight": torch.ones(3)}, tmp_path / "other")
    with pytest.raises(nimark.NimarkError, match="not a NiMark model"):
        nimark.load(tmp_path / "other")
    with pytest.raises(nimark.NimarkError, match="paper, wide"):
        nimark.load("papr")


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    tensor_files.write_tensors(tmp_path / "new", "model", {}, {"version": 2})
    with pytest.raises(nimark.NimarkError, match="Upgrade"):
        nimark.load(tmp_path / "new")
