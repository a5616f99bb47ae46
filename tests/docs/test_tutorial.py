"""Runs the commands and files of docs/tutorial.md, on fewer covers and with fewer steps."""

import re
import shlex
import subprocess
from pathlib import Path

from tests.docs.pages import DOCS, blocks, shortened
from tests.lab.cli_runner import cli

PAGE = DOCS / "tutorial.md"


def test_the_tutorial_ends_in_a_compiled_before_and_after_table(program):
    pdflatex = program("pdflatex")
    page = PAGE.read_text("utf-8")
    for name, text in re.findall(r"Save this as `(.+?)`.*?```\w+\n(.*?)```", page, re.DOTALL):
        Path(name).write_text(shortened(text), "utf-8")
    said = {}
    for line in "".join(shortened(block.code) for block in blocks(PAGE, "sh")).splitlines():
        command, _, file = line.partition(" > ")
        name, *args = shlex.split(command)
        if name == "pdflatex":
            done = subprocess.run([pdflatex, *args], capture_output=True, errors="replace")
            assert done.returncode == 0, done.stdout
            assert "Overfull" not in done.stdout
            continue
        assert name == "nimark-lab"
        output = cli(*args)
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
