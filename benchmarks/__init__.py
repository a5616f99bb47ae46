"""Measurements. `make bench` runs those of speed and scale. The others are run one by one."""
