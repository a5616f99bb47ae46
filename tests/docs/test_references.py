"""Whatever the manual points to exists, and so does every page that the source points to."""

import re

import pytest

from tests.docs.pages import DOCS, PAGES, ROOT, blocks, prose
from tests.surface.commands import commands

SOURCES = ("lab", "nimark", "rigs", "captures", "examples", "benchmarks")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    """Return the anchors that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def exists(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_the_manual_has_at_most_16_pages_and_the_readme_lists_each():
    names = [page.name for page in DOCS.rglob("*.md")]
    assert len(names) <= 16
    assert [name for name in names if f"(docs/{name})" not in prose(ROOT / "README.md")] == []


@each_page
def test_links_anchors_and_images_exist(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not exists(link, page)] == []


def test_every_picture_is_shown():
    manual = "".join(prose(page) for page in PAGES)
    assert [path for path in DOCS.glob("images/*.png") if f"images/{path.name}" not in manual] == []


@each_page
def test_the_source_files_that_a_page_names_exist(page):
    folders = "|".join((*SOURCES, "tests", "docs"))
    pattern = rf"(?<![\w/-])(?:{folders})/[\w/-]+\.(?:py|toml|json|txt|ipynb)\b"
    paths = re.findall(pattern, page.read_text("utf-8"))
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_pages_that_the_source_names_exist():
    broken = [
        (str(file.relative_to(ROOT)), link)
        for folder in SOURCES
        for file in (ROOT / folder).rglob("*")
        if file.suffix in (".py", ".toml", ".html", ".js", ".sql", ".ipynb", ".md")
        for link in re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", file.read_text("utf-8"))
        if not exists(link, ROOT / "README.md")
    ]
    assert broken == []


@each_page
def test_the_commands_on_a_page_have_those_options(page):
    shell = "".join(block.code for block in blocks(page, "sh")).replace("\\\n", "")
    lines = re.findall(r"^nimark-lab ([^#\n]+)", shell, re.MULTILINE)
    known = commands()
    for line in lines + re.findall(r"`nimark-lab ([a-z][^`]*)`", prose(page)):
        words = line.split()
        command = " ".join(["nimark-lab", *words[: 2 if words[0] == "catalog" else 1]])
        options = [word for word in words if word.startswith("--") and word != "--help"]
        assert {command, *(f"{command} {option}" for option in options)} <= known.keys(), line
