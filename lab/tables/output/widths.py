"""Fitting a table into a width in characters, for a terminal or a page."""

import itertools
from collections.abc import Sequence

from rich.cells import cell_len

from lab.tables.output.table import Table, escape_controls, format_cell


class ColumnFit:
    """The `parts` of a table that are at most `width` wide, each as a list of its columns.

    Leading label columns become headings over their rows if that saves the table from being
    split, or if they would leave too little room for the numbers.
    """

    def __init__(self, table: Table, width: int) -> None:
        self._table, self._width = table, width
        self._own = [
            max((cell_len(format_cell(row[column])) for row in table.rows), default=0)
            for column in range(len(table.heads))
        ]
        labels = min(table.label_columns, len(table.heads))
        firsts = range(max(labels, 1))
        for self._first, self.gap in itertools.product(firsts, (2, 1)):
            self.parts = [list(range(self._first, len(table.heads)))]
            if self._total(self.parts[0]) <= width:
                return
        self.gap = 2
        narrow = (n for n in firsts[:-1] if self._total(range(n, labels)) <= 0.4 * width)
        self._first = next(narrow, firsts[-1])
        self.parts = self._split(list(range(self._first, labels)), labels)

    def heading(self, number: int, *, always: bool = False) -> str:
        """Return the heading above a row. It is empty unless a new group begins there."""
        rows, first = self._table.rows, self._first
        if number and not always and rows[number][:first] == rows[number - 1][:first]:
            return ""
        named = zip(self._table.flat_heads()[:first], rows[number], strict=False)
        return "; ".join(f"{escape_controls(head)}: {format_cell(cell)}" for head, cell in named)

    def widths(self, columns: Sequence[int]) -> list[int]:
        widths = [self._own[column] for column in columns]
        for level in reversed(self._table.head_rows(columns)):
            start = 0
            for head, span in level:
                room = self.span(widths[start : start + span])
                for extra in range(cell_len(escape_controls(head)) - room):
                    widths[start + extra % span] += 1
                start += span
        return widths

    def span(self, widths: Sequence[int]) -> int:
        return sum(widths) + self.gap * (len(widths) - 1)

    def _total(self, columns: Sequence[int]) -> int:
        return self.span(self.widths(columns))

    def _split(self, labels: list[int], start: int) -> list[list[int]]:
        """Split between top-level heads if possible, and else at the highest level that fits."""
        heads = self._table.heads

        def pieces(columns: list[int], level: int) -> list[list[int]]:
            if len(columns) <= 1 or self._total(labels + columns) <= self._width:
                return [columns]
            if all(len(heads[column]) < level for column in columns):
                return [[column] for column in columns]
            groups = itertools.groupby(columns, lambda column: heads[column][:level])
            return [piece for _, group in groups for piece in pieces(list(group), level + 1)]

        parts: list[list[int]] = [[]]
        for piece in pieces(list(range(start, len(heads))), 1):
            if parts[-1] and self._total(labels + parts[-1] + piece) > self._width:
                parts.append([])
            parts[-1] += piece
        return [labels + part for part in parts]
