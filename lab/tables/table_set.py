"""The tables and records that `table` prints, and freezing them in the catalog."""

import json
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

from captures.catalog import (
    Catalog,
    add_frozen_table,
    check_name,
    find_frozen_table,
    frozen_table_names,
)
from lab.errors import LabError
from lab.tables.data import TableData
from lab.tables.layout import TableLayout
from lab.tables.output.formats import Format, records_to_csv, render_tables, tables_to_json
from lab.tables.output.html import to_html
from lab.tables.output.table import Table
from lab.tables.records import CaptureRecord, CellRecord, capture_records, cell_records
from lab.tables.results import ResultGrid


class TableSet:
    """A table of results with its details. `pandas.DataFrame` takes `cells` and `captures`."""

    def __init__(
        self,
        tables: Sequence[Table],
        cells: list[CellRecord],
        read_captures: Callable[[], list[Any]],
    ) -> None:
        self.tables, self.cells, self._read_captures = tables, cells, read_captures

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        return "\n".join(map(to_html, self.tables))

    @cached_property
    def captures(self) -> list[CaptureRecord]:
        """Every shot behind the table, for each method. Only the `counted` ones are in its BER."""
        return self._read_captures()

    def to_json(self) -> dict[str, Any]:
        return tables_to_json(self.tables, self.cells)

    def render(self, format: Format = "text") -> str:
        """Return the tables as "text", "markdown", "latex", "csv" or "json"."""
        return render_tables(self.tables, self.cells, format)

    def render_captures(self, format: Format = "csv") -> str:
        """Return `captures` as JSON, or else as CSV."""
        return json.dumps(self.captures) if format == "json" else records_to_csv(self.captures)


def make_table_set(catalog: Catalog, data: TableData, layout: TableLayout) -> TableSet:
    results = ResultGrid(data, layout)
    return TableSet(results.tables(), cell_records(results), partial(_captures, catalog, results))


def _captures(catalog: Catalog, results: ResultGrid) -> list[CaptureRecord]:
    # The caller may have closed its catalog by now.
    with Catalog(catalog.folder, create=False, copy=catalog.copy) as reopened:
        return capture_records(reopened, results)


def refuse_taken(catalog: Catalog, name: str) -> None:
    """Refuse an invalid name, and one that a frozen table has."""
    if check_name(name) in frozen_table_names(catalog):
        raise LabError(
            f"{catalog.folder} already has a frozen table {name!r}, and it never changes. "
            "Print it with --frozen, or choose another name."
        )


def freeze(catalog: Catalog, name: str, tables: TableSet) -> None:
    """Store the tables and their records under a new name."""
    data = tables.to_json() | {
        "capture_columns": list(tables.captures[0]),
        "captures": [list(record.values()) for record in tables.captures],
    }
    with catalog.transaction():
        refuse_taken(catalog, name)
        add_frozen_table(catalog, name, data)


def frozen(catalog: Catalog, name: str) -> TableSet:
    """Read what `freeze` stored."""
    data = find_frozen_table(catalog, check_name(name))
    if data is None:
        names = frozen_table_names(catalog)
        hint = f"It has: {', '.join(names)}." if names else "Make one with --freeze NAME."
        raise LabError(f"{catalog.folder} has no frozen table {name!r}. {hint}")
    return TableSet(
        [Table.from_json(table) for table in data["tables"]],
        data["cells"],
        lambda: [dict(zip(data["capture_columns"], row, strict=True)) for row in data["captures"]],
    )
