"""A table for a notebook."""

from html import escape

from lab.tables.output.table import Cell, Table, format_cell


def to_html(table: Table) -> str:
    """Return the table with its title and notes. All text is escaped."""
    lines = ["<table>", f"<caption>{_text(table.title)}</caption>", "<thead>"]
    for level in table.head_rows(range(len(table.heads))):
        heads = (f'<th colspan="{n}" style="text-align: center">{_text(h)}</th>' for h, n in level)
        lines.append(f"<tr>{''.join(heads)}</tr>")
    lines.append("</thead><tbody>")
    for number, row in enumerate(table.rows):
        labels = [f"<th>{_text(cell)}</th>" for cell in row[: table.label_columns]]
        values = [f"<td>{_text(cell)}</td>" for cell in row[table.label_columns :]]
        rule = ' style="border-top: 1px solid"' if number in table.rules else ""
        lines.append(f"<tr{rule}>{''.join(labels + values)}</tr>")
    notes = (f"<div><small>{_text(note)}</small></div>" for note in table.notes)
    return "\n".join([*lines, "</tbody></table>", *notes])


def _text(cell: Cell) -> str:
    # Jupyter reads text between two dollar signs as LaTeX, unless they are in separate elements.
    return escape(format_cell(cell)).replace("$", "<span>$</span>")
