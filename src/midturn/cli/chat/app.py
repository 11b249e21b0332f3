"""The live part of the screen, put together and run."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import suppress

from prompt_toolkit.application import Application
from prompt_toolkit.filters import Condition, is_searching
from prompt_toolkit.formatted_text import ANSI
from prompt_toolkit.layout import Dimension, HSplit, Layout, Window
from prompt_toolkit.layout.controls import BufferControl, FormattedTextControl
from prompt_toolkit.layout.processors import AfterInput, ConditionalProcessor
from prompt_toolkit.widgets import SearchToolbar

from midturn.cli.chat import panel
from midturn.cli.chat.chat import Chat
from midturn.cli.chat.composer import Composer
from midturn.cli.chat.keys import bindings
from midturn.cli.chat.terminal import as_wanted
from midturn.cli.display.progress import FRAME_SECONDS
from midturn.cli.display.text import paint

INPUT_ROWS = 10
REDRAW_SECONDS = 1 / 30
ESCAPE_SECONDS = 0.05  # after which an Esc is not the start of Alt and a key


async def converse(chat: Chat, prompt: str) -> None:
    """Send any `prompt`, and run until the user leaves. Raises what ended the chat otherwise."""
    composer = Composer(chat)
    app = Application[None](
        _layout(composer),
        key_bindings=bindings(composer),
        output=chat.terminal,
        erase_when_done=True,
        min_redraw_interval=REDRAW_SECONDS,
    )
    app.timeoutlen = app.ttimeoutlen = ESCAPE_SECONDS
    app.key_processor.before_key_press += lambda _: setattr(composer, "hint", "")
    chat.terminal.host(app)
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, chat.quit)

    async def animate() -> None:
        while not (await asyncio.wait([chat.over], timeout=FRAME_SECONDS))[0]:
            if composer.busy or chat.work:
                app.invalidate()
        app.exit()

    def begin() -> None:
        app.create_background_task(animate())
        composer.give_back(prompt)
        composer.submit("steer")

    with suppress(EOFError, OSError):  # the terminal was closed
        await app.run_async(begin, set_exception_handler=False, handle_sigint=False)
    if chat.over.done():
        chat.over.result()


def _layout(composer: Composer) -> Layout:
    terminal, buffer = composer.chat.terminal, composer.buffer
    search = SearchToolbar(backward_search_prompt="history: ", ignore_case=True)
    placeholder = AfterInput(lambda: _parsed([paint(panel.placeholder(composer), "dim")]))
    control = BufferControl(
        buffer,
        [ConditionalProcessor(placeholder, Condition(lambda: not buffer.text) & ~is_searching)],
        search_buffer_control=search.control,
        preview_search=True,
    )
    prompt = _parsed([f"{paint('❯', 'cyan')} "])
    entry = Window(
        control,
        height=lambda: Dimension(min=1, max=max(min(INPUT_ROWS, terminal.rows // 3), 1)),
        dont_extend_height=True,
        wrap_lines=True,
        get_line_prefix=lambda line, wrapped: "  " if line or wrapped else prompt,
    )
    bottom = HSplit([entry, search, _rows(lambda: panel.below(composer))])

    def above() -> list[str]:
        taken = bottom.preferred_height(terminal.get_size().columns, terminal.rows).preferred
        return panel.above(composer, terminal.rows - taken - 1)

    return Layout(HSplit([_rows(above), bottom]), entry)


def _rows(lines: Callable[[], list[str]]) -> Window:
    return Window(FormattedTextControl(lambda: _parsed(lines())), dont_extend_height=True)


def _parsed(lines: list[str]) -> ANSI:
    return ANSI(as_wanted("\n".join(lines)))
