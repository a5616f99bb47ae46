import subprocess
import sys
import uuid
import zipfile
from pathlib import Path

import numpy as np
import pytest

from lab.errors import LabError
from lab.methods import EmbeddingMethod, load_method
from lab.methods.registry import resolve_method
from nimark.header import WEIGHTS
from tests.lab.cli_runner import cli, query, write_bench, write_pairs, write_plan

EXAMPLE = Path(__file__).parents[3] / "examples" / "ripple"
SOUND = """
import numpy as np
class Mine:
    name, hash, message_bits, threshold, simulated, seen_covers = "mine", "1", 8, None, False, ()
    def register(self, covers, messages): return messages
    def features(self, photos): return np.zeros((len(photos), 8), np.uint8)
    def read(self, keys, features): return keys ^ features
"""


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Writes a module into the working folder and returns its name."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(text):
        name = f"plug_in_{uuid.uuid4().hex}"
        (tmp_path / f"{name}.py").write_text(text)
        return name

    return write


def sweep(folder, methods, **plan):
    bench = write_bench(folder, display='model = "tn"', camera='model = "webcam"')
    plan = write_plan(folder, methods=methods, **plan)
    return cli("run", plan, "--bench", bench, "--lab", folder / "lab", "--json")


def test_the_example_installs_and_its_marks_are_interleaved_in_a_sweep(tmp_path, monkeypatch):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=EXAMPLE, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    monkeypatch.syspath_prepend(tmp_path / "site")

    done = sweep(tmp_path, '["ripple", "pdq"]', sweep="pan_deg = [0, 30]")

    assert done.status == 0, done.err
    ripple, pdq = done.json["summaries"]
    assert (ripple["method"], ripple["n"], pdq["n"]) == ("ripple", 4, 4)
    assert ripple["ber"] < 5
    assert ripple["closest_wrong"] > 25
    taken = query(tmp_path / "lab", "SELECT * FROM shot_list ORDER BY capture")
    assert [shot["marked_by"] for shot in taken] == [None, "ripple"] * 4
    assert [shot["pan_deg"] for shot in taken] == [0] * 4 + [30] * 4
    for mark in query(tmp_path / "lab", "SELECT * FROM marks"):
        assert 35 < mark["psnr_db"] < 50
        assert 0.9 < mark["ssim"] < 1


def test_any_message_length_works_by_module_and_object(tmp_path, module):
    name = module((EXAMPLE / "ripple.py").read_text() + "\nodd = Ripple(13)\n")
    summary = sweep(tmp_path, f'["{name}:odd"]').json["summaries"][0]
    assert (summary["n"], summary["ber"]) == (2, 0)
    assert query(tmp_path / "lab", "SELECT message_bits FROM methods") == [{"message_bits": 13}]


def test_a_class_a_factory_and_an_instance_all_load(module):
    name = module(SOUND + "one = Mine()\ndef make(): return Mine()\n")
    for attribute in ("Mine", "one", "make"):
        method = load_method(f"{name}:{attribute}")
        assert method.name == "mine"
        assert not isinstance(method, EmbeddingMethod)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("import absent_library", "No module named 'absent_library'"),
        ("1 / 0", "line 8: ZeroDivisionError"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(2)", "SystemExit"),
        ("del Mine", "has no 'Mine'"),
        ("del Mine.hash, Mine.read", "lacks hash, read"),
        ("Mine.threshold = 15", "not a percentage"),
        ("Mine.message_bits = 0", "message_bits = 0"),
        ("Mine.seen_covers = ['a.png']", "fingerprint"),
        ("Mine.__init__ = lambda self, weights: None", "weights"),
    ],
)
def test_a_faulty_plug_in_is_refused_when_it_loads(module, fault, words):
    with pytest.raises(LabError, match=words):
        load_method(module(SOUND + fault) + ":Mine")


@pytest.mark.parametrize("name", ["a:", ":b", "../a:b", "x" * 5000])
def test_a_name_that_is_no_method_is_refused(name, tmp_path):
    with pytest.raises(LabError):
        load_method(name, tmp_path)


def test_the_files_that_macos_leaves_beside_models_are_not_offered(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "._tuned.safetensors").touch()
    with pytest.raises(LabError) as refusal:
        load_method("tuned", tmp_path)
    assert "._tuned" not in str(refusal.value)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("Mine.features = lambda self, photos: {}['x']", "`features` at"),
        ("Mine.features = lambda self, photos: np.zeros((1, 8))", "Correct its `features`"),
        ("Mine.register = lambda self, covers, messages: None", "Correct its `register`"),
        ("Mine.read = lambda self, keys, features: keys / 2", "Correct its `read`"),
    ],
)
def test_a_plug_in_that_fails_in_use_is_named_and_scores_nothing(tmp_path, module, fault, words):
    lab = "--lab", tmp_path / "lab"
    cli("import", write_pairs(tmp_path, 2), "--name", "old", *lab)
    done = cli("decode", "old", "--method", module(SOUND + fault) + ":Mine", *lab)
    assert done.status == 2
    assert words in done.err
    assert "'mine'" in done.err
    assert query(tmp_path / "lab", "SELECT * FROM results") == []


def test_a_plug_in_that_runs_out_of_memory_gives_the_memory_error(tmp_path, module):
    lab = "--lab", tmp_path / "lab"
    cli("import", write_pairs(tmp_path, 2), "--name", "old", *lab)
    name = module(SOUND + "Mine.features = lambda self, photos: np.empty(2**60, np.uint8)")
    done = cli("decode", "old", "--method", f"{name}:Mine", *lab)
    assert (done.status, "not enough memory" in done.err) == (2, True)


def test_a_bad_marked_picture_stops_the_run_before_its_first_photo(tmp_path, module):
    name = module(SOUND + "Mine.embed = lambda self, cover, message: cover / 255")
    done = sweep(tmp_path, f'["{name}:Mine"]')
    assert done.status == 2
    assert "Correct its `embed`" in done.err
    assert query(tmp_path / "lab", "SELECT * FROM captures") == []


class InNotebook:
    name, hash, message_bits, threshold, simulated, seen_covers = "mine", "1", 8, 0.1, False, ()

    def register(self, covers, messages):
        return messages

    def features(self, photos):
        raise KeyError("slip")

    def read(self, keys, features):
        return keys


@pytest.mark.parametrize("given", [InNotebook, InNotebook()])
def test_an_object_is_checked_and_wrapped_as_a_plug_in(tmp_path, given):
    method = resolve_method(given, tmp_path, "cpu")
    assert resolve_method(method, tmp_path, "cpu") is method
    with pytest.raises(LabError, match=r"'mine' failed in `features` at .*test_plug_in\.py"):
        method.features(np.zeros((1, 512, 512, 3), np.uint8))


def test_an_object_that_is_no_method_is_refused(tmp_path):
    with pytest.raises(LabError, match="'dict' is not a method: it lacks name"):
        resolve_method({}, tmp_path, "cpu")


def test_a_name_a_path_and_a_loaded_method_resolve_alike(tmp_path):
    loaded = load_method("paper", str(tmp_path), "cpu")
    assert resolve_method(loaded, tmp_path, "cpu") is loaded
    for given in ("paper", WEIGHTS / "paper.safetensors"):
        assert resolve_method(given, tmp_path, "cpu").hash == loaded.hash
