"""Printing a table. Whatever it holds stays text in each format."""

import csv
import io
import json
import re
import shutil
from collections.abc import Iterable, Sequence
from typing import Literal

from lab.tables.output.latex import to_latex
from lab.tables.output.table import Cell, Table, printable, shown
from lab.tables.output.text import to_text

Format = Literal["text", "markdown", "latex", "csv", "json"]

_MARKUP = re.compile(r"[\\`*_|\[\]<>&~$]")
_STARTS_BLOCK = re.compile(r"^\s*\d*(?=[-+#=]|(?<=\d)[.)])")


def render(table: Table, format: Format = "text", *, width: int | None = None) -> str:
    """The table, without a final newline. Text is split to fit `width`, or else the terminal."""
    match format:
        case "text":
            return to_text(table, width or max(shutil.get_terminal_size((100, 24)).columns, 40))
        case "markdown":
            return _to_markdown(table)
        case "latex":
            return to_latex(table)
        case "csv":
            return _table_to_csv(table)
        case "json":
            return json.dumps(table.to_json(), indent=2, allow_nan=False)


def to_csv(heads: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    """Numbers keep all their digits, and a missing one is empty."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(map(_csv_cell, heads))
    writer.writerows(map(_csv_cell, row) for row in rows)
    return buffer.getvalue().removesuffix("\n")


def _csv_cell(cell: Cell) -> Cell:
    if isinstance(cell, bool):
        return str(cell).lower()
    if not isinstance(cell, str):
        return cell
    # A spreadsheet would run these as formulas; some split a line at semicolons first.
    return re.sub(r"""(^|;)(?=[\s"]*[-=+@])""", r"\1'", printable(cell))


def _table_to_csv(table: Table) -> str:
    """The file stays one rectangle, so the caption and notes go into its last column."""
    heads = [*table.flat_heads(), *(["simulated"] if table.simulated else []), "notes"]
    flag = [True] if table.simulated else []
    notes = " ".join([table.title, *table.notes])
    rows = ([*row, *flag, "" if number else notes] for number, row in enumerate(table.rows))
    return to_csv(heads, rows)


def _to_markdown(table: Table) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    def paragraph(text: str) -> str:
        return _STARTS_BLOCK.sub(lambda found: found[0].strip() + "\\", _markdown(text)).strip()

    lines = [
        paragraph(table.title),
        "",
        line(map(_markdown, table.flat_heads())),
        line(":--" if n < table.label_columns else "--:" for n in range(len(table.heads))),
        *(line(_markdown(shown(cell)) for cell in row) for row in table.rows),
    ]
    notes = [f"- {paragraph(note)}" for note in table.notes]
    return "\n".join([*lines, "", *notes] if notes else lines)


def _markdown(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))
