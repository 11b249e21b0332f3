"""Data and pure functions. No I/O."""
