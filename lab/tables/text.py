"""A table for a terminal."""

import itertools
import textwrap
from collections.abc import Sequence

from rich.cells import cell_len

from lab.tables.table import Table, printable, shown

_GAP = 2


def to_text(table: Table, width: int) -> str:
    lines = _wrapped(table.title, width)
    parts, gap = blocks(table, width), _GAP
    if len(parts) > 1 and len(tight := blocks(table, width, 1)) == 1:
        parts, gap = tight, 1
    for columns in parts:
        lines += ["", *_block(table, columns, gap)]
    if table.notes:
        lines += ["", *(line for note in table.notes for line in _wrapped(note, width, "  "))]
    return "\n".join(line.rstrip() for line in lines)


def blocks(table: Table, width: int, gap: int = _GAP) -> list[list[int]]:
    """The columns of each part, when parts are at most `width` characters wide.

    A part ends between two top-level heads if it can, and else as high up as it can.
    """
    labels = list(range(min(table.label_columns, len(table.heads))))
    own = [
        max((cell_len(shown(row[column])) for row in table.rows), default=0)
        for column in range(len(table.heads))
    ]

    def fits(columns: Sequence[int]) -> bool:
        widths = _widths(table, [*labels, *columns], own, gap)
        return _span(widths, 0, len(widths), gap) <= width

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


def _widths(table: Table, columns: Sequence[int], own: Sequence[int], gap: int) -> list[int]:
    widths = [own[column] for column in columns]
    for level in reversed(table.head_rows(columns)):
        start = 0
        for head, span in level:
            for extra in range(cell_len(printable(head)) - _span(widths, start, span, gap)):
                widths[start + extra % span] += 1
            start += span
    return widths


def _span(widths: Sequence[int], start: int, span: int, gap: int) -> int:
    return sum(widths[start : start + span]) + gap * (span - 1)


def _block(table: Table, columns: Sequence[int], gap: int) -> list[str]:
    cells = [[shown(row[column]) for column in columns] for row in table.rows]
    own = [0] * len(table.heads)
    for place, column in enumerate(columns):
        own[column] = max((cell_len(row[place]) for row in cells), default=0)
    widths = _widths(table, columns, own, gap)

    def line(texts: Sequence[str]) -> str:
        pads = [" " * (width - cell_len(text)) for text, width in zip(texts, widths, strict=True)]
        return (" " * gap).join(
            text + pad if place < table.label_columns else pad + text
            for place, (text, pad) in enumerate(zip(texts, pads, strict=True))
        )

    *upper, lowest = table.head_rows(columns)
    lines = [_spanning(level, widths, gap) for level in upper]
    rule = "-" * _span(widths, 0, len(widths), gap)
    lines += [line([printable(head) for head, _ in lowest]), rule]
    for number, row in enumerate(cells):
        lines += [rule, line(row)] if number and number in table.rules else [line(row)]
    return lines


def _spanning(level: Sequence[tuple[str, int]], widths: Sequence[int], gap: int) -> str:
    parts, start = [], 0
    for head, span in level:
        text = printable(head)
        room = _span(widths, start, span, gap) - cell_len(text)
        if text and span > 1 and room >= 4:
            parts.append(f"{'-' * (room // 2 - 1)} {text} {'-' * (room - room // 2 - 1)}")
        else:
            left = room if span == 1 else room // 2
            parts.append(" " * left + text + " " * (room - left))
        start += span
    return (" " * gap).join(parts)


def _wrapped(text: str, width: int, indent: str = "") -> list[str]:
    return textwrap.wrap(
        printable(text),
        width,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
