"""Runs the example plan of Table 2, and the tutorial for a user's own watermark, on two covers."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from PIL import Image

from rigs.virtual.covers import builtin_cover
from tests.docs.pages import DOCS, ROOT, blocks, run_shell
from tests.lab.cli_runner import count


@pytest.fixture(autouse=True)
def example(empty_working_folder, monkeypatch):
    shutil.copytree(ROOT / "examples" / "table-2", ".", dirs_exist_ok=True)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("small").mkdir()
    for number in range(2):
        Image.fromarray(builtin_cover(number, 256)).save(f"small/{number}.png")
    for plan in Path().glob("*.toml"):
        text = re.sub(r"count = \d+", "", plan.read_text("utf-8"))
        plan.write_text(text.replace('"builtin"', '"small"'), "utf-8")


def commands(page, containing):
    return [block.code for block in blocks(DOCS / page, "sh") if containing in block.code]


def rows():
    """Return the numbers of each method in table.tex."""
    head, _, body = Path("table.tex").read_text("utf-8").partition(r"\midrule")
    assert "Payload (bits) & PSNR (dB) & SSIM & BER & AUC & BER & AUC" in head
    assert "SIMULATED" in head
    lines = body.partition(r"\bottomrule")[0].strip().splitlines()
    return {
        name: cells for name, *cells in (line.removesuffix(r" \\").split(" & ") for line in lines)
    }


def test_one_plan_prints_table_2(program):
    run_shell(*commands("models.md", "table table-2"), program("pdflatex"))
    table = rows()
    assert list(table) == ["paper", "wide", "pimog", "srwss", "rivagan", "dwtdctsvd"]
    assert [row[0] for row in table.values()] == ["1,024", "1,024", "30", "30", "32", "32"]
    assert table["paper"][1:3] == [r"$\infty$", "1"]
    for name in ("pimog", "srwss"):
        assert float(table[name][1]) > 33
        assert max(float(table[name][3]), float(table[name][5])) < 8
    assert "not the authors' weights" in Path("table.tex").read_text("utf-8")
    assert Path("paper.pdf").read_bytes().startswith(b"%PDF")


def test_the_tutorial_prints_a_new_decoder_without_a_new_photo(program):
    first, second = commands("extending.md", "table mine")
    run_shell(first, program("pdflatex"))
    before, photos = rows(), count("nimark-data", "captures")
    run_shell(second, program("pdflatex"))
    after = rows()
    assert list(before) == ["paper", "pimog", "mine"]
    assert after == before | {"better": after["better"]}
    assert after["better"][:3] == before["mine"][:3]
    assert float(after["better"][3]) < float(before["mine"][3])
    assert count("nimark-data", "captures") == photos == 12
