"""The Python API: `Lab` and its results. The commands call it too."""
