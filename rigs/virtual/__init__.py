"""A simulated bench: displays, a stage and cameras that model the optics of screen-shooting."""
