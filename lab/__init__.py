"""The controller: plans, sweeps, decoding, tables and the command line."""
