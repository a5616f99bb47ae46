"""All that `table` prints, as a value that can be frozen in the catalog."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from captures.catalog import Catalog
from captures.catalog.database import now
from captures.catalog.runs import check_name
from lab.errors import LabError
from lab.tables.output.formats import Format, render, to_csv
from lab.tables.output.table import Table

Records = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class TableSet:
    tables: Sequence[Table]
    cells: Records
    captures: Records = ()

    def to_json(self) -> dict[str, Any]:
        return {
            "simulated": any(cell["simulated"] for cell in self.cells),
            "cells": self.cells,
            "tables": [table.to_json() for table in self.tables],
        }

    def render(self, format: Format) -> str:
        if format == "json":
            return json.dumps(self.to_json(), indent=2, allow_nan=False)
        if format == "csv":
            return _as_csv(self.cells)
        return "\n\n".join(render(table, format) for table in self.tables)

    def render_captures(self, format: Format) -> str:
        return json.dumps(self.captures) if format == "json" else _as_csv(self.captures)


def _as_csv(records: Records) -> str:
    return to_csv(list(records[0]), (list(record.values()) for record in records))


def refuse_taken(catalog: Catalog, name: str) -> None:
    if catalog.value("SELECT 1 FROM frozen_tables WHERE name = ?", [check_name(name)]):
        raise LabError(
            f"{catalog.folder} already has a frozen table {name!r}, and it never changes. "
            "Print it with --frozen, or choose another name."
        )


def freeze(catalog: Catalog, name: str, sheet: TableSet) -> None:
    data = sheet.to_json() | {
        "capture_columns": list(sheet.captures[0]),
        "captures": [list(record.values()) for record in sheet.captures],
    }
    row = {"name": name, "created_at": now(), "data": json.dumps(data, allow_nan=False)}
    with catalog.transaction():
        refuse_taken(catalog, name)
        catalog.insert("frozen_tables", row)


def frozen(catalog: Catalog, name: str) -> TableSet:
    stored = catalog.value("SELECT data FROM frozen_tables WHERE name = ?", [check_name(name)])
    if stored is None:
        names = [row[0] for row in catalog.rows("SELECT name FROM frozen_tables ORDER BY name")]
        hint = f"It has: {', '.join(names)}." if names else "Make one with --freeze NAME."
        raise LabError(f"{catalog.folder} has no frozen table {name!r}. {hint}")
    data = json.loads(stored)
    captures = [dict(zip(data["capture_columns"], row, strict=True)) for row in data["captures"]]
    return TableSet([Table.from_json(table) for table in data["tables"]], data["cells"], captures)
