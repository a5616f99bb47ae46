"""The catalog: one SQLite database that lists all that a lab folder holds."""

from captures.catalog.database import Catalog

__all__ = ["Catalog"]
