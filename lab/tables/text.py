"""A table for a terminal."""

import itertools
import textwrap
from collections.abc import Sequence

from rich.cells import cell_len

from lab.tables.table import Table, printable, shown

_GAP = "  "


def to_text(table: Table, width: int) -> str:
    lines = _wrapped(table.title, width)
    for columns in blocks(table, width):
        lines += ["", *_block(table, columns)]
    if table.notes:
        lines += ["", *(line for note in table.notes for line in _wrapped(note, width, "  "))]
    return "\n".join(line.rstrip() for line in lines)


def blocks(table: Table, width: int) -> list[list[int]]:
    """The columns of each part, when parts are at most `width` characters wide.

    A part ends between two top-level heads if it can, and else as high up as it can.
    """
    labels = list(range(min(table.label_columns, len(table.heads))))
    own = [
        max((cell_len(shown(row[column])) for row in table.rows), default=0)
        for column in range(len(table.heads))
    ]

    def fits(columns: Sequence[int]) -> bool:
        widths = _widths(table, [*labels, *columns], own)
        return sum(widths) + len(_GAP) * (len(widths) - 1) <= width

    def pieces(columns: list[int], level: int) -> list[list[int]]:
        if len(columns) <= 1 or fits(columns):
            return [columns]
        if all(len(table.heads[column]) < level for column in columns):
            return [[column] for column in columns]
        groups = itertools.groupby(columns, lambda column: table.heads[column][:level])
        return [piece for _, group in groups for piece in pieces(list(group), level + 1)]

    parts: list[list[int]] = [[]]
    for piece in pieces(list(range(len(labels), len(table.heads))), 1):
        if parts[-1] and not fits(parts[-1] + piece):
            parts.append([])
        parts[-1] += piece
    return [labels + part for part in parts]


def _widths(table: Table, columns: Sequence[int], own: Sequence[int]) -> list[int]:
    widths = [own[column] for column in columns]
    for level in reversed(table.head_rows(columns)):
        start = 0
        for head, span in level:
            for extra in range(cell_len(printable(head)) - _span(widths, start, span)):
                widths[start + extra % span] += 1
            start += span
    return widths


def _span(widths: Sequence[int], start: int, span: int) -> int:
    return sum(widths[start : start + span]) + len(_GAP) * (span - 1)


def _block(table: Table, columns: Sequence[int]) -> list[str]:
    cells = [[shown(row[column]) for column in columns] for row in table.rows]
    own = [0] * len(table.heads)
    for place, column in enumerate(columns):
        own[column] = max((cell_len(row[place]) for row in cells), default=0)
    widths = _widths(table, columns, own)

    def line(texts: Sequence[str]) -> str:
        pads = [" " * (width - cell_len(text)) for text, width in zip(texts, widths, strict=True)]
        return _GAP.join(
            text + pad if place < table.label_columns else pad + text
            for place, (text, pad) in enumerate(zip(texts, pads, strict=True))
        )

    *upper, lowest = table.head_rows(columns)
    lines = [_spanning(level, widths) for level in upper]
    rule = "-" * _span(widths, 0, len(widths))
    lines += [line([printable(head) for head, _ in lowest]), rule]
    for number, row in enumerate(cells):
        lines += [rule, line(row)] if number and number in table.rules else [line(row)]
    return lines


def _spanning(level: Sequence[tuple[str, int]], widths: Sequence[int]) -> str:
    parts, start = [], 0
    for head, span in level:
        text = printable(head)
        room = _span(widths, start, span) - cell_len(text)
        if text and span > 1 and room >= 4:
            parts.append(f"{'-' * (room // 2 - 1)} {text} {'-' * (room - room // 2 - 1)}")
        else:
            left = room if span == 1 else room // 2
            parts.append(" " * left + text + " " * (room - left))
        start += span
    return _GAP.join(parts)


def _wrapped(text: str, width: int, indent: str = "") -> list[str]:
    return textwrap.wrap(
        printable(text),
        width,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
