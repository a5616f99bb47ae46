"""Shooting by hand with any camera app: frames are shown, and their photos imported later."""
