"""Runs the commands and files of docs/tutorial.md, on fewer covers and with fewer steps."""

import re
import shlex
import subprocess
from pathlib import Path

from tests.lab.cli_runner import cli

PAGE = (Path(__file__).parents[3] / "docs" / "tutorial.md").read_text("utf-8")


def test_the_tutorial_ends_in_a_compiled_before_and_after_table(tmp_path, monkeypatch, program):
    pdflatex = program("pdflatex")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NIMARK_LAB", raising=False)
    for name, text in re.findall(r"Save this as `(.+?)`.*?```\w+\n(.*?)```", PAGE, re.DOTALL):
        Path(name).write_text(text.replace("count = 60", "count = 6"))
    said = {}
    for line in "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)).splitlines():
        command, _, file = line.partition(" > ")
        name, *args = shlex.split(command)
        if name == "pdflatex":
            done = subprocess.run([pdflatex, *args], capture_output=True, errors="replace")
            assert done.returncode == 0, done.stdout
            assert "Overfull" not in done.stdout
            continue
        assert name == "nimark-lab"
        output = cli(*args, *["--steps", "10"] * (args[0] == "finetune"))
        assert output.status == 0, (line, output.out, output.err)
        said[args[0]] = output.out
        if file:
            Path(file).write_text(output.out, "utf-8")

    assert said["calibrate"].count(", response:") == 9
    assert "The photometric calibration is" in said["finetune"]
    table = Path("table.tex").read_text("utf-8")
    for words in ("SIMULATED", "paper", "tuned", "sim-oled", "sim-webcam", "Left out: 36 shots"):
        assert words in table
    assert Path("paper.pdf").read_bytes().startswith(b"%PDF")
