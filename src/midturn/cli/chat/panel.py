"""The lines around the input, which are drawn again at every change."""

import time

from midturn.cli.chat.composer import Composer
from midturn.cli.chat.folding import fitted
from midturn.cli.chat.status import status_line
from midturn.cli.display.progress import FRAME_SECONDS, FRAMES
from midturn.cli.display.text import one_line, paint
from midturn.core.messages import Text, Thinking
from midturn.core.wording import counted

NOTICEABLE_SECONDS = 0.3
LISTED_QUEUED = 3
QUEUES = {"steer": "steering", "follow_up": "follow-up", "next_turn": "next turn"}
QUEUES["pending"] = "next step"  # a note, or steering that an outside agent has taken
STREAMING = {Thinking: "thinking", Text: "writing", None: "working"}


def above(composer: Composer, room: int) -> list[str]:
    """The open end of the reply, what is going on, and any question; `room` rows at most."""
    chat = composer.chat
    columns = chat.terminal.columns
    lines = chat.transcript.tail()
    for section in (_activity(composer) + _queued(composer), chat.approvals.question()):
        lines = [*lines, "", *fitted(section, columns)] if section else lines
    return [*lines, ""][-room:] if room > 0 else []


def below(composer: Composer) -> list[str]:
    columns = composer.chat.terminal.columns
    hint = [paint(composer.hint, "yellow")] if composer.hint else []
    lines = [*status_line(composer.chat.status, columns), *hint]
    choices = composer.dial.lines() or composer.menu.lines()
    return [paint("─" * columns, "dim"), *fitted([*choices, *lines], columns)]


def placeholder(composer: Composer) -> str:
    """The longest that fits."""
    chat = composer.chat
    if chat.approvals.asked:
        texts = ["Type your answer, then Enter", "Answer, then Enter"]
    elif chat.status.phase == "turn":
        texts = ["Enter steers · Alt-Enter queues · Esc aborts", "Enter steers · Esc aborts"]
    else:
        texts = ["Ask anything · @file · !command · /help", "Ask anything · /help"]
    return next((text for text in texts if len(text) <= chat.terminal.columns - 2), "")


def _activity(composer: Composer) -> list[str]:
    chat, now = composer.chat, time.monotonic()
    status = chat.status
    doings = [each for each in chat.work.values() if now - each[1] > NOTICEABLE_SECONDS]
    if status.phase == "turn" and (status.running or not chat.approvals.first):
        running = status.running[-1:] or [STREAMING[chat.transcript.streaming]]
        more = f" (and {len(status.running) - 1} more)" if len(status.running) > 1 else ""
        doings.append((running[0][:500] + more, chat.busy_since))
    elif status.phase in ("compacting", "navigating") and not doings:
        doings.append((status.phase, now))
    frame = paint(FRAMES[int(now / FRAME_SECONDS) % len(FRAMES)], "cyan")
    lines = []
    for doing, since in doings:
        elapsed = paint(f" {now - since:.0f}s", "dim") if now - since >= 1 else ""
        lines.append(f"{frame} {one_line(doing, chat.terminal.columns - 9)}{elapsed}")
    return lines + chat.transcript.output()


def _queued(composer: Composer) -> list[str]:
    waiting = [
        each for each in composer.chat.status.pending if each.preview and each.queue in QUEUES
    ]
    texts = [f"{QUEUES[each.queue or '']}: {each.preview}" for each in waiting[:LISTED_QUEUED]]
    texts += [f"and {counted(len(waiting) - len(texts), 'more message')}"] * (
        len(waiting) > len(texts)
    )
    return [
        paint(f"↳ {one_line(text, composer.chat.terminal.columns - 2)}", "dim") for text in texts
    ]
