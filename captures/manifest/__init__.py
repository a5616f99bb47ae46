"""Manifests: CSV files that pair photos with their covers."""

from captures.corners import Corners, parse_corners
from captures.manifest.csv_text import SEPARATORS, read_text, records, split_lines
from captures.manifest.levels import parse_condition
from captures.manifest.marks import MAX_MESSAGE_BITS, RowMark, parse_bits
from captures.manifest.rows import Manifest, Problem, Row, RowCorners, read_manifest, write_manifest

__all__ = [
    "Corners", "Manifest", "Problem", "Row", "parse_corners", "read_manifest", "write_manifest",
]  # fmt: skip
