"""What scripts read and write: found by running each command at its smallest size."""

import csv
import importlib
import io
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from unittest import mock

from PIL import Image

import lab
import nimark
import nimark.baselines
import rigs
from rigs.virtual.covers import builtin_cover
from tests.lab.cli_runner import cli, query, spawn, write_pairs

INPUTS = Path(__file__).parent / "inputs"
VIEWS = ("run_list", "shot_list", "capture_list", "result_list")
MANIFEST_HEADER = "photo,cover,corners,camera,display,pan_deg,tilt_deg,distance_cm,simulated"
JSON_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}

PLUG_IN = """
import rigs
from lab import load_method

class Device:
    Settings = rigs.Settings

def method():
    return load_method("pdq")
"""


class Outputs:
    """Runs commands in the working folder, which starts empty.

    `found` maps each output to its keys or columns, and each of those to its type.
    """

    def __init__(self):
        self.found = {}

    def collect(self):
        shutil.copytree(INPUTS, Path(), dirs_exist_ok=True)
        with mock.patch.dict(os.environ, NIMARK_LAB="lab-folder"):
            self._bench()
            self._sweeps()
            self._imports()
            self._results()
            self._models()
            self._keys()
            self._lab_folder()
        self._files()
        self._plug_ins()
        return self.found

    def _run(self, command):
        done = cli(*command.split())
        assert done.status in (0, 1), f"`{command}` ended with {done.status}: {done.err}"
        return done

    def _json(self, label, command, flag="--json"):
        self.found[f"JSON of {label}"] = _json_keys(self._run(f"{command} {flag}").json)

    def _csv(self, label, text):
        header = next(csv.reader(io.StringIO(text)))
        self.found[f"CSV of {label}"] = dict.fromkeys(header, "column")

    def _bench(self):
        # Without these, no adb is found and no desktop is asked for its monitors.
        with mock.patch.dict(os.environ, PATH=str(Path.cwd()), DISPLAY="", WAYLAND_DISPLAY=""):
            devices = self._run("devices --json").json
        devices["stages"].clear()  # one machine has serial ports, and the next has none
        self.found["JSON of devices"] = _json_keys(devices)
        self._json("check", "check --bench bench-virtual.toml")
        self._json("calibrate", "calibrate --bench bench-virtual.toml")

    def _sweeps(self):
        self._json("run --dry-run", "run plan.toml --bench bench-virtual.toml --dry-run")
        self._json("run", "run plan.toml --bench bench-virtual.toml")
        self._json("resume", "resume sweep")
        self._json("retake", "retake sweep --shot 1")
        # The demo resumes a run of its name, so this one stands in for its long sweep.
        Path("demo.toml").write_text(
            'name = "demo"\ncovers = "builtin"\ncount = 2\nmethods = ["pdq"]\n'
            'displays = ["sim-ips"]\ncameras = ["sim-webcam"]\n'
        )
        self._run("run demo.toml --bench virtual")
        self._json("demo", "demo")

    def _imports(self):
        # With the calibrated devices' names, `finetune` also reports on photometry.
        row = "{photo},{cover},whole,webcam,screen,0,0,30,true"
        write_pairs(Path("pairs"), 10, MANIFEST_HEADER, row)
        self._json("import of a manifest", "import pairs/pairs.csv --name pairs")
        for folder, numbers in {"covers": (20, 21), "val": (22, 23, 24), "photos": (20, 9)}.items():
            Path(folder).mkdir()
            for number in numbers:
                Image.fromarray(builtin_cover(number, 128)).save(f"{folder}/{number}.png")
        self._json("manifest", "manifest photos --covers covers --cropped")
        self._csv("manifest", Path("manifest.csv").read_text("utf-8-sig"))
        slideshow = "slideshow plan.toml --bench bench-virtual.toml --every 0.01 --name slides"
        with spawn(*slideshow.split(), stdin=subprocess.PIPE) as process:
            _, said = process.communicate("\n")
        assert process.returncode == 0, said
        self._json("import of a folder", "import photos --name slides")

    def _results(self):
        self._json("decode", "decode sweep")
        self._json("decode of an import", "decode pairs --method pdq")
        for kind in ("sweep", "cross-device", "methods"):
            self._json(f"table --kind {kind}", f"table sweep --kind {kind}")
        self._csv("table", self._run("table sweep --format csv --freeze kept").out)
        self._json("table --frozen", "table --frozen kept")
        self._json("table --captures", "table sweep --captures")
        self._csv("table --captures", self._run("table sweep --captures").out)
        self._json("report", "report sweep")
        evaluate = "evaluate covers --method pdq --attack jpeg:50"
        self._json("evaluate", evaluate)
        self._json("evaluate --format json", evaluate, "--format json")
        self._csv("evaluate", self._run(f"{evaluate} --format csv").out)

    def _models(self):
        inputs = "covers --val val --recipe recipe.toml --device cpu"
        self._json("train --dry-run", f"train {inputs} --dry-run")
        self._json("train", f"train {inputs}")
        self._json("finetune", "finetune pairs --name tuned --method model.safetensors --steps 1")
        self._json("fit-noise", "fit-noise pairs --out noise.safetensors --count 1 --device cpu")
        ablate = f"ablate {inputs} --run sweep --seeds 1 --only ste --only stage-1-only"
        self._json("ablate --dry-run", f"{ablate} --dry-run")
        self._json("ablate", ablate)
        self._csv("ablate", self._run(f"{ablate} --format csv").out)
        model, baseline = nimark.load("model.safetensors"), nimark.baselines.load("rhfm")
        self._attributes("a model", model, "hash key_hash info")
        self._attributes(
            "a model's info",
            model.info,
            "threshold wrong_pairs false_accepts closest_wrong simulated seen_covers provenance",
        )
        self._attributes("a baseline", baseline, "register decode")

    def _attributes(self, label, value, documented):
        present = [name for name in documented.split() if hasattr(value, name)]
        self.found[f"attributes of {label}"] = dict.fromkeys(present, "attribute")

    def _keys(self):
        self._json("register", "register covers/20.png --key a.key --text hello")
        self._json("verify", "verify covers/20.png --key a.key --corners whole")
        self._json("verify without a match", "verify covers/21.png --key a.key --corners whole")

    def _lab_folder(self):
        self._json("runs", "runs")
        self._json("catalog check", "catalog check")
        self._run("export sweep --out exported")
        self._csv("export", Path("exported/pairs.csv").read_text("utf-8-sig"))
        for view in VIEWS:
            columns = query("lab-folder", "SELECT name FROM pragma_table_info(?)", view)
            self.found[f"view {view}"] = {row["name"]: "column" for row in columns}
        item = lab.CaptureDataset("lab-folder", ["sweep"])[0]
        self.found["item of CaptureDataset"] = dict.fromkeys(item, "key")

    def _files(self):
        """The commands above took the plan and the recipe. An unknown key is always refused."""
        for path in Path().glob("bench-*.toml"):
            rigs.load_bench(path)
        shutil.copy("method.toml", "covers")
        Path("covers/messages.csv").write_text("cover,marked,message\n20.png,21.png,0110\n")
        Path("covers/decoded.csv").write_text("photo,bits\n")
        lab.load_method("covers")
        for path in sorted(INPUTS.glob("*.toml")):
            keys = _json_keys(tomllib.loads(path.read_text("utf-8")))
            self.found[f"file {path.name}"] = {key: "key" for key in keys if key[-1] != "]"}

    def _plug_ins(self):
        groups = {
            "methods": "method",
            "cameras": "Device",
            "displays": "Device",
            "stages": "Device",
        }
        (package := Path("site/surface_plug_in-1.dist-info")).mkdir(parents=True)
        (package / "METADATA").write_text("Name: surface-plug-in\nVersion: 1\n")
        (package / "entry_points.txt").write_text(
            "".join(f"[nimark_lab.{g}]\nmine = surface_plug_in:{to}\n" for g, to in groups.items())
        )
        Path("site/surface_plug_in.py").write_text(PLUG_IN)
        tables = "[cameras.a]", "[displays.a]", "[stage]"
        with mock.patch.object(sys, "path", [str(Path("site").resolve()), *sys.path]):
            importlib.invalidate_caches()
            for device, method in [
                ("mine", "mine"),
                ("surface_plug_in:Device", "surface_plug_in:method"),
            ]:
                Path("mine.toml").write_text("".join(f'{t}\ndriver = "{device}"\n' for t in tables))
                rigs.load_bench("mine.toml")
                lab.load_method(method)
        self.found["entry points"] = {f"nimark_lab.{group}": "group" for group in groups}


def what_broke(key, released, now):
    """Why a key no longer fits its released type, or None if it does. Null fits any type."""
    if now is None:
        return None if key.endswith("[]") else "is gone"  # an array may be empty
    return (
        None
        if "null" in (released, now) or released == now
        else f"was a {released}, and is a {now}"
    )


def _json_keys(value):
    """{"a.b[].c": its type} for every value inside."""
    types = {}
    for path, kind in _walk(value, ""):
        types.setdefault(path.lstrip("."), set()).add(kind)
    return {
        path: " or ".join(sorted(kinds - {"null"})) or "null"
        for path, kinds in types.items()
        if path
    }


def _walk(value, path):
    yield path, JSON_TYPES.get(type(value), "number")
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _walk(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from _walk(inner, f"{path}[]")
