"""What the chat's keys do. The rest are those of a shell's line editor."""

from collections.abc import Callable

from prompt_toolkit.filters import Condition, has_focus
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from midturn.cli.chat.composer import Composer

SHIFT_ENTER = "\x1b[27;2;13~"  # from the terminals that tell it from Enter
AGAIN_TO_LEAVE = "Press it again to leave."


def bindings(composer: Composer) -> KeyBindings:
    keys, buffer = KeyBindings(), composer.buffer
    chat, menu, dial = composer.chat, composer.menu, composer.dial
    typing = has_focus(buffer)
    empty = Condition(lambda: not buffer.text)

    @keys.add("enter", filter=typing)
    def enter(event: KeyPressEvent) -> None:
        if dial.choice:
            dial.confirm()
        elif event.data == SHIFT_ENTER:
            buffer.insert_text("\n")
        elif buffer.document.char_before_cursor == "\\":
            buffer.delete_before_cursor()
            buffer.insert_text("\n")
        elif not menu.chosen or ((option := menu.take()) and option.final):
            composer.submit("steer")

    @keys.add("escape", filter=typing)
    def escape(_: KeyPressEvent) -> None:
        if dial.choice:
            dial.cancel()
        elif menu.open:
            menu.close()
        elif composer.busy:
            composer.abort()

    @keys.add("c-c", filter=typing)
    def interrupt(event: KeyPressEvent) -> None:
        dial.cancel()
        if buffer.text:
            composer.clear()
        elif composer.busy:
            composer.abort()
        else:
            leave_if_meant(event)

    @keys.add("c-d", filter=typing & empty)
    def end_of_input(event: KeyPressEvent) -> None:
        leave_if_meant(event) if composer.busy else chat.quit()

    def leave_if_meant(event: KeyPressEvent) -> None:
        if event.is_repeat and warned == [event.data]:
            chat.quit()
        warned[:], composer.hint = [event.data], AGAIN_TO_LEAVE

    @keys.add("c-o")
    def unfold(_: KeyPressEvent) -> None:
        if not chat.transcript.unfold():
            composer.hint = "Nothing is folded."

    def through_history(step: int) -> None:
        buffer.auto_up() if step < 0 else buffer.auto_down()
        menu.close()  # or it would take the next arrow

    warned: list[str] = []
    plain: dict[tuple[str, ...], Callable[[], object]] = {
        ("escape", "enter"): lambda: composer.submit("follow_up"),
        ("c-q",): lambda: composer.submit("follow_up"),
        ("c-j",): lambda: buffer.insert_text("\n"),
        ("c-p",): lambda: composer.cycle("model"),
        ("escape", "p"): lambda: composer.cycle("model", backward=True),
        ("c-t",): lambda: composer.cycle("effort"),
        ("escape", "t"): lambda: composer.cycle("effort", backward=True),
        ("s-tab",): lambda: dial.step(chat.status.config.permission),
        ("tab",): menu.take,
        ("up",): lambda: menu.move(-1) if menu.open else through_history(-1),
        ("down",): lambda: menu.move(1) if menu.open else through_history(1),
        ("c-g",): buffer.open_in_editor,
    }
    for sequence, act in plain.items():
        keys.add(*sequence, filter=typing)(_handler(act))
    keys.add("c-z")(lambda event: event.app.suspend_to_background())
    return keys


def _handler(act: Callable[[], object]) -> Callable[[KeyPressEvent], None]:
    def handle(_: KeyPressEvent) -> None:
        act()

    return handle
