"""The wire APIs, one module each."""
