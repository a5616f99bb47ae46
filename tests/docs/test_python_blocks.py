"""Runs each page's Python blocks in order, as a reader would in one notebook."""

from pathlib import Path

import matplotlib
import pytest

from tests.docs.pages import PAGES, blocks, shortened


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_the_python_blocks_run(page):
    matplotlib.use("agg")
    names = {"__name__": "__main__"}
    for line, code in blocks(page, "python"):
        # The blank lines make a traceback show the line in the page.
        exec(compile("\n" * line + shortened(code), page, "exec"), names)

    if page.name == "tutorial.md":
        table = Path("table.tex").read_text("utf-8")
        for words in ("SIMULATED", "paper", "tuned", "sim-oled", "Left out: 36 shots"):
            assert words in table
