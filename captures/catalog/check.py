"""The earlier place of `check_catalog`, which benchmarks/soak_audit.py imports."""

from captures.catalog.maintenance.check import check_catalog as check_catalog
