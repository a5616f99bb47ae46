"""Tables that are stored under a name and never change."""

import json
from typing import Any

from captures.catalog.database import Catalog, now


def frozen_table_names(catalog: Catalog) -> list[str]:
    return [name for (name,) in catalog.tuples("SELECT name FROM frozen_tables ORDER BY name")]


def add_frozen_table(catalog: Catalog, name: str, data: dict[str, Any]) -> None:
    row = {"name": name, "created_at": now(), "data": json.dumps(data, allow_nan=False)}
    catalog.insert("frozen_tables", row)


def find_frozen_table(catalog: Catalog, name: str) -> dict[str, Any] | None:
    stored = catalog.value("SELECT data FROM frozen_tables WHERE name = ?", [name])
    return json.loads(stored) if stored else None
