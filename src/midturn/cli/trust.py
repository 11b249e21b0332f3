"""`midturn trust`."""

import os
from pathlib import Path

import click

from midturn.cli.display.output import say
from midturn.cli.display.text import one_line
from midturn.settings.home import Home
from midturn.settings.trust import project_root, set_trust


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
@click.option("--revoke", is_flag=True, help="Stop trusting it.")
def trust(folder: Path, revoke: bool) -> None:
    """Let the project in FOLDER, or in this one, load its own settings, skills and extensions, and
    its agents' hooks and tool servers. That code runs as you, outside the sandbox."""
    home = Home.find(os.environ)
    set_trust(home, folder, not revoke)
    verdict = "is no longer trusted" if revoke else "is trusted"
    say(f"{one_line(str(project_root(home, folder)))} {verdict}.")
