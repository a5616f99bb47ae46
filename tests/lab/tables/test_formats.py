import csv
import io
import json
import re
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from lab.tables import Table, render

NAMES = [
    "R&D_50% #1 {x} ~^\\ $5",
    "[first]",
    "*star",
    "小米 14",
    "Камера",
    "Škoda é ñ ß ą",
    "📷 ＡＢ™",  # noqa: RUF001
    'a|b <i>"q"</i> `c`',
    "=1+1",
    "two\n\nlines \x1b[31m",
    "\\input{missing}",
]


def named(names):
    heads = ["name", *((name, part) for name in names for part in ("BER", "n"))]
    rows = [[name, *[0.5, 3] * len(names)] for name in names]
    return Table(" ".join(names), heads, rows, names, rules=[1], simulated=True)


def test_text_groups_heads_and_shows_what_is_missing():
    heads = ["method", ("Left", "BER"), ("Left", "U-BER"), "n"]
    rows = [["a", 0.001, 49.414, 12000], ["b", None, float("nan"), 0]]
    assert render(Table("Rates.", heads, rows, ["A note."]), width=80).splitlines() == [
        "Rates.",
        "",
        "        --- Left ---",
        "method    BER  U-BER       n",
        "----------------------------",
        "a       0.001  49.41  12,000",
        "b           –      –       0",
        "",
        "A note.",
    ]


def test_a_wide_table_is_split_between_groups_and_keeps_its_labels():
    heads = ["name", *((f"相机{n}", part) for n in range(12) for part in ("BER", "U-BER"))]
    text = render(Table("Wide.", heads, [["row", *np.arange(24) + 100.0]]), width=60)
    assert max(map(cell_len, text.splitlines())) <= 60
    rows = [line.split()[1:] for line in text.splitlines() if line.startswith("row")]
    assert [cell for row in rows for cell in row] == [f"{100 + n}.00" for n in range(24)]
    assert all(len(row) % 2 == 0 for row in rows)


def test_long_labels_become_headings_rather_than_split_the_table():
    rows = [["a display with a long name", camera, 1.0, 50.0] for camera in "ab"]
    table = Table("Long.", ["display", "camera", "BER", "U-BER"], rows, label_columns=2)
    assert render(table, width=36).splitlines()[2:] == [
        "camera   BER  U-BER",
        "-------------------",
        "display: a display with a long name",
        "a       1.00  50.00",
        "b       1.00  50.00",
    ]


@pytest.mark.parametrize("format", ["text", "markdown", "latex", "csv"])
def test_simulated_shows_and_escapes_do_not(format):
    printed = render(named(NAMES), format)
    assert "SIMULATED" in printed
    assert "\x1b" not in printed


def test_json_gives_the_table_back():
    table = Table("c", ["a", ("b", "c")], [[np.int64(1), np.inf], ["x", np.float32(0.5)]], ["n"])
    assert Table.from_json(json.loads(render(table, "json"))) == table
    assert table.rows == ((1, "∞"), ("x", 0.5))


def test_a_ragged_table_is_refused():
    with pytest.raises(ValueError, match="2 cells"):
        Table("c", ["a", "b"], [[1]])


def test_latex_compiles_whatever_the_names(program, tmp_path):
    every = "".join(map(chr, range(0x250))) + "–—−’“”≤≥→†‡αβσμΔ∞"
    tables = [named(NAMES), named([every[n : n + 150] for n in range(0, len(every), 150)])]
    body = "\n".join(render(table, "latex") for table in tables)
    assert body.isascii()
    (tmp_path / "t.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    )
    command = [program("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "t.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert r"R\&D\_50\% \#1" in body
    assert "U+5C0F" in body


@given(st.lists(st.text() | st.sampled_from([*NAMES, " @x", "a;-1"]), min_size=1, max_size=3))
def test_any_text_keeps_the_shape_of_csv_and_markdown(names):
    table = named(names)
    rows = list(csv.reader(io.StringIO(render(table, "csv"))))
    assert [len(row) for row in rows] == [len(table.heads) + 2] * (len(names) + 1)
    parts = [part for row in rows for cell in row for part in cell.split(";")]
    assert not any(part.strip().startswith(("=", "+", "-", "@")) for part in parts)
    lines = render(table, "markdown").split("\n")[2 : 4 + len(names)]
    assert {re.sub(r"\\.", "", line).count("|") for line in lines} == {len(table.heads) + 1}


def test_a_negative_number_stays_a_number_in_csv():
    assert render(Table("c", ["a"], [[-1.25]]), "csv").splitlines()[1] == "-1.25,c"
