import re
from pathlib import Path

import pytest

from rigs.bench import load_bench
from rigs.drivers import find_driver

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("kind", ["display", "camera"])
def test_the_examples_load_and_every_setting_is_documented(kind, tmp_path):
    examples = re.findall(r"```toml\n(.*?)```", (DOCS / f"{kind}s.md").read_text("utf-8"), re.S)
    (tmp_path / "bench.toml").write_text("\n".join(examples), "utf-8")
    specs = getattr(load_bench(tmp_path / "bench.toml"), f"{kind}s").values()
    keys = {key for spec in specs for key in find_driver(kind, spec.driver).Settings.model_fields}
    pages = "".join((DOCS / name).read_text("utf-8") for name in ("displays.md", "cameras.md"))
    assert keys
    assert [key for key in keys if f"`{key}" not in pages] == []
