"""Draws docs/images/chat.png from a real run of the chat, against the scripted model server.

python -m scripts.chat_picture [FILE [COLUMNS]]     needs the DejaVu Sans Mono fonts
"""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from midturn.testing import Call, Hold, ModelServer, Reply, Usage
from tests.support.screen import in_window

SIZE, LINE, MARGIN = 26, 36, 36  # pixels
BACKGROUND, FOREGROUND = (22, 24, 30), (220, 223, 230)
COLOURS = {
    "red": (240, 113, 120),
    "green": (143, 205, 130),
    "brown": (235, 195, 115),
    "blue": (120, 170, 250),
    "magenta": (200, 150, 240),
    "cyan": (100, 205, 220),
}
FACES = {(False, False): "", (True, False): "-Bold", (False, True): "-Oblique"}

SETTINGS = """
[defaults]
model = "anthro/alpha"
effort = "high"
permission = "workspace"
{providers}
"""
PRICES = "prices = { input = 3.75, output = 15 }"
SOURCE = """import time


def fetch(url, attempts=3):
    for attempt in range(attempts):
        if response := get(url):
            return response
        time.sleep(1)
    raise TimeoutError(url)
"""
EDIT = {"path": "fetch.py", "old_text": "time.sleep(1)", "new_text": "time.sleep(2**attempt)"}


def set_stage(folder):
    """A small project and an empty home, which becomes this process's."""
    project, home = folder / "shop", folder / ".midturn"
    project.mkdir()
    home.mkdir()
    (project / "fetch.py").write_text(SOURCE)
    os.environ.clear()  # no key or agent of the user's may be found
    os.environ.update(HOME=str(folder), MIDTURN_HOME=str(home), PATH=str(home))
    return project, home


async def play(folder, columns):
    """The screen, at the moment when one switch has taken effect and another is on its way."""
    project, home = set_stage(folder)
    async with ModelServer() as server:
        priced = server.settings().replace("context_window", f"{PRICES}\ncontext_window")
        (home / "settings.toml").write_text(SETTINGS.format(providers=priced))
        first, second = Hold(), Hold()
        server.script(
            Reply(
                thinking="A fixed pause will hammer a server that is already struggling.",
                calls=[Call("read", {"path": "fetch.py"})],
            ),
            Reply(
                ["`fetch` waits one second every time. I'll **double the pause** instead."],
                calls=[Call("edit", EDIT)],
                hold=first,
                usage=Usage(input=82_000, output=300),
            ),
            Reply(
                ["Retries now wait 1, 2 and 4 seconds. Next I will add jitter, so that", "."],
                hold=second,
            ),
        )
        async with in_window("--name", "retries", cwd=project, columns=columns, rows=60) as window:
            await window.ready()
            await window.send("Make the retries back off")
            await first.reached()
            await window.shows("read fetch.py")
            await window.send("/model gem/beta")
            await window.footer_shows("(next request)")
            first.release()
            await window.shows("add jitter")
            await window.send("/model chat/alpha")
            await window.footer_shows("gem/beta -> chat/alpha")
            await window.type("Cap the pause at 30 s")
            await window.shows("at 30 s")
            second.release()
            return Snapshot(window.screen)


class Snapshot:
    def __init__(self, screen):
        used = max(y for y in range(screen.lines) if screen.row(y)) + 1
        first = min(y for y in range(used) if screen.row(y))
        self.rows = [
            [screen.buffer[y][x] for x in range(screen.columns)] for y in range(first, used)
        ]
        self.cursor = screen.cursor.x, screen.cursor.y - first

    def save(self, path):
        fonts = {
            face: ImageFont.truetype(f"DejaVuSansMono{n}.ttf", SIZE) for face, n in FACES.items()
        }
        cell = round(fonts[False, False].getlength("m"))
        size = (len(self.rows[0]) * cell + 2 * MARGIN, len(self.rows) * LINE + 2 * MARGIN)
        draw = ImageDraw.Draw(image := Image.new("RGB", size, BACKGROUND))
        for y, row in enumerate(self.rows):
            for x, char in enumerate(row):
                left, top = MARGIN + x * cell, MARGIN + y * LINE
                colour = COLOURS.get(char.fg.removeprefix("bright"), FOREGROUND)
                if char.blink:  # which stands for dim
                    colour = tuple(
                        (3 * a + 2 * b) // 5 for a, b in zip(colour, BACKGROUND, strict=True)
                    )
                if (x, y) == self.cursor:
                    draw.rectangle((left, top + 2, left + cell - 2, top + LINE - 4), FOREGROUND)
                if char.data == "│":  # a terminal joins these up
                    draw.line((left + cell // 2, top, left + cell // 2, top + LINE), colour, 2)
                elif char.data == "─":
                    draw.line((left, top + LINE // 2, left + cell, top + LINE // 2), colour, 2)
                else:
                    font = fonts[char.bold, char.italics and not char.bold]
                    if "⠀" <= char.data <= "⣿":
                        font = ImageFont.truetype("DejaVuSans.ttf", SIZE)
                    draw.text((left, top + 2), char.data, colour, font)
        image.quantize(96, Image.Quantize.FASTOCTREE).save(path, optimize=True)


def main(path="docs/images/chat.png", columns="90"):
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(play(Path(folder).resolve(), int(columns))).save(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
