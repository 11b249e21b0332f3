"""The command line."""

from midturn.cli.group import main

__all__ = ["main"]
