"""Tables as values, the formats that they print in, and intervals for their figures."""

from lab.tables.bootstrap import Interval, interval, paired_interval
from lab.tables.formats import Format, render
from lab.tables.table import Table

__all__ = ["Format", "Interval", "Table", "interval", "paired_interval", "render"]
