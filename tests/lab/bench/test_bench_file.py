"""Without --bench, commands use bench.toml in the working folder."""

from pathlib import Path

import pytest

from tests.lab.cli_runner import cli, write_bench, write_plan


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NIMARK_LAB", raising=False)


@pytest.mark.parametrize(
    "command", ["check", "home", "move --pan 5", "calibrate", "run PLAN", "slideshow PLAN"]
)
def test_a_command_reads_bench_toml_or_says_what_to_give(tmp_path, command):
    plan = write_plan(tmp_path)
    words = [plan if word == "PLAN" else word for word in command.split()]
    missing = cli(*words)
    assert missing.status == 2
    assert all(word in missing.err for word in ("no bench.toml", "--bench", "virtual"))
    assert not Path("nimark-data").exists()
    Path("bench.toml").write_text("misspelt = 1")
    assert "misspelt" in cli(*words).err


def test_the_option_wins_over_the_file(tmp_path):
    Path(write_bench(tmp_path)).rename("bench.toml")
    plan = write_plan(tmp_path, top="count = 1")
    assert "shots on bench.toml" in cli("run", plan, "--dry-run").out
    assert "on the virtual bench" in cli("run", plan, "--dry-run", "--bench", "virtual").out
