"""The tools that the native agent has from the start."""
