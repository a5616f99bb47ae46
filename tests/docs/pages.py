"""Finds the manual's pages and their code blocks."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]

_FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    line: int
    code: str


def blocks(page, language):
    """Return the page's code blocks in that language, each with the line of its opening fence."""
    text = page.read_text("utf-8")
    return [
        Block(text.count("\n", 0, found.start()) + 1, textwrap.dedent(found[2]))
        for found in _FENCED.finditer(text)
        if found[1] == language
    ]


def prose(page):
    """Return the page without its code blocks."""
    return _FENCED.sub("", page.read_text("utf-8"))


def shortened(code):
    """Give the tutorial fewer covers and training steps, so that it runs in seconds."""
    code = re.sub(r"(count ?= ?)60\b", r"\g<1>6", code)
    return re.sub(r"(steps[ =])1500\b", r"\g<1>10", code)
