import runpy
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def test_the_reference_is_what_the_commands_generate():
    generated = runpy.run_path(DOCS / "make_cli.py")["render"]()
    assert "### catalog merge" in generated
    assert (DOCS / "cli.md").read_text("utf-8") == generated, "Run: python docs/make_cli.py"
