"""`python -m midturn`."""

from midturn.cli import main

main(prog_name="midturn")
