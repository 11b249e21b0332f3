"""`midturn import` and `midturn export`."""

import asyncio
import io
import sys
from pathlib import Path

import click

from midturn.cli.display.output import note, say, say_json, screen
from midturn.cli.display.progress import progress
from midturn.cli.display.text import one_line, paint
from midturn.cli.display.words import reference
from midturn.cli.errors import naming
from midturn.cli.inputs.arguments import json_option, session_argument
from midturn.cli.running import with_runtime
from midturn.core.errors import InvalidInput
from midturn.core.wording import config_text
from midturn.runtime.transfer import FORMATS, Format, exported, import_session
from midturn.session.interface import Runtime
from midturn.settings.files import write_private

LISTED_PROBLEMS = 20
MARKDOWN_SUFFIXES = (".md", ".markdown")


@click.command("import")
@click.argument("file", type=click.Path())
@click.option("-n", "--name", help="Name the session; by default it keeps the file's name for it.")
@click.option("--cwd", type=click.Path(), metavar="DIR", help="Work there, not where it did.")
@json_option
@with_runtime(None)
async def import_(
    runtime: Runtime, file: str, name: str | None, cwd: str | None, as_json: bool
) -> None:
    """Make a new session of a JSONL file that Pi or `midturn export` wrote, and print its id."""
    shares = [0.0]
    with progress(lambda: f"reading, {shares[-1]:.0%}" if shares[-1] < 1 else "storing"), naming():
        imported = await import_session(runtime, file, name=name, cwd=cwd, progress=shares.append)
    status, problems = imported.status, imported.problems[:LISTED_PROBLEMS]
    if more := len(imported.problems) - len(problems):
        problems.append(f"and {more:,} more lines; --json lists them all")
    say_json(imported) if as_json else say(status.id)
    entries = "1 entry" if imported.entries == 1 else f"{imported.entries:,} entries"
    note(
        *(
            f"{paint('warning:', 'yellow')} {one_line(text)}"
            for text in problems + imported.notices
        ),
        f"Imported {entries}: {config_text(status.config)}, in {one_line(status.cwd)}",
        f"To work in it: midturn --session {reference(status)}",
    )


@click.command()
@session_argument
@click.option(
    "--format",
    type=click.Choice(FORMATS, case_sensitive=False),
    help="jsonl, unless FILE ends in .md.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    default="-",
    help="Write there, and not to stdout.",
)
@with_runtime("exporting")
async def export(runtime: Runtime, name: str, format: Format | None, output: Path) -> None:
    """Write the whole tree as JSONL, which Pi resumes and `midturn import` reads, or the active
    branch as Markdown."""
    format = format or ("markdown" if output.suffix.lower() in MARKDOWN_SUFFIXES else "jsonl")
    pieces = exported(runtime, name, format)
    if str(output) != "-":
        await asyncio.to_thread(_save, output, b"".join([each.encode() async for each in pieces]))
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # the format's, whatever the locale's is
    async for piece in pieces:
        screen.write(sys.stdout, piece)


def _save(path: Path, content: bytes) -> None:
    if not path.parent.is_dir():
        raise InvalidInput(f"there is no folder {str(path.parent)!r}")
    try:
        if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
            path.write_bytes(content)
        else:
            write_private(path.resolve(), content)
    except OSError as error:
        raise InvalidInput(f"cannot write {path}: {error.strerror}") from None
