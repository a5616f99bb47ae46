"""Tables as values, the formats that they print in, and intervals for their numbers."""

from lab.scoring.bootstrap import Interval, interval, paired_interval
from lab.tables.output.formats import Format, render
from lab.tables.output.table import Table

__all__ = ["Format", "Interval", "Table", "interval", "paired_interval", "render"]
