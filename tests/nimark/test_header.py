"""A weights file names its architecture, and its hashes survive new recipe fields."""

import subprocess
import sys

import pytest
from pydantic import Field

import nimark
from nimark.header import ARCHITECTURES, read_model_header, weights_path
from nimark.recipe import KeyShape, Recipe, RestorerShape, Stage2
from nimark.tensor_files import read_header, read_tensors, write_tensors

HASHES = {
    "paper": (
        "0d7f6668570e2b8dc6796e25541149770efccb9113195d747b34e1196625e909",
        "7415d5b4244eaa63475164a2350b794774664476d0e9263c1b72bd3ef58d8412",
    ),
    "wide": (
        "f00fa4458c4f46b1b6a092915b11b3b3c3dc22abd10613472559ccbcec112286",
        "a150357166ad708ac67d984fe2a408c712425d1a028259760600c3885c3b89d8",
    ),
}


class LaterKey(KeyShape):
    depth: int = 0


class LaterRestorer(RestorerShape):
    activation: str = "relu"


class LaterStage2(Stage2):
    edge_weight: float = 0


class LaterRecipe(Recipe):
    """A recipe as a later release may have it."""

    precision: str = "single"
    labels: dict[str, str] = Field(default_factory=dict)
    key: LaterKey = LaterKey()
    restorer: LaterRestorer = LaterRestorer()
    stage2: LaterStage2 = LaterStage2()


class OtherModel(nimark.Model):
    architecture = "other"


def with_later_recipe(name, part="key", **values):
    model = nimark.load(name)
    stored = model.recipe.model_dump()
    model.recipe = LaterRecipe(**stored | {part: stored[part] | values})
    return model


def paper_with(path, **changes):
    tensors, header = read_tensors(weights_path("paper"), "model")
    write_tensors(path, "model", tensors, header | changes)
    return path


@pytest.mark.parametrize("name", HASHES)
def test_new_recipe_fields_at_their_defaults_change_no_hash(name):
    shipped, later = nimark.load(name), with_later_recipe(name)
    assert (shipped.hash, shipped.key_hash) == (later.hash, later.key_hash) == HASHES[name]
    assert later.recipe.model_dump_json() == shipped.recipe.model_dump_json()


@pytest.mark.parametrize("change", [{"depth": 2}, {"part": "restorer", "activation": "gelu"}])
def test_a_new_field_that_is_used_changes_the_hashes_and_needs_the_later_release(tmp_path, change):
    model = with_later_recipe("paper", **change)
    assert not {model.hash, model.key_hash} & set(HASHES["paper"])
    with pytest.raises(nimark.NimarkError, match="newer nimark-lab"):
        nimark.load(paper_with(tmp_path / "later", recipe=model.recipe.model_dump()))


@pytest.mark.parametrize("name", HASHES)
def test_a_saved_header_is_that_of_the_first_release_plus_the_architecture(tmp_path, name):
    nimark.save(with_later_recipe(name), tmp_path / "saved")
    released = read_header(weights_path(name), "model")
    assert "architecture" not in released
    assert read_header(tmp_path / "saved", "model") == released | {"architecture": "moments"}
    assert read_model_header(name) == read_model_header(tmp_path / "saved")


@pytest.mark.parametrize("read", [nimark.load, read_model_header])
@pytest.mark.parametrize("name", ["transformer", "os:system", None, ["moments"]])
def test_an_unknown_architecture_is_named(tmp_path, read, name):
    path = paper_with(tmp_path / "new", architecture=name, recipe={"heads": 8})
    with pytest.raises(
        nimark.NimarkError, match=r"new: its architecture .* only moments, .* Upgrade"
    ):
        read(path)


def test_the_architecture_chooses_the_class(tmp_path, monkeypatch):
    monkeypatch.setitem(ARCHITECTURES, "other", f"{__name__}:OtherModel")
    nimark.save(OtherModel(Recipe()), tmp_path / "other")
    assert type(nimark.load(tmp_path / "other")) is OtherModel


@pytest.mark.parametrize("change", [{"recipe": {"batch": 0}}, {"info": None}, {"hash": 1}])
def test_a_header_with_a_wrong_value_is_damaged(tmp_path, change):
    with pytest.raises(nimark.NimarkError, match="damaged"):
        nimark.load(paper_with(tmp_path / "edited", **change))


def test_errors_names_and_headers_need_no_torch():
    code = (
        "import sys; from nimark import NimarkError, baselines, header, key_file; "
        "header.read_model_header('wide'); print(len(baselines.NAMES), 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "18 False"
