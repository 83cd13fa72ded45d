"""Counts of aarch64 instructions under emulation, beside stock. They are not times."""
