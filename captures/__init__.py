"""The photos: read, locate, rectify, store and catalog."""
