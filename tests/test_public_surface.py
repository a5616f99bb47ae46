"""All that a release offered is still there. Additions pass. Never edit a release's snapshot."""

import contextlib
import json
from importlib.metadata import distribution
from pathlib import Path

import pytest

from lab.cli import main
from tests.surface import commands, outputs, python_names

RELEASES = sorted((Path(__file__).parent / "surface" / "releases").glob("*.json"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.stem)
def released(request):
    return json.loads(request.param.read_text("utf-8"))


@pytest.fixture(scope="module")
def current_outputs(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("surface")):
        return outputs.Outputs().collect()


def assert_nothing_broke(reasons):
    broken = [f"  {name} {reason}" for name, reason in reasons.items() if reason]
    assert not broken, "\n".join(["This was released, and must keep working:", *broken])


def test_python_names_take_the_released_calls(released):
    assert_nothing_broke(
        {name: python_names.what_broke(name, was) for name, was in released["python"].items()}
    )


def test_commands_keep_their_arguments_flags_and_defaults(released):
    was, now = released["commands"], commands.commands()
    reasons = {name: commands.what_broke(was[name], now.get(name)) for name in was}
    for name in now.keys() - was.keys():
        command = name.partition(" --")[0].partition(" argument ")[0]
        if command in was and "required" in now[name].split("; "):
            reasons[name] = "is new and required"
    assert_nothing_broke(reasons)
    assert distribution("nimark-lab").entry_points["nimark-lab"].load() is main


def test_outputs_views_and_files_keep_their_keys(released, current_outputs):
    assert_nothing_broke(
        {
            f"{output}: {key}": outputs.what_broke(
                key, was, current_outputs.get(output, {}).get(key)
            )
            for output, keys in released["outputs"].items()
            for key, was in keys.items()
        }
    )


def test_the_snapshot_has_the_json_of_every_command_that_prints_some(released):
    printing = {name.removesuffix(" --json") for name in released["commands"] if "--json" in name}
    labels = [f"{output.replace('JSON of', 'nimark-lab')} " for output in released["outputs"]]
    assert [name for name in printing if not any(x.startswith(f"{name} ") for x in labels)] == []


@pytest.mark.parametrize(
    ("was", "fits"),
    [
        ("function (name, lab=None, device='auto', *, deferred=False)", True),
        ("function (name)", True),
        ("function (name, lab)", True),
        ("function ()", False),
        ("function (title)", False),
        ("function (name, device='auto')", False),
        ("function (name, lab=None, device='cpu')", False),
        ("function (name=None)", False),
        ("function (name, *, gone=None)", False),
        ("class (name)", False),
    ],
)
def test_a_signature_may_only_gain_optional_parameters(was, fits):
    assert (python_names.what_broke("lab:load_method", was) is None) == fits


@pytest.mark.parametrize("name", ["lab.gone:Method", "lab:gone", "rigs:Pose.gone"])
def test_a_removed_name_is_noticed(name):
    assert python_names.what_broke(name, "value") == "is gone"
