"""One HTML page about some runs, which needs no other file and no network."""

from lab.report.page import write_report

__all__ = ["write_report"]
