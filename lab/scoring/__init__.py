"""Decoding captures, and computing the rates that summaries and tables print."""
