"""The rules of docs/architecture.md that import-linter does not check."""

import ast
import re
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SQL = re.compile(
    r"\bSELECT\b.*\bFROM\b|\bUPDATE \w+ SET\b|\b(DELETE FROM|(INSERT|REPLACE) INTO|PRAGMA)\b", re.S
)
RAW_QUERY = re.compile(r"catalog\.(rows?|tuples|value|execute|insert|update)\(")


def sources(*packages):
    return {
        path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
        for package in packages
        for path in (ROOT / package).rglob("*.py")
    }


def has_sql(source):
    texts = (node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant))
    return bool(RAW_QUERY.search(source)) or any(SQL.search(str(text)) for text in texts)


def test_all_sql_is_in_the_catalog():
    found = [path for path, text in sources("lab", "captures").items() if has_sql(text)]
    assert "captures/catalog/runs.py" in found
    assert [path for path in found if not path.startswith("captures/catalog/")] == []


@pytest.mark.parametrize("package", ["lab", "captures"])
def test_a_package_has_at_most_ten_loose_modules(package):
    assert len(list((ROOT / package).glob("*.py"))) <= 10


def test_no_two_classes_share_a_name():
    names = Counter(
        name
        for text in sources("lab", "captures", "nimark", "rigs").values()
        for name in re.findall(r"^class ([A-Z]\w*)", text, re.M)
    )
    assert [name for name, count in names.items() if count > 1] == []
